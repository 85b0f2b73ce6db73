use std::future::pending;

use rig::{Child, Role, World, drop_points, eventually, secs, within};

use super::*;

#[tokio::test]
async fn the_work_of_a_killed_runner_is_taken_over_after_its_lease() {
    if let Some(mut role) = Role::of_this_process() {
        let _claim = first(payments(&role.kit().await).lease(SHORT).begin("cb").await);
        role.say("working");
        role.hear().await;
        return;
    }
    let world = World::shared().await;
    let mut runner = Child::spawn(&world, "runner");
    runner.hear().await;
    let waiter = waiting(&world, "cb", 2).await;
    runner.kill();
    assert_eq!(within(SHORT + secs(4), "the takeover", waiter).await.unwrap().unwrap(), 2);
    assert_eq!(payments(&world.kit().await).status("cb").await.unwrap().unwrap().attempt, 2);
}

#[tokio::test]
async fn a_paused_runner_stores_its_result_late_unless_another_has_claimed() {
    let ids = ["untouched", "running", "done", "failed"];
    if let Some(mut role) = Role::of_this_process() {
        let payments = payments(&role.kit().await).lease(secs(1));
        let claims = futures_util::future::join_all(ids.map(|id| payments.begin(id))).await;
        role.say("working");
        role.hear().await;
        for claim in claims.into_iter().map(first) {
            assert!(!claim.is_held());
            role.say(format!("{:?}", claim.complete(&1).await.map_err(|error| error.kind())));
        }
        return;
    }
    let world = World::shared().await;
    let payments = payments(&world.kit().await);
    let mut runner = Child::spawn(&world, "runner");
    runner.hear().await;
    runner.pause();
    for id in ids {
        eventually(secs(5), "the lease ends", async || {
            state(&payments, id).await == Some(WorkState::Abandoned)
        })
        .await;
    }
    let running = first(payments.begin("running").await);
    first(payments.begin("done").await).complete(&2).await.unwrap();
    first(payments.begin("failed").await).fail().await;
    runner.resume();
    runner.say("finish");
    for expected in ["Ok(())", "Err(LeaseLost)", "Err(LeaseLost)", "Err(LeaseLost)"] {
        assert_eq!(runner.hear().await, expected);
    }
    running.complete(&2).await.unwrap();
    for (id, result) in ids.into_iter().zip([1, 2, 2]) {
        assert_eq!(state(&payments, id).await, Some(WorkState::Done(result)));
    }
}

#[tokio::test]
async fn a_panic_or_an_abort_frees_the_claim() {
    let world = World::shared().await;
    let payments = payments(&world.kit().await).lease(secs(30));
    let handle = payments.clone();
    assert!(
        tokio::spawn(async move { handle.run("panics", must_not_run).await }).await.unwrap_err().is_panic()
    );
    let handle = payments.clone();
    let hung = tokio::spawn(async move { handle.run("hangs", pending::<Result<_, Error>>).await });
    eventually(secs(5), "it runs", async || state(&payments, "hangs").await.is_some()).await;
    hung.abort();
    for id in ["panics", "hangs"] {
        assert_eq!(payments.clone().wait(secs(5)).run(id, async || Ok::<_, Error>(2)).await.unwrap(), 2);
    }
}

#[tokio::test]
async fn a_run_dropped_at_any_await_is_either_recorded_or_free() {
    let world = World::shared().await;
    let (here, there) =
        (payments(&world.kit().await).lease(secs(30)), payments(&world.kit().await).wait(secs(5)));
    for point in drop_points() {
        let (id, ledger) = (point.to_string(), Ledger::default());
        let work = async || {
            tokio::task::yield_now().await;
            ledger.book().await
        };
        point.run(here.run(&id, work)).await;
        assert_eq!(there.run(&id, || ledger.book()).await.unwrap(), 1, "{point}");
        assert_eq!(ledger.bookings(), 1, "{point}");
    }
}

#[tokio::test]
async fn a_claim_that_never_reached_its_caller_spends_no_attempt() {
    let world = World::shared().await;
    let ((kit, proxy), there) = (world.proxied().await, payments(&world.kit().await));
    for (attempt, before) in [(1, None), (2, Some(WorkState::Failed))] {
        let held = proxy.hold_replies("payment:cb");
        let here = payments(&kit).lease(secs(30));
        let call = tokio::spawn(async move { here.begin("cb").await });
        held.hit().await;
        call.abort();
        assert!(call.await.is_err());
        held.release();
        eventually(secs(5), "it is withdrawn", async || state(&there, "cb").await == before).await;
        let claim = first(there.begin("cb").await);
        assert_eq!(claim.attempt(), attempt);
        claim.fail().await;
    }
}

#[tokio::test]
async fn a_completion_that_is_never_awaited_is_seen_out_by_close() {
    let world = World::shared().await;
    let kit = world.kit().await;
    drop(first(payments(&kit).begin("cb").await).complete(&1));
    kit.close().await;
    assert_eq!(state(&payments(&world.kit().await), "cb").await, Some(WorkState::Done(1)));
}

#[tokio::test]
async fn work_is_dropped_when_its_record_is_removed() {
    let world = World::shared().await;
    let payments = payments(&world.kit().await).lease(SHORT);
    let run = payments.run("cb", async || {
        assert!(payments.forget("cb").await?);
        pending::<Result<_, Error>>().await
    });
    assert_eq!(kind(within(secs(5), "the loss", run).await), ErrorKind::LeaseLost);
    assert_eq!(state(&payments, "cb").await, None);
}

#[tokio::test]
async fn a_late_end_never_touches_a_successor_even_in_a_batch() {
    let world = World::shared().await;
    let payments = payments(&world.kit().await);
    let (mut late, mut successors) = (Vec::new(), Vec::new());
    for id in ["a", "b", "c"] {
        late.push(first(payments.begin(id).await));
        payments.forget(id).await.unwrap();
        successors.push(first(payments.begin(id).await));
    }
    late.pop().unwrap().fail().await;
    for completion in futures_util::future::join_all(late.into_iter().map(|claim| claim.complete(&1))).await {
        assert_eq!(kind(completion), ErrorKind::LeaseLost);
    }
    for id in ["a", "b", "c"] {
        assert_eq!(payments.begin(id).await.unwrap(), Begin::InProgress);
    }
}
