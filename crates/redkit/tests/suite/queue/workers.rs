//! Workers that are slow, stopped, dropped or killed.

use std::collections::HashSet;
use std::future::pending;
use std::sync::Arc;

use redkit::ErrorKind;
use rig::{Child, Logs, Role, assert_fails, millis, throughout};
use tokio::sync::Notify;
use tokio::time::sleep;

use super::*;

/// Short enough to sit out, and long enough for a renewal to be over a second late.
const LEASE: Duration = millis(2400);
/// Enough quick jobs before the slow one for the worker to be fetching ahead.
const SLOW: u32 = 2000;
const ALL: u32 = 3000;

/// A worker that has got as far as the job `SLOW`, which lasts until the gate is opened.
async fn stuck_worker(queue: &Queue<u32>) -> (Worker, Arc<Notify>) {
    queue.push_many(&numbers(ALL)).await.unwrap();
    let gate = Arc::new(Notify::new());
    let opened = gate.clone();
    let mut worker = Worker::start(queue, 1, |job, _| async move {
        if job == SLOW {
            opened.notified().await;
        }
        Ok(())
    });
    while worker.started().await.0 != SLOW {}
    (worker, gate)
}

/// Runs all that is left, and gives each job with its attempt.
async fn drain(queue: &Queue<u32>, count: u32) -> Vec<(u32, u32)> {
    let (mut worker, mut ran) = (Worker::instant(queue, 1), Vec::new());
    for _ in 0..count {
        ran.push(worker.started().await);
    }
    assert_eq!(worker.stop().await, [0; 0]);
    ran
}

fn untried_from(first: u32) -> Vec<(u32, u32)> {
    (first..ALL).map(|job| (job, 1)).collect()
}

#[tokio::test]
async fn on_stop_the_running_job_finishes_and_those_fetched_ahead_go_back_untried() {
    let world = shared().await;
    let queue = world.patient_kit().await.queue("jobs");
    let (worker, gate) = stuck_worker(&queue).await;
    drop(worker.stop);
    // This travels behind any fetch still under way, whose jobs can go back only once they have come.
    queue.resume().await.unwrap();
    assert_eq!(drain(&queue, ALL - SLOW - 1).await, untried_from(SLOW + 1));
    assert!(!worker.task.is_finished());
    gate.notify_one();
    within(SOON, "the worker stops", worker.task).await.unwrap().unwrap();
    assert_eq!(depth(&queue).await, [0; 4]);
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn a_dropped_worker_hands_its_jobs_on_and_only_the_running_one_has_spent_an_attempt() {
    let world = shared().await;
    let queue = world.patient_kit().await.queue("jobs");
    let (worker, _gate) = stuck_worker(&queue).await;
    worker.task.abort();
    depth_becomes(&queue, [(ALL - SLOW).into(), 0, 0, 0]).await;
    assert_eq!(drain(&queue, ALL - SLOW).await, [vec![(SLOW, 2)], untried_from(SLOW + 1)].concat());
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn jobs_that_were_handed_back_keep_their_order_however_many_share_a_millisecond() {
    let world = shared().await;
    let (queue, sequences) = (world.kit().await.queue::<u32>("jobs"), [9, 10, 998, 999, 1000, 9999, 10_000]);
    let mut jobs = Vec::new();
    for sequence in sequences {
        world.run(("XADD", stream(&world), format!("1767225600000-{sequence}"), "job", sequence)).await;
        jobs.push(next(&queue).await);
    }
    drop(jobs);
    depth_becomes(&queue, [7, 0, 0, 0]).await;
    assert_eq!(drain(&queue, 7).await, sequences.map(|job| (job, 2)));
}

#[tokio::test]
async fn a_job_that_takes_five_leases_runs_once_and_does_not_hold_up_those_fetched_behind_it() {
    let world = shared().await;
    let queue = world.patient_kit().await.queue("jobs").lease(LEASE);
    let (slow, gate) = stuck_worker(&queue).await;
    let other = Worker::instant(&world.kit().await.queue("jobs").lease(LEASE), 1);
    sleep(5 * LEASE).await;
    depth_becomes(&queue, [0, 0, 1, 0]).await;
    gate.notify_one();
    assert_eq!(slow.stop().await, [0; 0]);
    let mut ran = other.stop().await;
    ran.sort_unstable();
    assert_eq!(ran, numbers(ALL)[SLOW as usize + 1..]);
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn a_worker_that_falls_silent_is_charged_only_for_the_job_that_had_started() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    // The jobs fetched ahead are never handed back, as if the worker had died before it came to that.
    let hand_back =
        proxy.hold_requests(rig::Match::when(|request| request.args.iter().any(|arg| arg == "back")));
    let queue = world.kit().await.queue("jobs");
    let (_worker, _gate) = stuck_worker(&kit.queue("jobs").lease(LEASE)).await;
    hand_back.hit().await;
    proxy.swallow();
    assert!(depth(&queue).await[2] > 1, "nothing was fetched ahead");
    depth_becomes(&queue, [(ALL - SLOW).into(), 0, 0, 0]).await;
    assert_eq!(drain(&queue, ALL - SLOW).await, [vec![(SLOW, 2)], untried_from(SLOW + 1)].concat());
}

#[tokio::test]
async fn a_killed_workers_job_comes_again_and_its_twins_does_not() {
    if let Some(mut role) = Role::of_this_process() {
        let job = next(&role.kit().await.queue::<u32>("jobs").lease(LEASE)).await;
        role.say(job.payload());
        role.hear().await;
        return role.say(job.ack().await.is_ok());
    }
    let world = shared().await;
    let queue = world.kit().await.queue::<u32>("jobs");
    queue.push_many(&[1, 2]).await.unwrap();
    let (mut victim, mut twin) = (Child::spawn(&world, "victim"), Child::spawn(&world, "twin"));
    let (victims_job, _) = (victim.hear().await, twin.hear().await);
    victim.kill();
    let job = within(LEASE + secs(3), "a lease, and time to spare", queue.next()).await.unwrap();
    assert_eq!((job.payload().to_string(), job.attempt()), (victims_job, 2));
    job.ack().await.unwrap();
    throughout(LEASE, "the twin keeps its job", async || queue.try_next().await.unwrap().is_none()).await;
    twin.say("finish");
    assert_eq!(twin.hear().await, "true");
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn with_workers_killed_at_random_every_job_ends_acknowledged_or_dead() {
    let settings = |queue: Queue<u32>| queue.lease(LEASE).max_attempts(2).backoff(secs(0), secs(0));
    if let Some(role) = Role::of_this_process() {
        let (queue, role) = (settings(role.kit().await.queue("jobs")), Arc::new(role));
        let handle = |job: u32, _| async move {
            sleep(millis(1)).await;
            role.say(job);
            if job % 100 == 99 { Err("always") } else { Ok(()) }
        };
        return queue.work(8, pending(), handle).await.unwrap();
    }
    let world = shared().await;
    let queue = settings(world.kit().await.queue("jobs"));
    queue.push_many(&numbers(1000)).await.unwrap();
    let (mut random, mut ran) = (fastrand::Rng::with_seed(6), HashSet::new());
    for is_last in [false, false, false, false, true] {
        let mut worker = Child::spawn(&world, "worker");
        if is_last {
            eventually(3 * SOON, "all have ended", async || depth(&queue).await[..3] == [0; 3]).await;
        } else {
            for _ in 0..random.u32(1..100) {
                ran.insert(worker.hear().await);
            }
        }
        worker.kill();
        while let Some(job) = worker.next_line().await {
            ran.insert(job);
        }
    }
    let letters = queue.dead_letters(None, 1000).await.unwrap();
    let dead: HashSet<_> =
        letters.into_iter().map(|letter| String::from_utf8(letter.payload).unwrap()).collect();
    for job in 0..1000 {
        let name = job.to_string();
        assert!(dead.contains(&name) || job % 100 != 99 && ran.contains(&name), "job {job} was lost");
    }
    queue.delete_all_dead().await.unwrap();
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn a_holder_that_is_cut_off_learns_of_its_loss_before_the_job_is_handed_on() {
    let (world, logs) = (shared().await, Logs::capture());
    let (kit, proxy) = world.proxied().await;
    let cut_off = kit.queue::<u32>("jobs").lease(LEASE).max_attempts(2);
    cut_off.push_many(&[1, 2]).await.unwrap();
    let stale = next(&cut_off).await;
    let mut worker = Worker::start(&cut_off, 1, |_, _| pending());
    worker.started().await;
    drop(worker.stop);
    proxy.cut();

    let queue = world.kit().await.queue::<u32>("jobs");
    let jobs = [next(&queue).await, next(&queue).await];
    assert!(!stale.is_held() && logs.warnings("a running job was stopped") == 1);
    within(SOON, "the loss is told", stale.lost()).await;
    proxy.restore();
    assert_fails(stale.ack().await, ErrorKind::LeaseLost, "queue:jobs");
    assert_eq!(depth(&queue).await, [0, 0, 2, 0]);
    for job in jobs {
        assert_eq!(job.attempt(), 2);
        job.ack().await.unwrap();
    }
}

#[tokio::test]
async fn a_job_whose_worker_dies_in_its_last_attempt_is_a_dead_letter() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let doomed = kit.queue::<u32>("jobs").lease(LEASE).max_attempts(1);
    doomed.push(&1).await.unwrap();
    let _job = next(&doomed).await;
    proxy.cut();
    let queue = world.kit().await.queue::<u32>("jobs");
    let worker = Worker::instant(&queue, 1);
    depth_becomes(&queue, [0, 0, 0, 1]).await;
    assert!(queue.dead_letters(None, 1).await.unwrap()[0].error.contains("its worker died"));
    assert_eq!(worker.stop().await, [0; 0]);
}
