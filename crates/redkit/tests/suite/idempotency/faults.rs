use std::future::pending;

use futures_util::future::try_join_all;
use rig::{World, eventually, millis, secs, within};

use super::*;

#[tokio::test]
async fn a_claim_whose_reply_is_lost_recognises_itself() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    for attempt in [1, 2] {
        let lost = proxy.drop_reply("payment:cb");
        let claim = first(payments(&kit).begin("cb").await);
        assert_eq!((lost.hits(), claim.attempt()), (1, attempt));
        claim.fail().await;
    }
}

#[tokio::test]
async fn a_completion_whose_reply_is_lost_recognises_itself() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let claim = first(payments(&kit).begin("cb").await);
    let lost = proxy.drop_reply("done 1");
    claim.complete(&1).await.unwrap();
    assert_eq!(lost.hits(), 1);
}

#[tokio::test]
async fn an_outage_is_an_error_and_runs_nothing() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    proxy.cut();
    let payments = payments(&kit);
    let (run, begin, status) =
        tokio::join!(payments.run("a", must_not_run), payments.begin("b"), payments.status("c"));
    assert_eq!([kind(run), kind(begin), kind(status)], [ErrorKind::Unavailable; 3]);
}

#[tokio::test]
async fn work_that_ends_in_an_outage_keeps_its_result_and_is_recorded_afterwards() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let (here, there) = (payments(&kit).lease(SHORT), payments(&world.kit().await));
    let claim = first(here.begin("claimed").await);
    let mut completion = None;
    let run = here.run("run", async || {
        proxy.cut();
        completion = Some(claim.complete(&1));
        Ok::<_, Error>(1)
    });
    assert_eq!(run.await.unwrap(), 1);
    assert_eq!(kind(completion.unwrap().await), ErrorKind::OutcomeUnknown);
    eventually(secs(5), "the lease ends", async || state(&there, "run").await == Some(WorkState::Abandoned))
        .await;
    proxy.restore();
    for id in ["run", "claimed"] {
        eventually(secs(5), "it is recorded", async || state(&there, id).await == Some(WorkState::Done(1)))
            .await;
    }
}

#[tokio::test]
async fn a_runner_that_is_cut_off_stops_before_another_starts() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let claim = first(payments(&kit).lease(secs(1)).begin("cb").await);
    let here = payments(&kit).lease(secs(1));
    let run = here.run("other", async || {
        proxy.swallow();
        pending::<Result<_, Error>>().await
    });
    let there = payments(&world.kit().await);
    let takeover = there.run("cb", async || Ok::<_, Error>(claim.is_held().into()));
    let all = async { tokio::join!(run, takeover, claim.lost()) };
    let (run, held_at_takeover, ()) = within(secs(10), "the loss and the takeover", all).await;
    assert_eq!((kind(run), held_at_takeover.unwrap()), (ErrorKind::LeaseLost, 0));
}

#[tokio::test]
async fn a_waiter_that_hears_no_push_still_gets_the_result() {
    let world = World::shared().await;
    let claim = first(payments(&world.kit().await).lease(secs(30)).begin("cb").await);
    let (kit, proxy) = world.proxied().await;
    let (_deaf, queued) = (proxy.drop_pushes(), proxy.record(rig::Match::text(":wake:").and("payment:cb")));
    let waiter = tokio::spawn(async move { payments(&kit).run("cb", must_not_run).await });
    queued.hit().await;
    claim.complete(&1).await.unwrap();
    assert_eq!(within(secs(5), "the result", waiter).await.unwrap().unwrap(), 1);
}

#[tokio::test]
async fn flushed_scripts_and_flushed_data_lose_no_result() {
    let world = World::private().await;
    let payments = payments(&world.kit().await);
    for id in ["a", "b"] {
        world.flush_scripts().await;
        let claim = first(payments.begin(id).await);
        world.flush_scripts().await;
        world.run_on_primaries("FLUSHALL").await;
        claim.complete(&1).await.unwrap();
        assert_eq!(payments.run(id, must_not_run).await.unwrap(), 1);
    }
}

#[tokio::test]
async fn a_server_that_may_evict_is_refused_until_the_risk_is_accepted() {
    let world = World::private_with(&["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"]).await;
    let error = payments(&world.kit().await).run("cb", must_not_run).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Refused);
    assert!(error.to_string().contains("accept_eviction"), "{error}");
    let kit = world.builder().accept_eviction().connect().await.unwrap();
    first(payments(&kit).begin("cb").await).complete(&1).await.unwrap();
}

#[tokio::test]
async fn a_full_server_refuses_new_work_and_still_records_and_replays() {
    let world = World::with(rig::Setup::standalone()).await;
    let payments = payments(&world.kit().await);
    let claim = first(payments.begin("cb").await);
    world.run(("CONFIG", "SET", "maxmemory", "1")).await;
    assert_eq!(kind(payments.run("new", must_not_run).await), ErrorKind::Refused);
    claim.complete(&1).await.unwrap();
    assert_eq!(payments.run("cb", must_not_run).await.unwrap(), 1);
}

#[tokio::test]
async fn work_starts_only_once_a_replica_has_the_claim_and_its_result_survives_a_failover() {
    let (world, ledger) = (World::replicated().await, Ledger::default());
    let key = world.key("idempotency:payment:cb");
    let payments = payments(&world.kit().await);
    let replica = world.replica(&key).await;
    replica.freeze();
    assert_eq!(kind(payments.run("cb", must_not_run).await), ErrorKind::OutcomeUnknown);
    replica.thaw();
    let mut booked = async || payments.run("cb", || ledger.book()).await.is_ok();
    eventually(secs(20), "it is booked", &mut booked).await;
    world.fail_over(&key).await;
    eventually(secs(20), "it is replayed", &mut booked).await;
    assert_eq!(ledger.bookings(), 1);
}

#[tokio::test]
async fn a_claim_is_completed_and_replayed_while_its_slot_moves() {
    let world = World::with(rig::Setup::cluster()).await;
    let (payments, key) = (payments(&world.patient_kit().await), world.key("idempotency:payment:cb"));
    let claim = first(payments.begin("cb").await);
    let waiter = waiting(&world, "cb", 2).await;
    let migration = world.begin_migration(&key).await;
    migration.move_key(&key).await;
    let completion = tokio::spawn(claim.complete(&1));
    assert!(!matches!(payments.begin("cb").await.unwrap(), Begin::First(_)));
    migration.finish().await;
    completion.await.unwrap().unwrap();
    assert_eq!(waiter.await.unwrap().unwrap(), 1);
}

#[tokio::test]
async fn a_run_of_new_ids_does_not_mislead_the_batch_that_follows_it() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(PATIENT)).await;
    let payments = payments(&kit);
    let firsts = async |ids: Vec<u32>| {
        let begun = try_join_all(ids.into_iter().map(|id| payments.begin(id))).await.unwrap();
        let claims = begun.into_iter().filter_map(|begin| match begin {
            Begin::First(claim) if claim.attempt() == 1 => Some(claim.complete(&1)),
            _ => None,
        });
        try_join_all(claims.collect::<Vec<_>>()).await.unwrap().len()
    };
    let native = proxy.record(rig::Match::command("MSETEX"));
    assert_eq!(firsts((0..20).collect()).await, 20);
    assert_eq!(firsts((20..40).collect()).await, 20);
    assert_eq!(firsts((39..59).collect()).await, 19, "one is done");
    assert_eq!(firsts((60..80).collect()).await, 20);
    assert_eq!(firsts((80..100).chain([80]).collect()).await, 20, "one comes twice");
    assert_eq!(firsts((100..120).collect()).await, 20);
    let lost = proxy.drop_reply("payment:120");
    assert_eq!((firsts((120..140).collect()).await, lost.hits()), (20, 1));

    let commands: rig::redis::Value = world.servers()[0].query(("COMMAND", "INFO", "MSETEX")).await;
    // The least ACL leaves it out.
    let has_msetex = commands != rig::redis::Value::Array(vec![rig::redis::Value::Nil])
        && !std::env::var("REDKIT_ACL").is_ok_and(|acl| acl == "least");
    // A server that lacks it is asked once.
    assert_eq!(native.hits() > 1, has_msetex && world.topology() != rig::Topology::Cluster);
}

#[tokio::test]
async fn a_claim_that_is_reported_too_late_is_made_again_and_spends_no_attempt() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(10))).await;
    for attempt in [1, 2] {
        let (held, payments) = (proxy.hold_replies("running 1"), payments(&kit).lease(secs(1)));
        let begin = tokio::spawn(async move { payments.begin("cb").await });
        held.hit().await;
        tokio::time::sleep(millis(900)).await;
        held.release();
        let claim = first(begin.await.unwrap());
        assert_eq!((claim.is_held(), claim.attempt()), (true, attempt));
        claim.fail().await;
    }
}

#[tokio::test]
async fn a_lease_shorter_than_the_round_trip_is_an_error_and_leaves_no_record() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let _slow = proxy.delay_replies("running 1", millis(40));
    assert_eq!(kind(payments(&kit).lease(millis(20)).begin("cb").await), ErrorKind::LeaseLost);
    assert_eq!(first(payments(&kit).begin("cb").await).attempt(), 1);
}
