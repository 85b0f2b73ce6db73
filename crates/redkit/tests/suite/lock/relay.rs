//! A win is passed among the waiters of one client. A busy machine can end a turn before it is, so each
//! test plays several rounds.

use std::cell::RefCell;

use futures_util::future::LocalBoxFuture;
use futures_util::poll;

use super::*;

#[tokio::test]
async fn waiters_pass_it_on_with_rising_fences_and_fewer_requests_than_holders() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    for way in [Way::Lock, Way::Permit] {
        let door = way.door(&kit, "a");
        eventually(secs(30), "a round has fewer requests than holders", async || {
            let (requests, fences) = (proxy.record(way.id("a").as_str()), RefCell::new(Vec::new()));
            let callers = (0..40).map(async |_| {
                let guard = door.wait().await.unwrap();
                fences.borrow_mut().push(guard.fence());
                tokio::task::yield_now().await;
                assert_eq!(fences.borrow().last(), Some(&guard.fence()), "nobody else got in");
                assert!(guard.unlock().await.unwrap());
            });
            join_all(callers).await;
            let (requests, mut fences) = (requests.hits(), fences.into_inner());
            fences.push(door.enter_soon().await.fence());
            assert!(fences.is_sorted_by(|one, next| one < next));
            // Without passing, each holder needs two, and the first attempts share some.
            requests < fences.len()
        })
        .await;
    }
}

/// A guard that was won through the line, and the wait of the caller who stood behind it.
async fn won_with_a_follower(
    world: &World,
    door: &Door,
    key: &str,
) -> (Guard, LocalBoxFuture<'static, Guard>) {
    let (holder, mut first) = (door.take().await, waiting(door));
    tokio::select! {
        _ = &mut first => panic!("it is held"),
        () = until_in_line(world, key, 1) => {}
    }
    let mut follower = waiting(door);
    assert!(poll!(&mut follower).is_pending());
    drop(holder);
    (within(SOON, "the first gets in", first).await, follower)
}

fn waiting(door: &Door) -> LocalBoxFuture<'static, Guard> {
    let door = door.clone();
    Box::pin(async move { door.wait().await.unwrap() })
}

#[tokio::test]
async fn a_caller_who_came_after_the_win_does_not_get_a_fence_from_before_its_time() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for way in [Way::Lock, Way::Permit].repeat(3) {
        let door = way.door(&kit, "a");
        let (guard, follower) = won_with_a_follower(&world, &door, &way.key(&world, "a")).await;
        let (spare, mut late) = (guard.fence() + 1, waiting(&door));
        assert!(poll!(&mut late).is_pending());
        drop((follower, guard));
        assert!(within(SOON, "the late one gets in", late).await.fence() > spare);
    }
}

#[tokio::test]
async fn what_is_passed_to_a_waiter_who_then_gives_up_is_released() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for way in [Way::Lock, Way::Permit].repeat(3) {
        let key = way.key(&world, "a");
        let (guard, follower) = won_with_a_follower(&world, &way.door(&kit, "a"), &key).await;
        drop((guard, follower));
        until_gone(&world, &key).await;
    }
}

#[tokio::test]
async fn what_is_passed_to_a_waiter_who_is_never_polled_again_runs_out_with_its_lease() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let ids = ["a", "b", "c"];
    let mut stalled = Vec::new();
    for id in ids {
        let door = Way::Lock.door(&kit, id).lease(SHORT);
        let (guard, follower) = won_with_a_follower(&world, &door, &Way::Lock.key(&world, id)).await;
        drop(guard);
        stalled.push(follower);
    }
    for (id, follower) in ids.into_iter().zip(stalled) {
        until_gone(&world, &Way::Lock.key(&world, id)).await;
        assert!(within(SOON, "it gets a lock of its own", follower).await.unlock().await.unwrap());
    }
}

#[tokio::test]
async fn the_fences_of_one_clients_waiters_rise_though_they_share_several_permits() {
    let world = World::shared().await;
    let (permits, fences) = (world.kit().await.semaphores(NAME, 3), RefCell::new(Vec::new()));
    for _ in 0..5 {
        let taken = join_all([(); 3].map(|()| permits.acquire("a"))).await;
        let waiters = join_all((0..24).map(async |_| {
            let permit = permits.acquire("a").await.unwrap();
            fences.borrow_mut().push(permit.fence());
            tokio::task::yield_now().await;
        }));
        let release = async {
            until_in_line(&world, &world.key(format!("semaphore:{NAME}:a")), 1).await;
            drop(taken);
        };
        within(SOON * 2, "all get in", async { tokio::join!(waiters, release) }).await;
    }
    assert!(fences.into_inner().is_sorted_by(|one, next| one < next));
}
