//! How soon a lock moves on after a fault, where a timer decides it.

use std::time::Instant;

use rig::at_best;

use super::*;

#[tokio::test]
async fn a_waiter_that_misses_the_push_gets_in_within_a_second() {
    let world = World::shared().await;
    let (kit, (other, proxy)) = (world.kit().await, world.proxied().await);
    let (_deaf, key) = (proxy.drop_pushes(), Way::Lock.key(&world, "a"));
    at_best(secs(1), "the waiter gets in", async || {
        let guard = Way::Lock.door(&kit, "a").enter_soon().await;
        let waiter = Way::Lock.door(&other, "a").spawn_wait();
        listener(&world, &key).await;
        // The worst moment is just after a look.
        proxy.delay_replies(&key, Duration::ZERO).hit().await;
        assert!(guard.unlock().await.unwrap());
        let released = Instant::now();
        drop(admitted(waiter).await);
        released.elapsed()
    })
    .await;
}

#[tokio::test]
async fn a_dead_waiter_holds_up_the_line_for_under_two_seconds() {
    let world = World::shared().await;
    let (door, key) = (Way::Lock.door(&world.kit().await, "a"), Way::Lock.key(&world, "a"));
    at_best(secs(2), "the live waiter gets in", async || {
        let (guard, (doomed, proxy)) = (door.enter_soon().await, world.proxied().await);
        let _dead = tokio::spawn(async move { Way::Lock.door(&doomed, "a").wait().await });
        until_in_line(&world, &key, 1).await;
        proxy.cut();
        let (released, waiter) = (Instant::now(), door.spawn_wait());
        assert!(guard.unlock().await.unwrap());
        drop(admitted(waiter).await);
        released.elapsed()
    })
    .await;
}

#[tokio::test]
async fn a_release_that_failed_lands_within_a_second_of_the_link_working() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    at_best(secs(1), "the lock is free", async || {
        let guard = Way::Lock.door(&kit, "a").take().await;
        proxy.cut();
        // This takes a timeout, by when the pauses between tries are at their longest.
        guard.unlock().await.unwrap_err();
        proxy.restore();
        let restored = Instant::now();
        until_gone(&world, &Way::Lock.key(&world, "a")).await;
        restored.elapsed()
    })
    .await;
}
