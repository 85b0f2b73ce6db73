//! Refusals that a client remembers.

use std::time::Instant;

use redkit::Rate;
use rig::{World, eventually, secs};

use super::allowed;

const RATE: Rate = Rate::per_hour(5);

#[tokio::test]
async fn a_flood_reaches_the_server_about_ten_times_a_second() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    assert_eq!(allowed(&kit.limiter("api", RATE), "alice", 5).await, 5);
    let (sent, started) = (proxy.record("alice"), Instant::now());
    for _ in 0..2_000 {
        assert!(!kit.limiter("api", RATE).check("alice").await.unwrap().is_allowed());
    }
    assert!(sent.hits() as u128 <= 2 + started.elapsed().as_millis() / 100, "{}", sent.hits());
}

#[tokio::test]
async fn a_refusal_is_not_held_against_a_smaller_cost_another_rate_or_another_id() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let limiter = kit.limiter("api", RATE);
    assert!(limiter.check_n("alice", 3).await.unwrap().is_allowed());
    let (three, five) =
        (limiter.check_n("alice", 3).await.unwrap(), limiter.check_n("alice", 5).await.unwrap());
    assert!(three.retry_after().unwrap() <= secs(720) && five.retry_after().unwrap() > secs(2000));
    assert!(limiter.check_n("bob", 3).await.unwrap().is_allowed());
    assert!(limiter.check("alice").await.unwrap().is_allowed());
    assert!(kit.limiter("api", Rate::per_hour(50)).check_n("alice", 5).await.unwrap().is_allowed());
}

#[tokio::test]
async fn a_reset_is_seen_at_once_by_its_client_and_soon_by_others() {
    let world = World::shared().await;
    let [here, there] = [world.kit().await, world.kit().await].map(|kit| kit.limiter("api", RATE));
    assert_eq!(allowed(&here, "alice", 6).await + allowed(&there, "alice", 1).await, 5);
    here.reset("alice").await.unwrap();
    assert_eq!(allowed(&here, "alice", 1).await, 1);
    eventually(secs(1), "the other client notices", async || allowed(&there, "alice", 1).await == 1).await;
}

#[tokio::test]
async fn a_refusal_that_is_read_after_a_reset_is_not_remembered() {
    let world = World::shared().await;
    let limiter = world.kit().await.limiter("api", RATE);
    assert_eq!(allowed(&limiter, "alice", 5).await, 5);
    let mut early = std::pin::pin!(limiter.check("alice"));
    assert!(futures_util::FutureExt::now_or_never(&mut early).is_none());
    limiter.reset("alice").await.unwrap();
    assert!(!early.await.unwrap().is_allowed());
    assert_eq!(allowed(&limiter, "alice", 1).await, 1);
}
