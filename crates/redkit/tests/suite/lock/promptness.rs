//! How soon a lock moves on after a fault.

use std::future::pending;
use std::time::Instant;

use futures_util::FutureExt;
use rig::{Match, at_best};

use super::*;

#[tokio::test]
async fn a_waiter_that_misses_the_push_gets_in_within_a_second() {
    let world = World::shared().await;
    let kit = world.kit().await;
    join_all(["unsubscribed", "cut", "lost"].map(async |fault| {
        let ((other, proxy), key) = (world.proxied().await, Way::Lock.key(&world, fault));
        let _deaf = match fault {
            "unsubscribed" => proxy.hold_requests(Match::command("SUBSCRIBE")),
            "cut" => proxy.cut_subscribers(),
            _ => proxy.drop_pushes(),
        };
        at_best(secs(1), fault, async || {
            let guard = Way::Lock.door(&kit, fault).enter_soon().await;
            let waiter = Way::Lock.door(&other, fault).spawn_wait();
            if fault == "lost" {
                listener(&world, &key).await;
            }
            until_in_line(&world, &key, 1).await;
            // The worst moment is just after a look.
            proxy.delay_replies(&key, Duration::ZERO).hit().await;
            assert!(guard.unlock().await.unwrap());
            let released = Instant::now();
            drop(admitted(waiter).await);
            released.elapsed()
        })
        .await;
    }))
    .await;
}

#[tokio::test]
async fn a_lock_that_is_abandoned_at_any_stage_is_free_within_a_second() {
    let world = World::shared().await;
    let ((kit, proxy), other) = (world.proxied().await, world.kit().await);
    for stage in ["acquiring", "working", "releasing"] {
        let (door, key) = (Way::Lock.door(&kit, stage), Way::Lock.key(&world, stage));
        at_best(secs(1), stage, async || {
            until_gone(&world, &key).await;
            match stage {
                "acquiring" => {
                    let held = proxy.hold_replies(&key);
                    tokio::select! {
                        _ = door.wait() => panic!("its reply is held"),
                        () = held.hit() => {}
                    }
                }
                "working" => {
                    let (locks, working) = (kit.locks(NAME).lease(LONG), tokio::sync::Notify::new());
                    let work = async |_| {
                        working.notify_one();
                        pending::<Result<()>>().await
                    };
                    tokio::select! {
                        outcome = locks.run(&door.id, SOON, work) => panic!("{outcome:?}"),
                        () = working.notified() => {}
                    }
                }
                _ => drop(door.take().await.unlock().now_or_never()),
            }
            let abandoned = Instant::now();
            drop(Way::Lock.door(&other, stage).enter_soon().await);
            abandoned.elapsed()
        })
        .await;
    }
}

#[tokio::test]
async fn a_dead_holder_keeps_others_out_for_one_lease() {
    let world = World::shared().await;
    let other = world.kit().await;
    every_way(async |way| {
        at_best(BRIEF * 5 / 4, "the successor gets in", async || {
            let doomed = world.kit().await;
            let _dead = way.door(&doomed, "a").lease(BRIEF).enter_soon().await;
            let died = Instant::now();
            doomed.close().await;
            drop(way.rival(&other, "a").enter_soon().await);
            died.elapsed()
        })
        .await;
    })
    .await;
}

#[tokio::test]
async fn twenty_dead_waiters_hold_up_the_line_for_under_two_seconds() {
    let world = World::shared().await;
    let (door, key) = (Way::Lock.door(&world.kit().await, "a"), Way::Lock.key(&world, "a"));
    at_best(secs(2), "the live waiter gets in", async || {
        let (guard, proxy) = (door.enter_soon().await, world.proxy());
        for _ in 0..20 {
            let doomed = Redkit::connect(&proxy.url(), world.prefix()).await.unwrap();
            tokio::spawn(async move { Way::Lock.door(&doomed, "a").wait().await });
        }
        until_in_line(&world, &key, 20).await;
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
