//! While Redis is away or full.

use futures_util::future::join_all;
use redkit::{ErrorKind, Lookup};
use rig::{Setup, World, eventually, millis, secs, throughout, within};

use super::source::{Source, hit, warm};

#[tokio::test]
async fn reads_go_to_the_loader_without_waiting_and_nothing_is_stored() {
    let (world, source) = (World::shared().await, Source::new());
    let (kit, proxy) = world.proxied().await;
    let cache = kit.cache("c");
    proxy.swallow();
    assert_eq!(source.read(&cache, 7).await, 1);
    source.write(2);
    let reads = async {
        for _ in 0..20 {
            assert_eq!((source.read(&cache, 7).await, source.read_many(&cache, &[7]).await), (2, vec![2]));
        }
    };
    within(millis(1900), "no read waits out the timeout of 2 s", reads).await;
    assert_eq!(cache.get(7).await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(world.keys().await, [""; 0]);

    proxy.restore();
    eventually(secs(10), "caching resumes", async || {
        source.read(&cache, 7).await;
        world.keys().await.contains(&world.key("cache:c:7"))
    })
    .await;
}

#[tokio::test]
async fn the_database_is_not_flooded() {
    let (world, source) = (World::shared().await, Source::paused());
    let (kit, proxy) = world.proxied().await;
    proxy.cut();
    // Its node is then known to be away, so the callers of this id all come before its load ends.
    Source::new().read(&kit.cache("c"), 1000).await;
    let ids = (0..100).chain([1000; 400]);
    let callers: Vec<_> = ids.map(|id| source.spawn_read(&kit.cache("c"), id)).collect();
    source.reaches(32).await;
    throughout(millis(200), "loads are bounded", async || source.loads().len() == 32).await;
    source.resume();
    assert!(join_all(callers).await.iter().all(|value| matches!(value, Ok(1))));
    assert_eq!(source.loads().len(), 101);
}

#[tokio::test]
async fn a_load_that_has_started_is_not_shared() {
    let (world, source) = (World::shared().await, Source::paused());
    let (kit, proxy) = world.proxied().await;
    proxy.cut();
    let earlier = source.spawn_read(&kit.cache("c"), 7);
    source.reaches(1).await;
    source.write(2);
    assert_eq!(within(secs(3), "a load of its own", source.unpaused().read(&kit.cache("c"), 7)).await, 2);
    source.resume();
    assert_eq!(earlier.await.unwrap(), 1);
}

#[tokio::test]
async fn failed_invalidations_are_reported_bypassed_and_retried_until_they_land() {
    let (world, source) = (World::shared().await, Source::new());
    let (kit, proxy) = world.proxied().await;
    let (cache, other) = (kit.cache("c").near(100), world.kit().await.cache("c"));
    source.read_many(&other, &[1, 2, 3, 4]).await;
    source.read(&other.tagged("t"), 5).await;
    warm(&cache, 1).await;
    source.write(2);

    // Only writes are held up, so the old values stay within reach.
    let writes = rig::Match::when(|request| request.is_script() || request.command == "UNLINK");
    let held = proxy.hold_requests(writes);
    let results = tokio::join!(
        cache.invalidate(1),
        cache.invalidate_many(&[2, 3]),
        cache.set(4, &2),
        cache.invalidate_tag("t")
    );
    assert!(results.0.is_err() && results.1.is_err() && results.2.is_err() && results.3.is_err());
    for id in 1..=5 {
        assert_eq!((other.get(id).await.unwrap(), cache.get(id).await.unwrap()), (hit(1), Lookup::Miss));
    }
    assert_eq!((source.read(&cache, 1).await, source.read_many(&cache, &[2, 3, 4]).await), (2, vec![2; 3]));

    held.release();
    eventually(secs(10), "they land", async || source.read_many(&other, &[1, 2, 3, 4, 5]).await == [2; 5])
        .await;
    other.set(1, &3).await.unwrap();
    eventually(secs(10), "the bypass ends", async || {
        other.set(1, &3).await.unwrap();
        source.read(&cache, 1).await == 3
    })
    .await;
}

#[tokio::test]
async fn an_invalidation_outlasts_an_outage_and_close_sees_it_out() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(3))).await;
    let (cache, other) = (kit.cache::<u32>("c"), world.kit().await.cache::<u32>("c"));
    other.set(7, &1).await.unwrap();
    proxy.cut();
    assert_eq!(cache.invalidate(7).await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(other.get(7).await.unwrap(), hit(1));
    proxy.restore();
    kit.close().await;
    assert_eq!(other.get(7).await.unwrap(), Lookup::Miss);
    let closed = cache.get_or_load(7, async || Ok::<_, &str>(Some(1))).await;
    assert_eq!(closed.unwrap_err().kind(), ErrorKind::Unavailable);
}

#[tokio::test]
async fn a_full_server_or_one_without_its_scripts_still_serves_and_invalidates() {
    let (world, source) = (World::private().await, Source::new());
    let cache = world.kit().await.cache("c");
    for id in [1, 2] {
        world.flush_scripts().await;
        source.read(&cache, id).await;
    }
    world.run_on_primaries(("CONFIG", "SET", "maxmemory", "1")).await;
    source.write(2);
    assert_eq!(source.read_many(&cache, &[1, 2, 3]).await, [1, 1, 2]);
    assert_eq!(source.read(&cache.tagged("t"), 4).await, 2);
    cache.invalidate(1).await.unwrap();
    assert_eq!(cache.set(2, &2).await.unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(source.read_many(&cache, &[1, 2]).await, [2, 2]);
}

#[tokio::test]
async fn while_its_slot_migrates_an_id_is_served_and_its_invalidation_is_not_lost() {
    let (world, source) = (World::with(Setup::cluster()).await, Source::new());
    let cache = world.kit().await.cache("c");
    let (other, key) = (world.kit().await.cache::<u32>("c"), world.key("cache:c:7"));
    source.read(&cache, 7).await;
    let migration = world.begin_migration(&key).await;
    migration.move_key(&key).await;
    source.write(2);
    assert_eq!(source.read(&cache, 7).await, 1);
    // Which of the two depends on whether a try is in the air at the deadline.
    let failure = cache.invalidate(7).await.unwrap_err();
    assert!(matches!(failure.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown), "{failure}");
    assert_eq!(source.read(&cache, 7).await, 2);
    migration.finish().await;
    eventually(secs(5), "it lands", async || other.get(7).await.unwrap() == Lookup::Miss).await;
}
