//! Dropped futures. Those that hold or take something are dropped in their own patterns' tests.

use std::future::pending;

use redkit::{Error, Redkit};
use rig::{Logs, World, drop_points, eventually, secs, throughout};

async fn wait_for_another(kit: &Redkit, pattern: &str, id: &str) {
    let work = pending::<Result<u8, Error>>;
    match pattern {
        "cache" => drop(kit.cache("slow").load_timeout(secs(600)).get_or_compute(id, work).await),
        _ => drop(kit.idempotency("slow").run(id, work).await),
    }
}

#[tokio::test]
async fn a_wait_for_anothers_load_or_result_that_is_dropped_at_any_await_gives_up_its_place() {
    for pattern in ["cache", "idempotency"] {
        let world = World::shared().await;
        let holder = world.kit().await;
        tokio::spawn(async move { wait_for_another(&holder, pattern, "id").await });
        eventually(secs(10), "the work begins", async || !world.keys().await.is_empty()).await;
        let is_in_line = async || world.keys().await.iter().any(|key| key.contains(":aux:line"));
        let mut was_in_line = false;
        for point in drop_points().take(8) {
            let (kit, proxy) = world.proxied().await;
            let joined = proxy.record(rig::Match::when(rig::Request::is_script).and(":wake:"));
            assert!(point.run(wait_for_another(&kit, pattern, "id")).await.is_none());
            kit.close().await;
            was_in_line |= joined.hits() > 0;
            assert!(!is_in_line().await, "{pattern} at {point}");
        }
        assert!(was_in_line, "no {pattern} waiter got as far as the line");
    }
}

#[tokio::test]
async fn a_clean_up_is_given_up_and_logged_once_its_lease_would_have_ended() {
    let (world, logs) = (World::shared().await, Logs::capture());
    let (kit, proxy) = world.proxied().await;
    let (lease, key) = (secs(4), world.key("lock:order:1"));
    let guard = kit.locks("order").lease(lease).lock(1).await.unwrap();
    proxy.cut();
    let dropped = std::time::Instant::now();
    drop(guard);
    eventually(lease * 3, "it is given up", async || logs.warnings("a background write was abandoned") == 1)
        .await;
    assert!(dropped.elapsed() >= lease, "it was given up after {:?}", dropped.elapsed());

    let sent = proxy.record(&key);
    proxy.restore();
    throughout(secs(1), "it is not sent", async || sent.hits() == 0).await;
}
