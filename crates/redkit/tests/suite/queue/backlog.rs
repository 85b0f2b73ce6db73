//! However much waits, each call moves a bounded part of it.

use futures_util::FutureExt;
use futures_util::future::join_all;
use rig::{Match, millis};

use super::*;

#[tokio::test]
async fn a_backlog_of_ready_and_due_jobs_is_taken_a_bounded_part_at_a_time() {
    let world = shared().await;
    let queue = world.patient_kit().await.queue::<u32>("jobs");
    queue.push_many(&[1; 10_000]).await.unwrap();
    join_all((0..5000).map(|_| queue.push_after(&2, millis(1))))
        .await
        .into_iter()
        .for_each(|id| _ = id.unwrap());
    depth_becomes(&queue, [15_000, 0, 0, 0]).await;
    next(&queue).await.ack().await.unwrap();
    assert_eq!(world.query::<u64>(("ZCARD", helper(&world, "delayed"))).await, 5000 - 512);

    let worker = Worker::instant(&queue, 64);
    let is_drained = async || {
        let depth = depth(&queue).await;
        assert!(depth[2] <= 2048, "{depth:?}");
        depth == [0; 4]
    };
    eventually(3 * SOON, "the backlog is drained", is_drained).await;
    assert_eq!(worker.stop().await.len(), 14_999);
    nothing_is_left(&world).await;
}

#[tokio::test]
async fn quick_jobs_are_fetched_many_at_a_time_even_from_a_distant_server() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let queue = world.kit().await.queue::<u32>("jobs");
    queue.push_many(&numbers(1000)).await.unwrap();
    let calls = proxy.delay_replies("aux:returned", millis(10));
    let worker = Worker::instant(&kit.queue("jobs"), 1);
    depth_becomes(&queue, [0; 4]).await;
    assert_eq!(worker.stop().await, numbers(1000));
    assert!(calls.hits() < 500, "{} calls", calls.hits());
}

#[tokio::test]
async fn slow_jobs_are_not_fetched_ahead() {
    let world = shared().await;
    let queue = world.kit().await.queue::<u32>("jobs");
    queue.push_many(&numbers(20)).await.unwrap();
    let mut worker = Worker::start(&queue, 1, |_, _| tokio::time::sleep(millis(20)).map(Ok));
    for _ in 0..10 {
        worker.started().await;
        // The one before may still await its acknowledgement.
        assert!(depth(&queue).await[2] <= 2);
    }
}

#[tokio::test]
async fn big_jobs_are_fetched_about_a_mebibyte_at_a_time() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    for _ in 0..8 {
        world.run(("XADD", stream(&world), "*", "job", format!("7{}", " ".repeat(300_000)))).await;
    }
    let queue = world.kit().await.queue::<u32>("jobs");
    let _first_reply = proxy.hold_replies(Match::text("aux:returned"));
    let _worker = Worker::instant(&kit.queue("jobs"), 64);
    depth_becomes(&queue, [4, 0, 4, 0]).await;
}
