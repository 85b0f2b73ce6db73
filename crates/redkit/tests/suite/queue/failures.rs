//! Jobs that fail: retries and dead letters.

use std::time::{Instant, SystemTime};

use redkit::NoRetry;
use rig::{Logs, millis};

use super::*;

#[tokio::test]
async fn a_failing_job_is_retried_ever_later_and_then_a_dead_letter() {
    let world = shared().await;
    let queue = world.kit().await.queue("jobs").backoff(millis(60), secs(5)).max_attempts(3);
    let id = queue.push(&7).await.unwrap();
    let mut earliest = Instant::now();
    for (attempt, pause) in [(1, 60), (2, 120), (3, 0)] {
        let job = next(&queue).await;
        assert!(Instant::now() >= earliest, "attempt {attempt} came early");
        assert_eq!((job.id(), job.attempt()), (id, attempt));
        earliest = Instant::now() + millis(pause);
        job.fail(format!("failure {attempt}")).await.unwrap();
    }
    assert_eq!(depth(&queue).await, [0, 0, 0, 1]);
    let [letter] = &queue.dead_letters(None, 10).await.unwrap()[..] else { panic!("not one letter") };
    assert_eq!(
        (letter.id, &*letter.payload, letter.attempts, &*letter.error),
        (id, &b"7"[..], 3, "failure 3")
    );
    assert!(SystemTime::now().duration_since(letter.failed_at).unwrap() < SOON);

    assert!(queue.retry_dead(id).await.unwrap() && !queue.retry_dead(id).await.unwrap());
    let job = next(&queue).await;
    assert_eq!((job.id(), job.attempt(), *job.payload()), (id, 1, 7));
    job.ack().await.unwrap();
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn errors_panics_and_overruns_are_failed_attempts_and_no_retry_is_the_last() {
    let world = shared().await;
    let queue =
        world.kit().await.queue("jobs").backoff(secs(0), secs(0)).max_attempts(2).job_timeout(millis(50));
    queue.push_many(&numbers(6)).await.unwrap();
    let worker = Worker::start(&queue, 1, |job, delivery| {
        assert!(job != 0, "before the future");
        async move {
            match job {
                1 => panic!("in attempt {}", delivery.attempt),
                2 => std::future::pending().await,
                3 => Err(NoRetry::new("hopeless").into()),
                4 => Err("é".repeat(5000).into()),
                _ if delivery.attempt == 1 => Err("not yet".into()),
                _ => Ok(()),
            }
        }
    });
    depth_becomes(&queue, [0, 0, 0, 5]).await;
    worker.stop().await;
    let mut letters = queue.dead_letters(None, 10).await.unwrap();
    letters.sort_by_key(|letter| letter.id);
    let endings: Vec<_> = letters.iter().map(|letter| (letter.attempts, letter.error.as_str())).collect();
    let expected = [
        (2, "the handler panicked: before the future"),
        (2, "the handler panicked: in attempt 2"),
        (2, "the handler ran past its limit of 50ms"),
        (1, "hopeless"),
        (2, &"é".repeat(2048)),
    ];
    assert_eq!(endings, expected);
}

#[tokio::test]
async fn an_error_that_panics_when_printed_costs_the_worker_no_handler() {
    #[derive(Debug)]
    struct Unprintable;
    impl std::error::Error for Unprintable {}
    impl std::fmt::Display for Unprintable {
        fn fmt(&self, _: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            panic!("unprintable")
        }
    }
    let world = shared().await;
    let queue = world.kit().await.queue("jobs").max_attempts(2);
    queue.push_many(&[0, 1]).await.unwrap();
    let worker =
        Worker::start(
            &queue,
            1,
            |job, _| async move { if job == 0 { Err(Unprintable.into()) } else { Ok(()) } },
        );
    depth_becomes(&queue, [0, 0, 0, 1]).await;
    assert_eq!(worker.stop().await.len(), 3);
}

#[tokio::test]
async fn a_payload_that_does_not_decode_is_kept_for_a_reader_that_understands_it() {
    let (world, logs) = (shared().await, Logs::capture());
    let kit = world.kit().await;
    let old = kit.queue::<u32>("jobs").backoff(millis(1), millis(1)).max_attempts(2);
    let new = kit.queue::<serde_json::Value>("jobs");
    let id = new.push(&"secret".into()).await.unwrap();
    world.run(("XADD", stream(&world), "*", "job", &b"\xff {\0"[..])).await;
    old.push(&1).await.unwrap();
    let job = next(&old).await;
    assert_eq!(*job.payload(), 1);
    job.ack().await.unwrap();
    let worker = Worker::instant(&old, 1);
    depth_becomes(&old, [0, 0, 0, 2]).await;
    assert_eq!(worker.stop().await, [0; 0]);

    let mut letters = new.dead_letters(None, 10).await.unwrap();
    letters.sort_by_key(|letter| letter.id);
    assert_eq!((&*letters[0].payload, &*letters[1].payload), (&b"\"secret\""[..], &b"\xff {\0"[..]));
    assert!(letters.iter().all(|letter| letter.attempts == 2 && letter.error.contains("u32")));
    assert!(!format!("{letters:?}{}{}", letters[0].error, logs.text()).contains("secret"));
    assert!(new.delete_dead(letters[1].id).await.unwrap() && new.retry_dead(id).await.unwrap());
    let job = next(&new).await;
    assert_eq!(job.payload(), "secret");
    job.ack().await.unwrap();
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn dead_letters_are_paged_and_retried_or_deleted_together() {
    let world = shared().await;
    let queue = world.kit().await.queue("jobs").max_attempts(1);
    let ids = queue.push_many(&numbers(300)).await.unwrap();
    let worker = Worker::start(&queue, 1, |_, _| async { Err("no".into()) });
    depth_becomes(&queue, [0, 0, 0, 300]).await;

    let first = queue.dead_letters(None, 10).await.unwrap();
    assert!(queue.delete_dead(ids[9]).await.unwrap());
    let rest = queue.dead_letters(first.last(), usize::MAX).await.unwrap();
    assert_eq!(first.iter().chain(&rest).map(|letter| letter.id).collect::<Vec<_>>(), ids);
    assert!(queue.dead_letters(None, 0).await.unwrap().is_empty());

    assert_eq!(queue.retry_all_dead().await.unwrap(), 299);
    depth_becomes(&queue, [0, 0, 0, 299]).await;
    assert_eq!(worker.stop().await.len(), 599);
    assert_eq!(queue.delete_all_dead().await.unwrap(), 299);
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn a_dropped_job_goes_first_to_the_next_worker_until_its_attempts_are_spent() {
    let world = shared().await;
    let queue = world.kit().await.queue::<u32>("jobs").max_attempts(2);
    queue.push_many(&[1, 2]).await.unwrap();
    for expected in [(1, 1), (1, 2), (2, 1)] {
        let job = next(&queue).await;
        assert_eq!((*job.payload(), job.attempt()), expected);
    }
    depth_becomes(&queue, [1, 0, 0, 1]).await;
    assert!(queue.dead_letters(None, 1).await.unwrap()[0].error.contains("without an acknowledgement"));
}
