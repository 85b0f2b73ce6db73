use std::time::Duration;

use redkit::ErrorKind::{Invalid, Refused, Unavailable};
use rig::{World, assert_fails, eventually, secs, throughout, within};

const TTL: Duration = secs(600);

#[tokio::test]
async fn a_change_of_policy_is_noticed_and_never_stops_a_renewal_or_a_release() {
    let world = World::private_with(&["--maxmemory-policy", "allkeys-lru"]).await;
    let locks = world.kit().await.locks("l").lease(secs(2));
    let guard = locks.lock(1).await.expect("without a memory limit nothing is evicted");
    world.run_everywhere(("CONFIG", "SET", "maxmemory", "100mb")).await;
    eventually(secs(10), "new locks are refused", async || locks.try_lock(1).await.is_err()).await;
    throughout(secs(2), "the old one is renewed", async || guard.is_held()).await;
    assert!(guard.unlock().await.unwrap());
    world.run_everywhere(("CONFIG", "SET", "maxmemory-policy", "noeviction")).await;
    eventually(secs(3), "locks are granted again", async || locks.try_lock(1).await.is_ok()).await;
}

#[tokio::test]
async fn a_full_server_refuses_writes_and_still_reads() {
    let world = World::private().await;
    let values = world.kit().await.values::<u32>("v");
    values.set(1, &7, TTL).await.unwrap();
    world.run_on_primaries(("CONFIG", "SET", "maxmemory", 1)).await;
    assert_fails(values.set(2, &7, TTL).await, Refused, "OOM");
    assert_eq!(values.get(1).await.unwrap(), Some(7));
}

#[tokio::test]
async fn a_server_that_takes_no_writes_for_now_is_an_outage_that_calls_wait_out() {
    let world = World::private().await;
    let values = world.kit().await.values::<u32>("v");
    let demand_replicas =
        |count: u32| world.run_on_primaries(("CONFIG", "SET", "min-replicas-to-write", count));
    demand_replicas(5).await;
    assert_fails(values.set(1, &7, TTL).await, Unavailable, "NOREPLICAS");
    tokio::join!(values.set(1, &7, TTL), demand_replicas(0)).0.unwrap();
}

#[tokio::test]
async fn a_timeout_is_rounded_up_or_rejected() {
    let world = World::shared().await;
    for limit in [Duration::ZERO, Duration::MAX] {
        assert_fails(world.builder().timeout(limit).connect().await, Invalid, "timeout");
    }
    let hasty = world.builder().timeout(Duration::from_nanos(1)).connect_lazily().unwrap();
    let attempt = within(secs(2), "a call with the least timeout ends", hasty.locks("l").try_lock(1)).await;
    assert!(!attempt.is_err_and(|error| matches!(error.kind(), Invalid | Refused)));
    let patient = world.builder().timeout(secs(99 * 365 * 24 * 3_600)).connect().await.unwrap();
    assert!(patient.locks("l").try_lock(2).await.unwrap().is_some());
}
