//! Lost replies, lost keys, late commands and outages.

use std::time::Instant;

use futures_util::future::join_all;
use redkit::{ErrorKind, Outage, Rate};
use rig::{Logs, World, eventually, millis, secs};

use super::{algorithms, allowed, hourly_key};

#[tokio::test]
async fn a_check_whose_reply_is_lost_is_unknown_and_spends_once() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    for (_, rate) in algorithms(Rate::per_hour(5)) {
        let limiter = kit.limiter("api", rate);
        let _lost = proxy.drop_reply("alice");
        assert_eq!(limiter.check("alice").await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        let lost = proxy.drop_reply("alice");
        assert_eq!((limiter.peek("alice").await.unwrap().remaining(), lost.hits()), (4, 1));
    }
}

#[tokio::test]
async fn every_check_is_decided_whichever_key_or_script_has_gone() {
    let world = World::private_with(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]).await;
    let [(_, bucket), (_, fixed), (_, sliding)] = algorithms(Rate::per_hour(9));
    let limiter = world.kit().await.limiter("api", bucket).and(fixed).and(sliding);
    for (name, remaining) in [("bucket", 8), ("fixed", 7), ("sliding", 6), ("bucket", 6)] {
        assert_eq!(limiter.check("alice").await.unwrap().remaining(), remaining);
        world.run(("DEL", hourly_key(&world, name, "alice"))).await;
        world.flush_scripts().await;
    }
}

#[tokio::test]
async fn a_hammered_short_window_is_never_seen_without_an_expiry() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for (name, rate) in algorithms(Rate::new(40, millis(20))) {
        let (limiter, key) = (kit.limiter("api", rate), world.key(format!("limit:api:{name}-20:{{alice}}")));
        let (mut admitted, started) = (0, Instant::now());
        while admitted < 400 {
            let (more, ttl) =
                tokio::join!(allowed(&limiter, "alice", 32), world.query::<i64>(("PTTL", &key)));
            assert!(ttl != -1 && ttl <= 20 && started.elapsed() < secs(20), "{name}: {ttl}");
            admitted += more;
        }
    }
}

#[tokio::test]
async fn a_key_that_has_lost_its_expiry_heals_with_its_window() {
    let world = World::shared().await;
    let kit = world.kit().await;
    join_all(algorithms(Rate::new(1, millis(300))).map(async |(name, rate)| {
        let (limiter, key) = (kit.limiter("api", rate), world.key(format!("limit:api:{name}-300:{{alice}}")));
        eventually(secs(10), "a key is made to stay", async || {
            allowed(&limiter, "alice", 1).await;
            world.query(("PERSIST", &key)).await
        })
        .await;
        eventually(secs(1), "the id is let in", async || allowed(&limiter, "alice", 1).await == 1).await;
        assert_ne!(world.query::<i64>(("PTTL", &key)).await, -1);
    }))
    .await;
}

#[tokio::test]
async fn late_commands_never_lift_admissions_above_the_rate() {
    let world = World::shared().await;
    let (prompt, (late, proxy)) = (world.kit().await, world.proxied().await);
    let _delay = proxy.delay_requests("alice", millis(35));
    let started = Instant::now();
    let admitted = join_all([prompt, late].map(async |kit| {
        let (limiter, mut admitted) = (kit.limiter("api", Rate::per_second(100).burst(10)), 0);
        while started.elapsed() < millis(600) {
            admitted += allowed(&limiter, "alice", 5).await as u128;
            tokio::time::sleep(millis(5)).await;
        }
        admitted
    }));
    let admitted: u128 = admitted.await.iter().sum();
    assert!((5..=10 + started.elapsed().as_millis() / 10).contains(&admitted), "{admitted}");
}

#[tokio::test]
async fn an_outage_is_an_error_unless_the_user_has_chosen_otherwise() {
    let (world, logs) = (World::shared().await, Logs::capture());
    let (kit, proxy) = world.proxied().await;
    let strict = kit.limiter("api", Rate::per_hour(3));
    let [open, local] = [Outage::Allow, Outage::LimitLocally].map(|choice| strict.clone().on_outage(choice));
    assert_eq!(allowed(&local, "alice", 1).await, 1);

    proxy.cut();
    let error = strict.check("bob").await.unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown), "{error}");
    let started = Instant::now();
    for call in 0..20 {
        let (open, local) = (open.check("alice").await.unwrap(), local.check("alice").await.unwrap());
        assert!(open.is_allowed() && open.is_fallback() && local.is_fallback());
        assert_eq!(local.is_allowed(), call < 3);
    }
    assert!(started.elapsed() < secs(5), "each check waited for the server");
    assert_eq!(logs.warnings("deciding without Redis"), 1);
    assert_eq!(open.check("").await.unwrap_err().kind(), ErrorKind::Invalid);

    proxy.restore();
    eventually(secs(10), "Redis decides again", async || !local.peek("alice").await.unwrap().is_fallback())
        .await;
    assert_eq!(allowed(&local, "alice", 5).await, 2);
}

#[tokio::test]
async fn a_server_that_says_no_is_not_an_outage() {
    let world = World::shared().await;
    let limiter = world.kit().await.limiter("api", Rate::per_hour(3)).on_outage(Outage::Allow);
    world.run(("SADD", hourly_key(&world, "bucket", "alice"), "stray")).await;
    assert_eq!(limiter.check("alice").await.unwrap_err().kind(), ErrorKind::Refused);
    limiter.reset("alice").await.unwrap();
}
