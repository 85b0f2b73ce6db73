//! What has an end, however long an outage lasts.

use std::time::Instant;

use redkit::Lookup;
use rig::{Setup, World, eventually, secs};

#[tokio::test]
async fn only_so_many_failed_invalidations_are_kept_for_another_try() {
    const KEPT: u32 = 65_536;
    let world = World::private().await;
    let (kit, proxy) = world.proxied().await;
    let (cache, other) = (kit.cache::<u32>("product"), world.patient_kit().await.cache::<u32>("product"));
    for id in [KEPT - 1, KEPT] {
        other.set(id, &1).await.unwrap();
    }
    proxy.cut();
    cache.invalidate_many(&Vec::from_iter(0..KEPT)).await.unwrap_err();
    cache.invalidate(KEPT).await.unwrap_err();
    // Lets the single try of the last one run out.
    cache.get(KEPT + 1).await.unwrap_err();
    proxy.restore();
    eventually(secs(60), "the last that was kept lands", async || {
        other.get(KEPT - 1).await.unwrap() == Lookup::Miss
    })
    .await;
    kit.close().await;
    assert_ne!(other.get(KEPT).await.unwrap(), Lookup::Miss);
}

#[tokio::test]
async fn a_shard_without_its_replica_grants_locks_again_after_thirty_seconds() {
    let world = World::with(Setup::cluster().replicated()).await;
    let locks = world.kit().await.locks("order");
    locks.lock(1).await.unwrap().unlock().await.unwrap();
    let (replica, stopped) = (world.replica(&world.key("lock:order:1")).await, Instant::now());
    replica.stop();
    eventually(secs(60), "confirmation lapses", async || locks.try_lock(1).await.is_ok()).await;
    assert!(stopped.elapsed() > secs(29), "{:?}", stopped.elapsed());
}
