//! The keys and what they hold.

use redkit::Rate;
use rig::{World, secs};

use super::{algorithms, allowed, hourly_key};

async fn server_micros(world: &World, key: &str) -> u64 {
    let (seconds, micros): (u64, u64) = world.primary(key).await.query("TIME").await;
    seconds * 1_000_000 + micros
}

#[tokio::test]
async fn what_is_written_stays_as_documented() {
    let world = World::shared().await;
    let kit = world.kit().await;
    // 2 of 7 an hour take 1,028,571,429 - 3/7 microseconds to refill.
    let written = [(1_028_571_429, "3/7"), (3_600_000_000, "2"), (0, "2 0")];
    for ((name, rate), (ahead, rest)) in algorithms(Rate::per_hour(7)).into_iter().zip(written) {
        let key = hourly_key(&world, name, "alice");
        let before = server_micros(&world, &key).await;
        let _ = kit.limiter("api", rate).check_n("alice", 2).await.unwrap();
        let text: String = match name {
            "sliding" => world.query(("LINDEX", &key, 0)).await,
            _ => world.query(("GET", &key)).await,
        };
        let (time, tail) = text.split_once(' ').unwrap();
        assert_eq!(tail, rest);
        assert!(
            (before..=server_micros(&world, &key).await).contains(&(time.parse::<u64>().unwrap() - ahead))
        );
        assert!((3_500_000..=3_600_000).contains(&world.query::<i64>(("PTTL", &key)).await));
    }
}

#[tokio::test]
async fn the_documented_format_is_read() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let key = |name| hourly_key(&world, name, "alice");
    let now = server_micros(&world, &key("bucket")).await;
    world.run(("SET", key("bucket"), format!("{} 0/10", now + 1_440_000_000))).await;
    world.run(("SET", key("fixed"), format!("{} 4", now + 1_000_000_000))).await;
    world.run(("RPUSH", key("sliding"), format!("{now} 3 9007199254740990"), format!("{now} 1 1"))).await;
    for (name, rate) in algorithms(Rate::per_hour(10)) {
        assert_eq!(kit.limiter("api", rate).check("alice").await.unwrap().remaining(), 5, "{name}");
    }
}

#[tokio::test]
async fn a_raised_limit_keeps_its_key_for_as_long_as_anything_is_owed() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let _ = kit.limiter("api", Rate::per_hour(10)).check_n("alice", 10).await.unwrap();
    let refusal = kit.limiter("api", Rate::per_hour(20).burst(1)).check("alice").await.unwrap();
    assert!((secs(1700)..=secs(1800)).contains(&refusal.retry_after().unwrap()));
    let ttl: i64 = world.query(("PTTL", hourly_key(&world, "bucket", "alice"))).await;
    assert!((1_700_000..=1_800_000).contains(&ttl));
}

#[tokio::test]
async fn hashed_ids_reach_no_key() {
    let world = World::shared().await;
    let limiter = world.kit().await.limiter("api", Rate::per_hour(1)).and(Rate::per_minute(1)).hashed_ids();
    assert_eq!(allowed(&limiter, "secret", 2).await, 1);
    let keys = world.keys().await;
    assert!(keys.len() == 2 && !keys.iter().any(|key| key.contains("secret")), "{keys:?}");
}

#[tokio::test]
async fn a_sliding_window_takes_no_more_commands_for_being_long_and_sheds_what_has_passed() {
    let world = World::private().await;
    let kit = world.kit().await;
    let mut reads = Vec::new();
    for (id, entries) in [("short", 100), ("long", 100_000), ("stale", 100_000)] {
        let key = hourly_key(&world, "sliding", id);
        let (now, passed) = (server_micros(&world, &key).await, if id == "stale" { entries - 5 } else { 1 });
        let time = |entry| if entry < passed { now - 3_600_000_000 } else { now };
        let log: Vec<_> = (0..entries).map(|entry| format!("{} 1 {entry}", time(entry))).collect();
        world.run(("RPUSH", &key, log)).await;

        let before = world.calls("lindex").await;
        let limiter = kit.limiter("api", Rate::per_hour(entries).sliding_window());
        assert_eq!(limiter.check(id).await.unwrap().remaining(), passed - 1);
        assert_eq!(world.query::<u64>(("LLEN", &key)).await, entries - passed + 1);
        assert_eq!(limiter.check(id).await.unwrap().is_allowed(), passed > 1);
        reads.push(world.calls("lindex").await - before);
    }
    assert!(reads[0] == reads[1] && reads[1] < 8 && reads[2] < 45, "{reads:?}");
}
