//! Renewal and loss.

use std::future::pending;
use std::time::Instant;

use redkit::ErrorKind;
use rig::{Child, Logs, Role, millis, throughout};

use super::*;

#[tokio::test]
async fn a_lease_is_renewed_at_a_third_for_exactly_as_long_as_it_is_held() {
    let world = World::shared().await;
    every_way(async |way| {
        // With the usual timeout, a slow replica would have calls sent again.
        let (kit, proxy) = world.proxied_with(|client| client.timeout(LONG)).await;
        let (lease, calls) = (secs(3), proxy.record(way.key(&world, "a")));
        let began = Instant::now();
        let guard = way.door(&kit, "a").lease(lease).take().await;
        // A guard is all that the renewals need.
        drop(kit);
        eventually(lease * 2, "four renewals", async || calls.hits() >= 5).await;
        assert!(began.elapsed() >= lease * 4 * 3 / 10, "renewed more often than need be");
        assert!(guard.unlock().await.unwrap());
        let sent = calls.hits();
        throughout(lease / 2, "nothing more is sent", async || calls.hits() == sent).await;
    })
    .await;
}

#[tokio::test]
async fn after_a_lease_has_lapsed_in_an_outage_the_next_is_renewed() {
    let world = World::shared().await;
    let other = world.kit().await;
    every_way(async |way| {
        let (kit, proxy) = world.proxied().await;
        let door = way.door(&kit, "a").lease(SHORT);
        let lapsed = door.clone().lease(BRIEF).take().await;
        proxy.cut();
        within(BRIEF + SOON, "the loss is noticed", lapsed.lost()).await;
        proxy.restore();

        let guard = door.enter_soon().await;
        let rival = way.rival(&other, "a");
        for _ in 0..25 {
            tokio::time::sleep(SHORT / 5).await;
            assert!(guard.is_held() && !lapsed.is_held() && rival.is_shut().await);
        }
        assert!(!lapsed.unlock().await.unwrap());
    })
    .await;
}

#[tokio::test]
async fn a_holder_that_is_cut_off_knows_before_anyone_takes_over() {
    let world = World::shared().await;
    let other = world.kit().await;
    every_way(async |way| {
        let (kit, proxy) = world.proxied().await;
        // The lease counts from when it was asked for, however late the reply is.
        let _late = proxy.delay_replies(way.key(&world, "a"), millis(300));
        let guard = way.door(&kit, "a").lease(SHORT).take().await;
        proxy.swallow();
        let successor = within(SHORT + SOON, "a takeover", way.rival(&other, "a").wait()).await.unwrap();
        assert!(!guard.is_held());
        assert!(successor.fence() > guard.fence());
    })
    .await;
}

#[tokio::test]
async fn trust_ends_at_nine_tenths_without_any_task_running() {
    let world = World::shared().await;
    let guard = Way::Lock.door(&world.kit().await, "a").lease(BRIEF).take().await;
    std::thread::sleep(BRIEF * 9 / 10);
    assert!(!guard.is_held());
    assert!(!guard.unlock().await.unwrap());
}

#[tokio::test]
async fn a_renewal_confirmed_too_late_does_not_bring_a_lease_back() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let guard = Way::Lock.door(&kit, "a").lease(SHORT).take().await;
    let held = proxy.hold_replies(Way::Lock.key(&world, "a"));
    held.hit().await;
    within(SHORT + SOON, "the loss is noticed", guard.lost()).await;
    held.release();
    throughout(millis(300), "it stays lost", async || !guard.is_held()).await;
    until_gone(&world, &Way::Lock.key(&world, "a")).await;
}

#[tokio::test]
async fn a_removed_key_is_reported_by_the_next_renewal_and_logged() {
    let (world, logs) = (World::shared().await, Logs::capture());
    let kit = world.kit().await;
    every_way(async |way| {
        let (lease, key) = (secs(6), way.key(&world, "a"));
        let guard = way.door(&kit, "a").lease(lease).take().await;
        world.run(("DEL", &key)).await;
        within(lease * 2 / 3, "the loss is reported", guard.lost()).await;
        assert!(!guard.is_held());
        let is_about_it = |line: &&str| line.contains("a lease was lost") && line.contains(&key);
        assert_eq!(logs.text().lines().filter(is_about_it).count(), 1);
        assert!(!world.query::<bool>(("EXISTS", &key)).await, "the renewal brought it back");
    })
    .await;
}

#[tokio::test]
async fn run_drops_its_work_when_the_lock_is_lost() {
    let world = World::shared().await;
    let locks = world.kit().await.locks(NAME).lease(SHORT);
    let run = locks.run(7, SOON, async |_| {
        locks.force_unlock(7).await?;
        pending::<Result<()>>().await
    });
    let error = within(SOON, "the work is stopped", run).await.unwrap_err();
    assert_eq!((error.kind(), error.key()), (ErrorKind::LeaseLost, Some(&*world.key("lock:job:7"))));
}

#[tokio::test]
async fn a_paused_process_does_no_more_locked_work_once_it_wakes() {
    if let Some(mut role) = Role::of_this_process() {
        let locks = role.kit().await.locks(NAME).lease(SHORT);
        let run = locks.run(7, SOON, async |fence| {
            role.say(fence);
            role.hear().await;
            // The pause can strike in the middle of a poll, which nothing can cut short.
            tokio::task::yield_now().await;
            Ok::<_, redkit::Error>("worked on")
        });
        let outcome = run.await.map_err(|error| error.kind());
        return role.say(format!("{outcome:?}"));
    }
    let world = World::shared().await;
    let mut holder = Child::spawn(&world, "holder");
    let fence: u64 = holder.hear().await.parse().unwrap();
    holder.pause();
    let successor = within(SHORT + SOON, "a takeover", world.kit().await.locks(NAME).lock(7)).await.unwrap();
    holder.say("go on");
    holder.resume();
    assert_eq!(holder.hear().await, "Err(LeaseLost)");
    assert!(successor.fence() > fence);
    assert!(successor.unlock().await.unwrap());
}

#[tokio::test]
async fn a_win_that_is_reported_too_late_is_tried_again() {
    let world = World::shared().await;
    every_way(async |way| {
        let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(10))).await;
        let held = proxy.hold_replies(way.key(&world, "a"));
        let waiter = way.door(&kit, "a").lease(SHORT).spawn_wait();
        held.hit().await;
        tokio::time::sleep(SHORT * 9 / 10).await;
        held.release();
        assert!(admitted(waiter).await.unlock().await.unwrap());
    })
    .await;
}

#[tokio::test]
async fn a_lease_shorter_than_the_round_trip_is_an_error() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let _slow = proxy.delay_replies("lock:job", millis(40));
    let door = Way::Lock.door(&kit, "a").lease(millis(20));
    let error = within(SOON, "the tries end", door.wait()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LeaseLost, "{error}");
}

#[tokio::test]
async fn renewals_do_not_wait_behind_a_stalled_acquisition() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(10))).await;
    let guards = join_all((0..30).map(async |id| kit.locks(NAME).lease(SHORT).lock(id).await.unwrap())).await;
    let held = proxy.hold_replies("Lock-stalled");
    let _stalled = Way::Lock.door(&kit, "stalled").spawn_wait();
    held.hit().await;
    throughout(SHORT, "all are held", async || guards.iter().all(Guard::is_held)).await;
}
