use std::collections::HashMap;
use std::time::Instant;

use futures_util::future::{TryFutureExt, join_all, try_join_all};
use redkit::BoxError;
use rig::{World, eventually, millis, secs, throughout, within};

use super::*;

#[tokio::test]
async fn a_callback_delivered_three_times_is_booked_once() {
    let (world, ledger) = (World::shared().await, Ledger::default());
    for _ in 0..3 {
        let (payments, ledger, id) = (payments(&world.kit().await), ledger.clone(), String::from("cb"));
        let delivery = tokio::spawn(async move { payments.run(&id, || ledger.book()).await });
        assert_eq!(delivery.await.unwrap().unwrap(), 1);
    }
    assert_eq!(ledger.bookings(), 1);
}

#[tokio::test]
async fn a_hundred_racers_in_two_clients_share_one_run() {
    let (world, ledger) = (World::shared().await, Ledger::default());
    let clients = [payments(&world.kit().await), payments(&world.kit().await)];
    let racers = clients.iter().cycle().take(100).map(|payments| payments.run("cb", || ledger.book()));
    assert!(join_all(racers).await.into_iter().all(|receipt| receipt.unwrap() == 1));
    assert_eq!(ledger.bookings(), 1);
}

#[tokio::test]
async fn batches_of_new_repeated_and_done_ids_give_each_call_its_own_result() {
    let (world, ledger) = (World::shared().await, Ledger::default());
    let payments = payments(&world.kit().await);
    let rounds: [Vec<u32>; 4] = [
        (0..300).collect(),
        (0..300).collect(),
        (200..400).rev().collect(),
        (800..900).map(|n| n / 2).collect(),
    ];
    for ids in rounds {
        let runs = ids.iter().map(|id| payments.run(id, || ledger.book().map_ok(|_| *id)));
        assert_eq!(try_join_all(runs).await.unwrap(), ids);
    }
    assert_eq!(ledger.bookings(), 450);
}

#[tokio::test]
async fn one_id_under_two_names_or_users_never_shares_a_result() {
    let (world, ledger) = (World::shared().await, Ledger::default());
    let kit = world.kit().await;
    for name in ["payment", "refund"] {
        let work = kit.idempotency::<u32>(name);
        for id in ["a", "{a}", "{}", "}a{", "a:b", "*", "done 1 - 5"] {
            work.run(id, || ledger.book()).await.unwrap();
        }
        for user in ["a", "b"] {
            work.run((user, "b"), || ledger.book()).await.unwrap();
        }
    }
    assert_eq!(ledger.bookings(), 18);
}

#[tokio::test]
async fn null_and_empty_results_are_replayed_like_any_other() {
    let world = World::shared().await;
    let notes = world.kit().await.idempotency::<Option<String>>("note");
    for (id, note) in [None, Some(""), Some("running 1 - 5 x\n")].into_iter().enumerate() {
        let note = note.map(String::from);
        notes.run(id, async || Ok::<_, Error>(note.clone())).await.unwrap();
        assert_eq!(notes.run(id, must_not_run).await.unwrap(), note);
    }
}

#[tokio::test]
async fn a_failure_frees_the_claim_and_counts_as_an_attempt() {
    let world = World::shared().await;
    let (here, there) = (payments(&world.kit().await), payments(&world.kit().await));
    let failure = here.run("cb", async || Err::<_, BoxError>("card declined".into())).await;
    assert_eq!(failure.unwrap_err().to_string(), "card declined");
    assert_eq!(state(&there, "cb").await, Some(WorkState::Failed));

    let second = first(there.begin("cb").await);
    assert_eq!(second.attempt(), 2);
    second.fail().await;
    drop(first(here.begin("cb").await));
    let fourth = first(here.begin("cb").await);
    assert_eq!(fourth.attempt(), 4);
    fourth.complete(&9).await.unwrap();
    assert_eq!(there.begin("cb").await.unwrap(), Begin::Done(9));
    assert_eq!(there.status("cb").await.unwrap().unwrap().attempt, 4);
}

#[tokio::test]
async fn work_that_outlasts_its_lease_and_its_ttl_still_runs_once() {
    let world = World::shared().await;
    let ttl = secs(2);
    let here = payments(&world.kit().await).lease(SHORT).ttl(ttl);
    let there = payments(&world.kit().await);
    let claim = first(here.begin("cb").await);
    let waiter = waiting(&world, "cb", 2).await;
    let is_in_progress = async || there.begin("cb").await.unwrap() == Begin::InProgress;
    throughout(SHORT + ttl + millis(200), "it is in progress", is_in_progress).await;
    assert!(claim.is_held());
    claim.complete(&1).await.unwrap();
    assert_eq!(waiter.await.unwrap().unwrap(), 1);
    assert!(there.status("cb").await.unwrap().is_none_or(|status| status.ttl <= ttl));
}

#[tokio::test]
async fn a_waiter_takes_over_when_the_runner_fails() {
    let world = World::shared().await;
    let claim = first(payments(&world.kit().await).lease(secs(30)).begin("cb").await);
    let waiter = waiting(&world, "cb", 2).await;
    drop(claim);
    assert_eq!(within(secs(5), "the takeover", waiter).await.unwrap().unwrap(), 2);
}

#[tokio::test]
async fn the_end_of_an_attempt_is_pushed_to_every_waiting_client() {
    let world = World::private().await;
    let payments = payments(&world.kit().await);
    for (id, succeeds) in [("done", true), ("failed", false)] {
        let claim = first(payments.begin(id).await);
        let waiters = [waiting(&world, id, 2).await, waiting(&world, id, 2).await];
        eventually(secs(5), "both are in line", async || {
            let lines = world.keys().await.into_iter().filter(|key| key.contains(":aux:line"));
            let key = world.key(format!("idempotency:payment:{id}"));
            let places = lines.map(|line| world.query::<Option<String>>(("HGET", line, &key)));
            join_all(places).await.into_iter().flatten().any(|places| places.contains(' '))
        })
        .await;
        let before = world.calls("publish").await;
        if succeeds {
            claim.complete(&2).await.unwrap()
        } else {
            claim.fail().await
        }
        assert!(world.calls("publish").await >= before + 2);
        assert!(join_all(waiters).await.into_iter().all(|receipt| receipt.unwrap().unwrap() == 2));
    }
}

#[tokio::test]
async fn a_wait_ends_in_busy() {
    let world = World::shared().await;
    let payments = payments(&world.kit().await);
    let _claim = first(payments.begin("cb").await);
    for wait in [millis(0), millis(150)] {
        let started = Instant::now();
        let error = payments.clone().wait(wait).run("cb", must_not_run).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Busy);
        assert_eq!(error.key(), Some(&*world.key("idempotency:payment:cb")));
        assert!((wait..secs(5)).contains(&started.elapsed()));
    }
}

#[tokio::test]
async fn another_request_is_a_mismatch_during_the_work_after_a_failure_and_after_the_result() {
    let world = World::shared().await;
    let request = |amount| HashMap::from([("amount", amount), ("to", 7), ("from", 8), ("fee", 0)]);
    let (here, there) = (payments(&world.kit().await), payments(&world.kit().await));
    let same = || there.clone().request(&request(100));
    let other = there.clone().request(&request(101));

    let claim = first(here.clone().request(&request(100)).begin("cb").await);
    assert_eq!(same().begin("cb").await.unwrap(), Begin::InProgress);
    assert_eq!(kind(other.run("cb", must_not_run).await), ErrorKind::Mismatch);
    claim.fail().await;
    assert_eq!(kind(other.begin("cb").await), ErrorKind::Mismatch);

    // A caller who names no request is not checked, and does not wipe the check out.
    first(here.begin("cb").await).complete(&1).await.unwrap();
    assert_eq!(same().run("cb", must_not_run).await.unwrap(), 1);
    assert_eq!(here.run("cb", must_not_run).await.unwrap(), 1);
    assert_eq!(kind(other.begin("cb").await), ErrorKind::Mismatch);
}

#[tokio::test]
async fn an_id_can_be_looked_up_and_forgotten() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let payments = payments(&kit).ttl(secs(600)).lease(secs(60));
    assert_eq!(state(&payments, "cb").await, None);
    assert!(!payments.forget("cb").await.unwrap());

    let claim = first(payments.begin("cb").await);
    let Some(WorkState::Running { lease_left }) = state(&payments, "cb").await else { panic!("not running") };
    assert!((secs(50)..=secs(60)).contains(&lease_left));
    claim.complete(&1).await.unwrap();

    let untyped = kit.idempotency::<serde_json::Value>("payment");
    let status = untyped.status("cb").await.unwrap().unwrap();
    assert_eq!((status.state, status.attempt), (WorkState::Done(1.into()), 1));
    assert!((secs(590)..=secs(600)).contains(&status.ttl));
    assert!(untyped.forget("cb").await.unwrap());
    assert_eq!(first(payments.begin("cb").await).attempt(), 1);
}

#[tokio::test]
async fn a_first_run_takes_two_requests_and_a_replay_one_on_any_server() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(PATIENT)).await;
    let payments = payments(&kit);
    // The first completion finds out what the server can do.
    first(payments.begin("cb").await).complete(&1).await.unwrap();
    payments.forget("cb").await.unwrap();
    let sent = proxy.record("payment:cb");
    for requests in [2, 3] {
        payments.run("cb", async || Ok::<_, Error>(1)).await.unwrap();
        assert_eq!(sent.hits(), requests, "{:?}", sent.requests());
    }
}
