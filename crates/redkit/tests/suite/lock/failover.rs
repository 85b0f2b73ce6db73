//! Replicas that stall and primaries that are replaced.

use std::time::Instant;

use redkit::ErrorKind;
use rig::{Match, Setup, at_best};

use super::*;

#[tokio::test]
async fn an_acquisition_that_no_replica_confirms_fails_and_leaves_no_hold() {
    let world = World::replicated().await;
    let (kit, other) = (world.kit().await, world.kit().await);
    let primaries = world.primaries().await;
    let replicas: Vec<_> = world.servers().into_iter().filter(|node| !primaries.contains(node)).collect();
    every_way(async |way| assert!(way.door(&kit, "a").take().await.unlock().await.unwrap())).await;

    at_best(secs(1), "both clients get in", async || {
        replicas.iter().for_each(rig::Node::freeze);
        every_way(async |way| {
            assert_eq!(way.door(&kit, "a").attempt().await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
        })
        .await;
        replicas.iter().for_each(rig::Node::thaw);
        let thawed = Instant::now();
        every_way(async |way| {
            drop(way.rival(&other, "a").enter_soon().await);
            assert!(way.rival(&kit, "a").enter_soon().await.unlock().await.unwrap());
        })
        .await;
        thawed.elapsed()
    })
    .await;
}

#[tokio::test]
async fn a_lock_outlives_its_primary_and_the_next_fence_is_higher() {
    let world = World::replicated().await;
    let (kit, other) = (world.kit().await, world.kit().await);
    let (door, rival) = (Way::Lock.door(&kit, "a").lease(secs(300)), Way::Lock.door(&other, "a"));
    let guard = door.take().await;
    world.fail_over_by_kill(&Way::Lock.key(&world, "a")).await;
    world.heal().await;

    eventually(SOON * 3, "the clients follow", async || {
        door.holders().await.is_ok() && rival.attempt().await.map(|taken| assert!(taken.is_none())).is_ok()
    })
    .await;
    let (waiter, fence) = (rival.spawn_wait(), guard.fence());
    assert!(guard.unlock().await.unwrap());
    assert!(admitted(waiter).await.fence() > fence);
}

#[tokio::test]
async fn a_release_that_only_a_deposed_primary_has_seen_is_sent_to_its_successor() {
    let world = World::with(Setup::sentinel()).await;
    let ((kit, proxy), key) =
        (world.proxied_with(|client| client.timeout(LONG)).await, Way::Lock.key(&world, "a"));
    let guard = Way::Lock.door(&kit, "a").lease(secs(300)).take().await;
    let held = proxy.hold_requests(Match::node(&world.primary(&key).await).and(&key));
    let followed = proxy.record(Match::node(&world.replica(&key).await).and("Lock-probe"));
    drop(guard);
    held.hit().await;

    tokio::join!(world.fail_over(&key), async {
        eventually(LONG, "the client follows", async || {
            Way::Lock.door(&kit, "probe").holders().await.is_ok() && followed.hits() > 0
        })
        .await;
        held.release();
    });
    until_gone(&world, &key).await;
}
