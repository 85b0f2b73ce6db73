//! Futures and tasks that end part-way.

use std::future::pending;

use redkit::Error;
use rig::{drop_points, millis, throughout};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::*;

#[tokio::test]
async fn an_acquisition_dropped_after_it_ran_is_released_and_never_renewed() {
    let world = World::shared().await;
    every_way(async |way| {
        let (kit, proxy) = world.proxied().await;
        let (lease, key) = (secs(3), way.key(&world, "a"));
        let scripts = rig::Match::when(rig::Request::is_script).and(&key);
        let (held, calls) = (proxy.hold_replies(&key), proxy.record(scripts));
        let waiter = way.door(&kit, "a").lease(lease).spawn_wait();
        held.hit().await;
        waiter.abort();
        assert!(waiter.await.is_err());
        held.release();

        eventually(SOON, "the release is sent", async || calls.hits() == 2).await;
        throughout(lease / 2, "nothing more is sent", async || calls.hits() == 2).await;
        assert!(!world.query::<bool>(("EXISTS", &key)).await);
    })
    .await;
}

#[tokio::test]
async fn an_acquisition_dropped_at_any_await_leaves_nothing() {
    let world = World::shared().await;
    let kit = world.kit().await;
    every_way(async |way| {
        for point in drop_points() {
            point.run(way.door(&kit, "a").wait()).await;
            drop(way.rival(&kit, "a").enter_soon().await);
        }
        for point in drop_points() {
            point.run(way.door(&kit, "a").attempt()).await;
            drop(way.rival(&kit, "a").enter_soon().await);
        }
    })
    .await;
}

#[tokio::test]
async fn a_wait_dropped_at_any_await_gives_up_its_place() {
    let world = World::shared().await;
    every_way(async |way| {
        for point in drop_points().take(5) {
            let (kit, id) = (world.kit().await, point.to_string());
            let guard = way.rival(&kit, &id).take().await;
            assert!(point.run(way.door(&kit, &id).wait()).await.is_none());
            assert!(guard.unlock().await.unwrap());
            kit.close().await;
            assert_eq!(line(&world, &way.key(&world, &id)).await, [""; 0], "{point}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_release_dropped_at_any_await_still_lands() {
    let world = World::shared().await;
    let kit = world.kit().await;
    every_way(async |way| {
        let (door, key) = (way.door(&kit, "a"), way.key(&world, "a"));
        drop(door.take().await.unlock());
        until_gone(&world, &key).await;
        for point in drop_points() {
            point.run(door.take().await.unlock()).await;
            until_gone(&world, &key).await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_holding_task_that_panics_or_is_aborted_lets_go() {
    let world = World::shared().await;
    let (kit, other) = (world.kit().await, world.kit().await);
    every_way(async |way| {
        for panics in [true, false] {
            let (door, (tell, holding)) = (way.door(&kit, "a"), oneshot::channel());
            let task = tokio::spawn(async move {
                let _guard = door.wait().await.unwrap();
                tell.send(()).unwrap();
                if panics {
                    // Without the panic hook, whose backtrace would hold up this test's only thread.
                    std::panic::resume_unwind(Box::new("the holder's own bug"));
                }
                pending::<()>().await;
            });
            holding.await.unwrap();
            task.abort();
            assert_eq!(task.await.unwrap_err().is_panic(), panics);
            drop(way.rival(&other, "a").enter_soon().await);
        }
    })
    .await;
}

#[tokio::test]
async fn locked_work_that_is_timed_out_or_dropped_frees_the_lock() {
    let world = World::shared().await;
    let locks = world.kit().await.locks(NAME).lease(LONG);
    let is_free = async || drop(within(SOON, "the lock is free", locks.lock(7)).await.unwrap());
    assert!(timeout(millis(200), locks.run(7, SOON, |_| pending::<Result<()>>())).await.is_err());
    is_free().await;
    for point in drop_points() {
        let work = async {
            tokio::task::yield_now().await;
            Ok::<_, Error>(())
        };
        point.run(locks.run(7, SOON, |_| work)).await;
        is_free().await;
    }
}

#[tokio::test]
async fn close_sees_the_releases_out_and_ends_the_waits() {
    let world = World::shared().await;
    every_way(async |way| {
        let ((kit, proxy), other) = (world.proxied().await, world.kit().await);
        let (guard, _theirs) = (way.door(&kit, "a").take().await, way.rival(&other, "b").take().await);
        let door = way.door(&kit, "b");
        let waiter = tokio::spawn(async move { door.wait().await });
        until_in_line(&world, &way.key(&world, "b"), 1).await;

        let _slow = proxy.delay_requests(way.key(&world, "a"), millis(200));
        drop(guard);
        kit.close().await;
        assert!(!way.rival(&other, "a").is_shut().await);
        let error = within(SOON, "the wait ends", waiter).await.unwrap().unwrap_err();
        assert_eq!(error.kind(), redkit::ErrorKind::Unavailable);
    })
    .await;
}
