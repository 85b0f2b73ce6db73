//! Taking and releasing while nothing fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use redkit::{BoxError, Error, ErrorKind};
use rig::{Topology, millis};

use super::*;

#[tokio::test]
async fn a_holder_keeps_rivals_out_until_it_unlocks_or_drops_its_guard() {
    let world = World::shared().await;
    let (kit, other) = (world.kit().await, world.kit().await);
    every_way(async |way| {
        let guard = way.door(&kit, "a").wait().await.unwrap();
        assert!(guard.is_held());
        assert!(way.rival(&other, "a").is_shut().await);
        assert!(way.rival(&kit, "a").is_shut().await, "a guard is not re-entrant");
        assert!(!way.rival(&other, "b").is_shut().await);
        assert!(guard.unlock().await.unwrap());

        drop(way.rival(&other, "a").take().await);
        assert!(!way.rival(&other, "a").is_shut().await, "a release goes ahead of the client's later calls");
    })
    .await;
}

#[tokio::test]
async fn of_a_hundred_racers_in_one_batch_one_wins() {
    let world = World::shared().await;
    let kit = world.kit().await;
    every_way(async |way| {
        let door = way.rival(&kit, "a");
        let attempts = join_all((0..100).map(|_| door.attempt())).await;
        assert_eq!(attempts.iter().filter(|attempt| attempt.as_ref().unwrap().is_some()).count(), 1);
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn contending_clients_hold_one_at_a_time_with_rising_fences() {
    let world = World::shared().await;
    let kits = [world.kit().await, world.kit().await, world.kit().await];
    every_way(async |way| {
        let (inside, last_fence) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicU64::new(0)));
        let tasks = kits.iter().cycle().take(9).map(|kit| {
            let (door, inside, last_fence) = (way.rival(kit, "a"), inside.clone(), last_fence.clone());
            tokio::spawn(async move {
                for _ in 0..8 {
                    let guard = door.wait().await.unwrap();
                    assert!(!inside.swap(true, SeqCst), "two holders at once");
                    assert!(last_fence.swap(guard.fence(), SeqCst) < guard.fence());
                    tokio::time::sleep(millis(1)).await;
                    inside.store(false, SeqCst);
                }
            })
        });
        within(secs(20), "all get their turns", join_all(tasks))
            .await
            .into_iter()
            .for_each(|task| task.unwrap());
    })
    .await;
}

#[tokio::test]
async fn a_holder_whose_lock_was_taken_over_does_not_free_its_successor() {
    let world = World::shared().await;
    let kit = world.kit().await;
    every_way(async |way| {
        let slow = way.door(&kit, "a").take().await;
        world.run(("DEL", way.key(&world, "a"))).await;
        let successor = way.rival(&kit, "a").take().await;
        assert!(!slow.unlock().await.unwrap());
        assert!(successor.unlock().await.unwrap());
    })
    .await;
}

#[tokio::test]
async fn run_hands_over_the_result_or_the_error_with_the_lock_free() {
    let world = World::shared().await;
    let (locks, other) = (world.kit().await.locks(NAME), world.kit().await.locks(NAME));
    let task = tokio::spawn(async move {
        let id = String::from("a");
        let kept_out =
            locks.run(&id, SOON, |_| async { Ok::<_, Error>(other.try_lock(&id).await?.is_none()) });
        assert!(kept_out.await.unwrap());
        let failed = other.run(&id, Duration::ZERO, |_| async { Err::<(), BoxError>("declined".into()) });
        assert_eq!(failed.await.unwrap_err().to_string(), "declined");
        assert!(locks.try_lock(&id).await.unwrap().is_some());
    });
    task.await.unwrap();
}

#[tokio::test]
async fn run_is_busy_after_its_wait_and_names_the_key() {
    let world = World::shared().await;
    let locks = world.kit().await.locks(NAME);
    let _guard = locks.lock(7).await.unwrap();
    for wait in [Duration::ZERO, Duration::from_nanos(1), millis(100)] {
        let began = std::time::Instant::now();
        let run = || locks.run(7, wait, |_| async { Ok::<_, Error>(()) });
        for outcome in within(SOON, "the wait ends", join_all([run(), run()])).await {
            let error = outcome.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Busy);
            assert!(error.to_string().contains(&world.key("lock:job:7")), "{error}");
        }
        assert!(began.elapsed() >= wait);
    }
}

#[tokio::test]
async fn holders_are_shown_with_their_process_and_time_left() {
    let world = World::shared().await;
    let kit = world.kit().await;
    every_way(async |way| {
        let door = way.door(&kit, "a");
        assert_eq!(door.holders().await.unwrap(), []);
        let _guard = door.take().await;
        let [holder] = &door.holders().await.unwrap()[..] else { panic!("not one holder") };
        assert_eq!(holder.token.split(':').nth(1), Some(&*std::process::id().to_string()));
        assert!((LONG - SOON..=LONG).contains(&holder.time_left.unwrap()));
        assert_eq!(holder.exclusive, matches!(way, Way::Lock | Way::Write));
    })
    .await;
}

#[tokio::test]
async fn forcing_names_the_holder_and_spares_a_successor_even_when_resent() {
    let world = World::shared().await;
    every_way(async |way| {
        let (kit, (operator, proxy)) = (world.kit().await, world.proxied().await);
        let (door, forcing) = (way.door(&kit, "a"), way.door(&operator, "a"));
        assert_eq!(forcing.force().await.unwrap(), []);
        let evicted = door.take().await;
        let token = door.holders().await.unwrap().remove(0).token;

        let held = proxy.hold_replies(&token);
        let forced = tokio::spawn(async move { forcing.force().await.unwrap() });
        held.hit().await;
        let successor = way.rival(&kit, "a").take().await;
        proxy.close_connections();
        held.release();

        assert_eq!(forced.await.unwrap()[0].token, token);
        assert!(!evicted.unlock().await.unwrap());
        assert!(successor.unlock().await.unwrap());
    })
    .await;
}

#[tokio::test]
async fn concurrent_locks_share_their_script_calls_even_beside_a_contended_one() {
    let world = World::with(rig::Setup::new(Topology::Standalone)).await;
    let kit = world.kit().await;
    let _contended = Way::Lock.door(&kit, "a").take().await;
    let _waiter = Way::Lock.door(&kit, "a").spawn_wait();
    until_in_line(&world, &Way::Lock.key(&world, "a"), 1).await;

    let locks = kit.locks(NAME);
    let guards = join_all((0..512).map(|id| locks.lock(id))).await;
    let released = join_all(guards.into_iter().map(|guard| guard.unwrap().unlock())).await;
    assert!(released.into_iter().all(|released| released.unwrap()));
    assert!(world.calls("evalsha").await < 64);
    assert!(world.calls("hget").await < 256, "each call looked for a line of its own");
}
