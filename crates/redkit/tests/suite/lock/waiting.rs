//! Lines and wake-ups.

use std::cell::{Cell, RefCell};

use redkit::{Error, ErrorKind};
use rig::{Child, Match, Role, millis, throughout};

use super::*;

#[tokio::test]
async fn a_release_wakes_the_next_client_by_a_push() {
    let world = World::shared().await;
    let kit = world.kit().await;
    every_way(async |way| {
        let ((other, proxy), key) = (world.proxied().await, way.key(&world, "a"));
        let pushes = proxy.delay_pushes(millis(1));
        let guard = way.rival(&kit, "a").take().await;
        let waiter = way.door(&other, "a").spawn_wait();
        listener(&world, &key).await;
        drop(guard);
        assert!(admitted(waiter).await.is_held());
        eventually(SOON, "a push", async || pushes.requests().iter().any(|push| push.contains(&key))).await;
    })
    .await;
}

#[tokio::test]
async fn a_release_that_expected_no_waiter_wakes_one_all_the_same() {
    let world = World::shared().await;
    let (locks, (other, proxy)) = (world.kit().await.locks("l"), world.proxied().await);
    // The first release finds out whether the server can do the next ones without a script.
    assert!(locks.lock(1).await.unwrap().unlock().await.unwrap());
    let (guard, key, pushes) =
        (locks.lock(1).await.unwrap(), world.key("lock:l:1"), proxy.delay_pushes(millis(1)));
    let waiter = tokio::spawn(async move { other.locks("l").lock(1).await });
    listener(&world, &key).await;
    // A look between the release and its wake-up would take the lock, and leave nobody to wake.
    let look = proxy.hold_requests(&key);
    look.hit().await;
    assert!(guard.unlock().await.unwrap());
    eventually(SOON, "a push", async || pushes.requests().iter().any(|push| push.contains(&key))).await;
    look.release();
    assert!(waiter.await.unwrap().unwrap().is_held());
}

#[tokio::test]
async fn a_push_makes_a_waiter_look_at_once_and_little_else_does() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let key = Way::Lock.key(&world, "a");
    let _guard = Way::Lock.door(&kit, "a").take().await;
    let mut waiters = vec![Way::Lock.door(&kit, "a").spawn_wait()];
    let channel = listener(&world, &key).await;

    let (looks, began) = (proxy.record(&key), std::time::Instant::now());
    let by_the_clock = || began.elapsed().as_millis() as usize / 500 + 3;
    waiters.extend((0..100).map(|_| Way::Lock.door(&kit, "a").spawn_wait()));
    tokio::time::sleep(millis(1500)).await;
    assert!(looks.hits() <= by_the_clock(), "{} looks", looks.hits());

    let primary = world.primary(&key).await;
    eventually(SOON, "looks follow pushes", async || {
        primary.run(("PUBLISH", &channel, &key)).await;
        looks.hits() > by_the_clock() + 3
    })
    .await;
}

#[tokio::test]
async fn a_waiter_that_misses_the_push_gets_in_all_the_same() {
    let world = World::shared().await;
    let kit = world.kit().await;
    every_way(async |way| {
        for fault in ["unsubscribed", "cut", "lost"] {
            let (other, proxy) = world.proxied().await;
            let guard = way.rival(&kit, fault).take().await;
            let before = (fault == "unsubscribed").then(|| proxy.hold_requests(Match::command("SUBSCRIBE")));
            let waiter = way.door(&other, fault).spawn_wait();
            until_in_line(&world, &way.key(&world, fault), 1).await;
            let _during = before.unwrap_or_else(|| {
                if fault == "cut" { proxy.cut_subscribers() } else { proxy.drop_pushes() }
            });
            assert!(guard.unlock().await.unwrap());
            assert!(admitted(waiter).await.is_held());
        }
    })
    .await;
}

#[tokio::test]
async fn timed_out_and_dead_waiters_do_not_block_the_line() {
    if let Some(mut role) = Role::of_this_process() {
        let kits = join_all((0..20).map(|_| role.kit())).await;
        role.say("waiting");
        let _waiters: Vec<_> = kits.iter().map(|kit| Way::Lock.door(kit, "a").spawn_wait()).collect();
        role.hear().await;
        return;
    }
    let world = World::shared().await;
    let (kit, key) = (world.kit().await, Way::Lock.key(&world, "a"));
    let (door, locks) = (Way::Lock.door(&kit, "a"), kit.locks(NAME));
    let guard = door.take().await;
    for _ in 0..20 {
        let waits = (0..50).map(|_| locks.run(&door.id, millis(2), |_| async { Ok::<_, Error>(()) }));
        assert!(join_all(waits).await.into_iter().all(|wait| wait.unwrap_err().kind() == ErrorKind::Busy));
    }
    let mut doomed = Child::spawn(&world, "waiters");
    doomed.hear().await;
    until_in_line(&world, &key, 20).await;
    doomed.kill();

    let waiter = door.spawn_wait();
    assert!(guard.unlock().await.unwrap());
    assert!(admitted(waiter).await.is_held());
}

/// Checks for `span` that the line of `key` keeps its order, and has its clients look again and again, the
/// last first. With only their own two looks a second, a stall of one second would rightly end their places.
async fn assert_order_lasts(world: &World, key: &str, span: Duration) {
    let (lines, primary) = (lines_of(world, key).await.unwrap(), world.primary(key).await);
    let channels = async || -> Vec<String> {
        let line: String = primary.query(("HGET", &lines, key)).await;
        line.split(' ').map(|place| place.split(',').next().unwrap().to_owned()).collect()
    };
    let order = channels().await;
    throughout(span, "the order is kept", async || {
        for channel in order.iter().rev() {
            primary.run(("PUBLISH", channel, key)).await;
        }
        tokio::time::sleep(millis(80)).await;
        channels().await == order
    })
    .await;
}

#[tokio::test]
async fn clients_keep_their_order_for_far_longer_than_a_place_lasts() {
    let world = World::shared().await;
    let kits = join_all([(); 5].map(|()| world.kit())).await;
    every_way(async |way| {
        let (door, key) = (|client: usize| way.rival(&kits[client], "a"), way.key(&world, "a"));
        let guard = door(0).lease(SHORT).take().await;
        let mut waiters = Vec::new();
        for client in 1..=4 {
            if client == 4 {
                assert_order_lasts(&world, &key, PLACE_LASTS * 3).await;
            }
            waiters.push(door(client).lease(SHORT).spawn_wait());
            until_in_line(&world, &key, client).await;
        }
        assert!(guard.unlock().await.unwrap());
        // Each holds until it is collected, so one out of order would keep the others out.
        for waiter in waiters {
            assert!(admitted(waiter).await.unlock().await.unwrap());
        }
    })
    .await;
}

#[tokio::test]
async fn the_waiters_of_one_client_go_in_order() {
    let world = World::shared().await;
    let kit = world.kit().await;
    every_way(async |way| {
        let (door, order) = (way.rival(&kit, "a"), RefCell::new(Vec::new()));
        let guard = door.take().await;
        let first = door.spawn_wait();
        until_in_line(&world, &way.key(&world, "a"), 1).await;
        let waiters = join_all((0..20).map(async |number| {
            let _guard = door.wait().await.unwrap();
            order.borrow_mut().push(number);
        }));
        let release = async {
            drop(guard);
            drop(admitted(first).await);
        };
        within(SOON * 2, "all get in", async { tokio::join!(waiters, release) }).await;
        assert_eq!(order.into_inner(), Vec::from_iter(0..20));
    })
    .await;
}

#[tokio::test]
async fn a_client_with_waiters_of_its_own_lets_the_others_have_their_turns() {
    let world = World::shared().await;
    let kits = [world.kit().await, world.kit().await, world.kit().await];
    let turns = [0; 3].map(Cell::new);
    let callers = kits.iter().zip(&turns).cycle().take(12).map(async |(kit, mine)| {
        while turns.iter().any(|turns| turns.get() < 20) {
            let _guard = Way::Lock.door(kit, "a").wait().await.unwrap();
            mine.update(|turns| turns + 1);
        }
    });
    within(secs(15), "every client has had the lock", join_all(callers)).await;
}
