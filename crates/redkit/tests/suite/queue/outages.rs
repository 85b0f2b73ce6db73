//! Lost replies, absent servers, failovers, and keys removed from underneath.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Instant;

use futures_util::future::join_all;
use rig::{Data, Logs, Match, Proxy, Setup, at_best, millis};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::*;

#[tokio::test]
async fn lost_replies_to_a_worker_neither_repeat_a_job_nor_spend_an_attempt() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let queue = kit.queue::<u32>("jobs").backoff(secs(60), secs(60));
    queue.push_many(&[1, 2, 3]).await.unwrap();
    for (payload, after) in [(1, [2, 0, 0, 0]), (2, [1, 1, 0, 0]), (3, [0, 1, 0, 1])] {
        let fetch = proxy.drop_reply("aux:returned");
        let job = next(&queue).await;
        assert_eq!((*job.payload(), job.attempt(), fetch.hits()), (payload, 1, 1));
        let report = proxy.drop_reply("aux:held");
        match payload {
            1 => job.ack().await.unwrap(),
            2 => job.fail("later").await.unwrap(),
            _ => job.fail(redkit::NoRetry::new("never")).await.unwrap(),
        }
        assert_eq!((report.hits(), depth(&queue).await), (1, after));
    }
}

#[tokio::test]
async fn a_resent_acknowledgement_spares_the_job_that_a_late_copy_of_its_fetch_took() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let queue = kit.queue::<u32>("jobs").lease(secs(600));
    queue.push_many(&[1, 2]).await.unwrap();
    let sent = proxy.record(Match::when(|request| request.is_script() && request.contains("aux:held")));
    let last_sent = || sent.requests().pop().unwrap();
    let job = next(&queue).await;
    let fetch = last_sent();
    job.ack().await.unwrap();
    for late in [fetch, last_sent()] {
        world.primary(&stream(&world)).await.run(late.words()).await;
    }
    // Still under a lease, whose end will bring it back.
    assert_eq!(depth(&queue).await, [0, 0, 1, 0]);
    assert_eq!(world.query::<u32>(("ZCARD", helper(&world, "leases"))).await, 1);
}

#[tokio::test]
async fn a_job_that_arrives_after_its_lease_is_not_handed_over() {
    let world = shared().await;
    // A fetch that was sent again for a late replica would find its own lease lapsed.
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let queue = kit.queue::<u32>("jobs");
    queue.push(&1).await.unwrap();
    let slow = proxy.delay_replies("aux:returned", millis(50));
    let late = queue.clone().lease(millis(20)).try_next().await;
    rig::assert_fails(late, redkit::ErrorKind::Unavailable, "longer than the lease");
    slow.release();
    assert_eq!(next(&queue).await.attempt(), 1);
}

#[tokio::test]
async fn an_acknowledgement_made_in_an_outage_lands_after_it() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let queue = kit.queue::<u32>("jobs");
    queue.push(&1).await.unwrap();
    let job = next(&queue).await;
    proxy.cut();
    job.ack().await.unwrap_err();
    proxy.restore();
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn a_stop_while_redis_is_away_ends_and_reports_the_missing_acknowledgement() {
    tokio::join!(stop_during(Proxy::swallow), stop_during(Proxy::cut));
}

async fn stop_during(outage: fn(&Proxy)) {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let (queue, gate) = (kit.queue::<u32>("jobs"), Arc::new(Notify::new()));
    queue.push(&1).await.unwrap();
    let opened = gate.clone();
    let mut worker = Worker::start(&queue, 2, |_, _| async move {
        opened.notified().await;
        Ok(())
    });
    worker.started().await;
    drop(worker.stop);
    outage(&proxy);
    gate.notify_one();
    let result = within(secs(6), "a timeout of 2 s, and time to spare", worker.task).await.unwrap();
    assert_eq!(result.unwrap_err().key(), Some(&*stream(&world)));
}

#[tokio::test]
async fn a_worker_outlives_a_long_outage_and_an_empty_restart() {
    let world = with_queues(World::private().await);
    let queue = world.kit().await.queue::<u32>("jobs");
    let mut worker = Worker::instant(&queue, 2);
    queue.push(&1).await.unwrap();
    assert_eq!(worker.started().await, (1, 1));
    depth_becomes(&queue, [0; 4]).await;

    at_best(millis(1250), "a job starts within the longest pause between tries, and a second", async || {
        world.stop();
        sleep(secs(3)).await;
        world.heal().await;
        world.run(("XADD", stream(&world), "*", "job", 2)).await;
        let added = Instant::now();
        assert_eq!(worker.started().await, (2, 1));
        added.elapsed()
    })
    .await;

    world.restart(Data::Lost).await;
    world.run(("XADD", stream(&world), "*", "job", 3)).await;
    assert_eq!(worker.started().await, (3, 1));
}

#[tokio::test]
async fn a_worker_outlives_connections_that_fall_silent() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let parked = proxy.record(Match::command("XREAD"));
    let mut worker = Worker::instant(&kit.queue("jobs"), 1);
    parked.hit().await;
    proxy.swallow();
    world.kit().await.queue("jobs").push(&1).await.unwrap();
    sleep(millis(300)).await;
    proxy.restore();
    assert_eq!(worker.started().await, (1, 1));
}

#[tokio::test]
async fn blocked_consumers_and_held_jobs_follow_a_failover() {
    let world = with_queues(World::replicated().await);
    let (kit, key) = (world.kit().await, stream(&world));
    let queue = kit.queue::<u32>("jobs");
    queue.push(&1).await.unwrap();
    let held = next(&queue).await;
    let mut worker = Worker::instant(&queue, 1);
    let old = world.primary(&key).await;
    eventually(SOON, "the worker blocks", async || old.info("blocked_clients").await != "0").await;

    let new = world.fail_over(&key).await;
    world.heal().await;
    new.run(("XADD", &key, "*", "job", 2)).await;
    assert_eq!(worker.started().await, (2, 1));
    held.ack().await.unwrap();
    nothing_is_left(&world).await;
    eventually(SOON, "it blocks on the new primary", async || new.info("blocked_clients").await != "0").await;
}

#[tokio::test]
async fn a_worker_follows_its_queue_to_another_shard() {
    let world = with_queues(World::with(Setup::cluster()).await);
    let (queue, key) = (world.kit().await.queue::<u32>("jobs"), stream(&world));
    queue.push_many(&numbers(500)).await.unwrap();
    let mut worker = Worker::start(&queue, 4, |_, _| async {
        sleep(millis(1)).await;
        Ok(())
    });
    worker.started().await;
    world.migrate(&key).await;
    depth_becomes(&queue, [0; 4]).await;
    world.migrate(&key).await;
    let owner = world.primary(&key).await;
    eventually(SOON, "it blocks on the new owner", async || owner.info("blocked_clients").await != "0").await;
    queue.push(&500).await.unwrap();
    depth_becomes(&queue, [0; 4]).await;
    let mut ran = worker.stop().await;
    ran.sort_unstable();
    assert_eq!(ran, numbers(501)[1..]);
}

#[tokio::test]
async fn a_worker_that_has_been_served_outlives_a_refusal() {
    let (world, logs) = (shared().await, Logs::capture());
    let queue = world.kit().await.queue::<u32>("jobs");
    let mut worker = Worker::instant(&queue, 1);
    queue.push(&1).await.unwrap();
    worker.started().await;
    depth_becomes(&queue, [0; 4]).await;
    world.run(("SET", stream(&world), "text")).await;
    eventually(SOON, "it is logged", async || logs.warnings("keeps trying") > 0).await;
    world.run(("DEL", stream(&world))).await;
    queue.push(&2).await.unwrap();
    assert_eq!(worker.started().await, (2, 1));
}

#[tokio::test]
async fn jobs_are_never_trimmed_and_one_deleted_from_outside_is_logged_as_lost() {
    let (world, logs) = (shared().await, Logs::capture());
    let queue = world.patient_kit().await.queue::<u32>("jobs");
    queue.push_many(&numbers(10)).await.unwrap();
    let mut held = Vec::new();
    for _ in 0..10 {
        held.push(next(&queue).await);
    }
    queue.push_many(&[10; 100_000]).await.unwrap();
    world.run(("XDEL", stream(&world), held[3].id().to_string())).await;
    let handed_back = held[5].id();
    drop(held);
    depth_becomes(&queue, [100_009, 0, 0, 0]).await;
    world.run(("XDEL", stream(&world), handed_back.to_string())).await;
    for payload in [0, 1, 2, 4, 6, 7, 8, 9, 10] {
        let job = next(&queue).await;
        assert_eq!(*job.payload(), payload);
        job.ack().await.unwrap();
    }
    assert_eq!(logs.warnings("jobs were lost"), 2);
}

#[tokio::test]
async fn acknowledgements_that_travel_together_each_get_their_own_answer() {
    let (world, logs) = (shared().await, Logs::capture());
    let queue = world.patient_kit().await.queue::<u32>("jobs");
    queue.push_many(&numbers(20)).await.unwrap();
    let mut jobs = join_all((0..20).map(|_| next(&queue))).await;
    jobs.sort_by_key(|job| *job.payload());
    world.run(("XDEL", stream(&world), jobs[3].id().to_string())).await;
    let fields: Vec<(String, String)> = world.query(("HGETALL", helper(&world, "held"))).await;
    let (field, _) =
        fields.iter().find(|field| field.0 != "cursor" && field.1 == jobs[7].id().to_string()).unwrap();
    world.run(("ZADD", helper(&world, "leases"), 0, field.strip_suffix(":jobs"))).await;
    let handed_on = next(&queue).await;

    let mut answers = join_all(jobs.into_iter().map(Job::ack)).await;
    rig::assert_fails(answers.remove(7), redkit::ErrorKind::LeaseLost, "handed to another");
    assert!(answers.iter().all(Result::is_ok), "{answers:?}");
    assert_eq!((*handed_on.payload(), depth(&queue).await), (7, [0, 0, 1, 0]));
    handed_on.ack().await.unwrap();
    assert!(queue.try_next().await.unwrap().is_none());
    assert_eq!(logs.warnings("jobs were lost"), 1);
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn no_job_is_stranded_when_a_bookkeeping_key_is_deleted() {
    for role in ["held", "leases", "returned", "bell"] {
        let world = shared().await;
        let queue = world.kit().await.queue::<u32>("jobs");
        queue.push_many(&numbers(3)).await.unwrap();
        let (held, dropped) = (next(&queue).await, next(&queue).await);
        drop(dropped);
        depth_becomes(&queue, [2, 0, 1, 0]).await;
        world.run(("DEL", helper(&world, role))).await;
        drop(held);
        let worker = Worker::instant(&queue, 1);
        nothing_is_left(&world).await;
        let mut ran = worker.stop().await;
        ran.sort_unstable();
        ran.dedup();
        assert_eq!(ran, numbers(3), "{role}");
    }
}

#[tokio::test]
async fn a_failure_that_must_be_reported_again_is_not_overtaken_by_the_end_of_its_fetch() {
    let (world, logs) = (shared().await, Logs::capture());
    let (kit, proxy) = world.proxied().await;
    let (queue, is_first) = (kit.queue::<u32>("jobs"), AtomicBool::new(true));
    queue.push_many(&[0, 1]).await.unwrap();
    let first_report = Match::when(move |sent| sent.contains("hopeless") && is_first.swap(false, SeqCst));
    let (_never_arrives, gate) = (proxy.hold_requests(first_report), Arc::new(Notify::new()));
    let opened = gate.clone();
    let mut worker = Worker::start(&queue, 2, move |job, _| async move {
        if job == 0 {
            return Err(redkit::NoRetry::new("hopeless").into());
        }
        opened.notified().await;
        Ok(())
    });
    assert_eq!([worker.started().await, worker.started().await], [(0, 1), (1, 1)]);
    eventually(SOON, "the report times out", async || logs.warnings("is not recorded") > 0).await;
    gate.notify_one();
    depth_becomes(&queue, [0, 0, 0, 1]).await;
    assert!(worker.stop().await.is_empty(), "the job ran again");
}
