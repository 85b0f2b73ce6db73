//! Consumers with nothing to do.

use std::time::Instant;

use futures_util::future::join_all;
use redkit::ErrorKind;
use rig::{Match, Proxy, Rule, assert_fails, at_best, drop_points, millis};

use super::*;

/// Half of the pace at which a consumer looks unprompted.
const PROMPT: Duration = millis(500);

/// Checks the time from `wake` to the start of a job, each time just after a new blocking read has begun.
async fn starts_promptly(proxy: &Proxy, worker: &mut Worker, mut wake: impl AsyncFnMut()) {
    at_best(PROMPT, "the job starts", async || {
        proxy.record(Match::command("XREAD")).hit().await;
        let woken = Instant::now();
        wake().await;
        worker.started().await;
        woken.elapsed()
    })
    .await;
}

async fn watched_worker(world: &World) -> (Queue<u32>, Proxy, Worker) {
    let (kit, proxy) = world.proxied().await;
    (world.kit().await.queue("jobs"), proxy, Worker::instant(&kit.queue("jobs"), 4))
}

#[tokio::test]
async fn an_idle_worker_starts_a_new_job_at_once() {
    let world = shared().await;
    let (queue, proxy, mut worker) = watched_worker(&world).await;
    starts_promptly(&proxy, &mut worker, async || _ = queue.push(&1).await.unwrap()).await;
}

#[tokio::test]
async fn an_idle_worker_starts_a_delayed_job_on_time_though_a_later_one_came_first() {
    let world = shared().await;
    let (queue, proxy, mut worker) = watched_worker(&world).await;
    queue.push_after(&0, secs(3600)).await.unwrap();
    let push = async || _ = queue.push_after(&1, millis(50)).await.unwrap();
    starts_promptly(&proxy, &mut worker, push).await;

    let pushed = Instant::now();
    push().await;
    worker.started().await;
    assert!(pushed.elapsed() >= millis(50), "it started early");
    depth_becomes(&queue, [0, 1, 0, 0]).await;
}

#[tokio::test]
async fn an_idle_worker_starts_a_dropped_job_at_once() {
    let world = shared().await;
    let queue = world.kit().await.queue::<u32>("jobs");
    queue.push_many(&numbers(10)).await.unwrap();
    let mut held = join_all((0..10).map(|_| next(&queue))).await;
    let (_, proxy, mut worker) = watched_worker(&world).await;
    starts_promptly(&proxy, &mut worker, async || drop(held.pop())).await;
}

#[tokio::test]
async fn a_waiting_consumer_gets_a_silent_holders_job_as_its_lease_lapses() {
    let lease = millis(300);
    at_best(lease + PROMPT, "the job comes again", async || {
        let world = shared().await;
        let (queue, (kit, proxy)) = (world.kit().await.queue::<u32>("jobs"), world.proxied().await);
        queue.push(&1).await.unwrap();
        let _job = next(&kit.queue::<u32>("jobs").lease(lease)).await;
        proxy.cut();
        let fell_silent = Instant::now();
        assert_eq!(*next(&queue).await.payload(), 1);
        fell_silent.elapsed()
    })
    .await;
}

#[tokio::test]
async fn jobs_with_equal_delays_keep_their_order() {
    let world = shared().await;
    let (queue, jobs) = (world.kit().await.queue::<u32>("jobs"), numbers(200));
    join_all(jobs.iter().map(|job| queue.push_after(job, millis(30)))).await;
    let worker = Worker::instant(&queue, 1);
    depth_becomes(&queue, [0; 4]).await;
    assert_eq!(worker.stop().await, jobs);
    nothing_is_left(&world).await;
}

fn connections(rule: &Rule) -> usize {
    rule.requests().iter().map(|request| request.connection).collect::<std::collections::HashSet<_>>().len()
}

#[tokio::test]
async fn idle_consumers_of_one_queue_share_a_connection_and_a_few_commands_a_second() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let reads = proxy.record(Match::command("XREAD"));
    // Waits that are given up leave their read to the next one.
    for _ in 0..10 {
        tokio::time::timeout(millis(20), kit.queue::<u32>("jobs").next()).await.unwrap_err();
    }
    let consumers = (0..50)
        .map(|_| kit.queue::<u32>("jobs"))
        .map(|queue| tokio::spawn(async move { queue.next().await }));
    let consumers: Vec<_> = consumers.collect();
    proxy.record("aux:returned").hit().await;
    proxy.record(Match::command("XREAD")).hit().await;
    let (sent, since) = (proxy.record("queue:jobs"), Instant::now());
    let earlier = reads.hits();
    eventually(SOON, "two more reads begin", async || reads.hits() >= earlier + 2).await;
    assert!(sent.hits() as f64 <= 4.0 * since.elapsed().as_secs_f64(), "{} commands", sent.hits());
    assert_eq!(connections(&reads), 1);

    kit.queue("jobs").push_many(&numbers(50)).await.unwrap();
    let jobs = within(SOON, "each gets a job", join_all(consumers)).await;
    let mut payloads: Vec<_> =
        jobs.iter().map(|job| *job.as_ref().unwrap().as_ref().unwrap().payload()).collect();
    payloads.sort_unstable();
    assert_eq!(payloads, numbers(50));
}

#[tokio::test]
async fn parked_consumers_hold_up_no_other_call_and_end_when_the_client_closes() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let blocking = |request: &rig::Request| ["XREAD", "BLMOVE"].contains(&&*request.command);
    let (reads, others) =
        (proxy.record(Match::when(blocking)), proxy.record(Match::when(rig::Request::is_script)));
    let mut parked = Vec::new();
    for name in (0..5).map(|number| format!("empty{number}")) {
        let (queue, list) = (kit.queue::<u32>(&name), kit.list::<u32>(&name));
        parked.push(tokio::spawn(async move { queue.next().await.map(drop) }));
        parked.push(tokio::spawn(async move { list.pop().await.map(drop) }));
    }
    let idle = Worker::instant(&kit.queue("idle"), 1);
    eventually(SOON, "all are parked", async || connections(&reads) >= 11).await;

    let (queue, locks) = (kit.queue::<u32>("jobs"), kit.locks("lock").lease(secs(600)));
    let hold = locks.hold(1, SOON).await.unwrap();
    at_best(millis(100), "a read, a renewal and an acknowledgement end", async || {
        queue.push(&1).await.unwrap();
        let (job, cache, began) = (next(&queue).await, kit.cache::<u32>("cache"), Instant::now());
        let _answers = tokio::try_join!(cache.get(1), locks.extend(1, hold.token()), job.ack()).unwrap();
        began.elapsed()
    })
    .await;
    let reads = reads.requests();
    assert!(
        others.requests().iter().all(|other| reads.iter().all(|read| read.connection != other.connection))
    );

    parked.push(idle.task);
    kit.close().await;
    for consumer in parked {
        assert_fails(within(SOON, "it ends", consumer).await.unwrap(), ErrorKind::Unavailable, "closed");
    }
}

#[tokio::test]
async fn a_receive_dropped_at_any_point_loses_no_job_and_spends_no_attempt() {
    let world = shared().await;
    let queue = world.kit().await.queue::<u32>("jobs");
    for point in drop_points() {
        queue.push(&1).await.unwrap();
        let job = match point.run(queue.next()).await {
            Some(job) => job.unwrap(),
            None => next(&queue).await,
        };
        assert_eq!(job.attempt(), 1, "{point}");
        job.ack().await.unwrap();
    }
    for point in drop_points().take(3) {
        assert!(point.run(queue.next()).await.is_none());
        queue.push(&2).await.unwrap();
        next(&queue).await.ack().await.unwrap();
    }
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn an_acknowledgement_goes_ahead_once_it_has_been_polled() {
    let world = shared().await;
    let queue = world.kit().await.queue::<u32>("jobs");
    for point in drop_points() {
        queue.push(&1).await.unwrap();
        point.run(next(&queue).await.ack()).await;
        depth_becomes(&queue, [0; 4]).await;
    }
}
