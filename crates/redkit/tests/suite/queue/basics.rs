//! A queue without faults.

use std::sync::Arc;

use redkit::{ErrorKind, JobId, Queue};
use rig::{assert_fails, millis, secs, throughout, within};
use tokio::sync::Barrier;

use super::*;

#[tokio::test]
async fn a_job_goes_from_ready_to_running_to_gone() {
    let world = shared().await;
    let queue = world.kit().await.queue::<String>("jobs");
    assert_eq!(depth(&queue).await, [0; 4]);
    assert!(queue.try_next().await.unwrap().is_none());
    assert!(world.keys().await.iter().all(|key| !key.contains(":queue:")));

    let id = queue.push(&"secret".to_owned()).await.unwrap();
    assert_eq!(id.to_string().parse::<JobId>().unwrap(), id);
    assert_eq!(depth(&queue).await, [1, 0, 0, 0]);
    let job = next(&queue).await;
    assert_eq!((job.payload().as_str(), job.id(), job.attempt(), job.is_held()), ("secret", id, 1, true));
    assert!(!format!("{job:?} {queue:?}").contains("secret"));
    assert_eq!(depth(&queue).await, [0, 0, 1, 0]);
    job.ack().await.unwrap();
    assert_eq!(depth(&queue).await, [0; 4]);
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn jobs_run_in_order_at_concurrency_one() {
    let world = shared().await;
    let queue = world.patient_kit().await.queue("jobs");
    let ids = queue.push_many(&numbers(3000)).await.unwrap();
    assert!(ids.len() == 3000 && ids.is_sorted_by(|one, other| one < other));
    let worker = Worker::instant(&queue, 1);
    depth_becomes(&queue, [0; 4]).await;
    assert_eq!(worker.stop().await, numbers(3000));
    nothing_is_left(&world).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 3)]
async fn each_job_runs_exactly_once_among_several_workers() {
    let world = shared().await;
    let queue = world.patient_kit().await.queue("jobs");
    let workers =
        [Worker::instant(&queue, 64), Worker::instant(&world.kit().await.queue("jobs"), usize::MAX)];
    queue.push_many(&numbers(5000)).await.unwrap();
    depth_becomes(&queue, [0; 4]).await;
    let mut ran = Vec::new();
    for worker in workers {
        ran.extend(worker.stop().await);
    }
    ran.sort_unstable();
    assert_eq!(ran, numbers(5000));
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn a_worker_runs_as_many_jobs_at_once_as_it_is_told_and_no_more() {
    let world = shared().await;
    let queue = world.kit().await.queue("jobs");
    queue.push_many(&numbers(310)).await.unwrap();
    let all_in = Arc::new(Barrier::new(301));
    let barrier = all_in.clone();
    let worker = Worker::start(&queue, 300, |job, _| async move {
        if job < 300 {
            barrier.wait().await;
        }
        Ok(())
    });
    depth_becomes(&queue, [10, 0, 300, 0]).await;
    throughout(millis(100), "no more start", async || depth(&queue).await == [10, 0, 300, 0]).await;
    within(SOON, "all run at once", all_in.wait()).await;
    depth_becomes(&queue, [0; 4]).await;
    worker.stop().await;
}

#[tokio::test]
async fn a_paused_queue_takes_jobs_and_hands_out_none() {
    let world = shared().await;
    let queue = world.kit().await.queue("jobs");
    queue.pause().await.unwrap();
    let mut worker = Worker::instant(&world.kit().await.queue("jobs"), 2);
    queue.push(&1).await.unwrap();
    assert!(queue.depth().await.unwrap().paused && queue.try_next().await.unwrap().is_none());
    throughout(millis(200), "the job waits", async || depth(&queue).await == [1, 0, 0, 0]).await;
    queue.resume().await.unwrap();
    assert_eq!(worker.started().await, (1, 1));
    worker.stop().await;
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn a_deleted_queue_leaves_nothing_and_starts_afresh() {
    let world = World::shared().await;
    let queue = world.kit().await.queue::<u32>("jobs");
    queue.push_many(&[1, 2, 3]).await.unwrap();
    queue.push_after(&4, secs(60)).await.unwrap();
    queue.next().await.unwrap().fail(redkit::NoRetry::new("no")).await.unwrap();
    let running = queue.next().await.unwrap();
    assert!(queue.delete().await.unwrap());
    assert_eq!(running.ack().await.unwrap_err().kind(), ErrorKind::LeaseLost);
    assert!(!queue.delete().await.unwrap());

    queue.push(&5).await.unwrap();
    let job = queue.next().await.unwrap();
    assert_eq!(*job.payload(), 5);
    job.ack().await.unwrap();
    assert!(queue.delete().await.unwrap());
}

#[tokio::test]
async fn bad_names_and_settings_are_invalid_and_send_nothing() {
    let world = shared().await;
    let kit = world.kit().await;
    let queue = || kit.queue::<u32>("jobs");
    let bad: [(Queue<u32>, &str); 6] = [
        (kit.queue("a{b}"), "name"),
        (queue().lease(secs(0)), "lease is zero"),
        (queue().lease(Duration::MAX), "100 years"),
        (queue().max_attempts(0), "max_attempts"),
        (queue().backoff(secs(2), secs(1)), "backoff"),
        (queue().job_timeout(secs(0)), "job timeout"),
    ];
    let idle = |_, _| async { Ok::<_, BoxError>(()) };
    for (queue, words) in bad {
        assert_fails(queue.push(&1).await, ErrorKind::Invalid, words);
        assert_fails(queue.push_many(&[]).await, ErrorKind::Invalid, words);
        assert_fails(queue.next().await, ErrorKind::Invalid, words);
        assert_fails(queue.work(1, std::future::pending(), idle).await, ErrorKind::Invalid, words);
    }
    assert_fails(queue().work(0, std::future::pending(), idle).await, ErrorKind::Invalid, "concurrency");
    assert_fails(queue().push_after(&1, Duration::MAX).await, ErrorKind::Invalid, "delay");
    assert_fails(queue().push_once(1, &1, secs(0)).await, ErrorKind::Invalid, "ttl");
    assert_fails(queue().push_once("", &1, secs(1)).await, ErrorKind::Invalid, "id");
    assert_fails("17".parse::<JobId>(), ErrorKind::Invalid, "job id");
    let small = world.builder().max_value_size(3).connect().await.unwrap();
    assert_fails(small.queue("jobs").push_many(&[1, 1000]).await, ErrorKind::Invalid, "limit");
    assert!(world.keys().await.is_empty());
}

#[tokio::test]
async fn a_key_of_another_type_is_an_error_that_names_it() {
    let world = shared().await;
    let (queue, key) = (world.kit().await.queue::<u32>("jobs"), stream(&world));
    world.run(("SET", &key, "text")).await;
    assert_fails(queue.push(&1).await, ErrorKind::Refused, &key);
    assert_fails(queue.depth().await, ErrorKind::Refused, &key);
    assert_fails(within(SOON, "next ends", queue.next()).await, ErrorKind::Refused, &key);
    assert_fails(
        within(SOON, "work ends", Worker::instant(&queue, 1).task).await.unwrap(),
        ErrorKind::Refused,
        &key,
    );
}

#[tokio::test]
async fn every_future_can_be_spawned() {
    let world = shared().await;
    let queue = world.kit().await.queue::<String>("jobs").max_attempts(1);
    let task = tokio::spawn(async move {
        let job = String::from("job");
        queue.push(&job).await?;
        queue.push_many(std::slice::from_ref(&job)).await?;
        queue.push_once(job.as_str(), &job, secs(5)).await?;
        queue.next().await?.ack().await?;
        queue.next().await?.fail("no").await?;
        queue.try_next().await?.unwrap().fail("no").await?;
        let letters = queue.dead_letters(None, 5).await?;
        queue.delete_dead(letters[0].id).await?;
        queue.pause().await?;
        Ok::<_, redkit::Error>((queue.retry_all_dead().await?, queue.depth().await?.ready))
    });
    assert_eq!(task.await.unwrap().unwrap(), (1, 1));
}
