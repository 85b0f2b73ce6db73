//! No push takes effect twice.

use futures_util::future::join_all;
use redkit::ErrorKind;
use rig::{Match, assert_fails, millis};

use super::*;

#[tokio::test]
async fn a_push_whose_reply_is_lost_adds_each_job_once() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let queue = kit.queue::<u32>("jobs");
    let lost = proxy.drop_reply("receipt");
    let ids = queue.push_many(&numbers(20)).await.unwrap();
    let lost_delayed = proxy.drop_reply("receipt");
    queue.push_after(&20, secs(60)).await.unwrap();
    let lost_once = proxy.drop_reply("once");
    assert!(queue.push_once("a", &21, secs(60)).await.unwrap().is_some());
    assert_eq!([lost.hits(), lost_delayed.hits(), lost_once.hits()], [1; 3]);
    assert_eq!(depth(&queue).await, [21, 1, 0, 0]);
    for (number, id) in (0..).zip(ids) {
        let job = next(&queue).await;
        assert_eq!((*job.payload(), job.id()), (number, id));
        job.ack().await.unwrap();
    }
}

#[tokio::test]
async fn a_first_try_that_arrives_after_part_of_it_was_resent_adds_nothing() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let queue = kit.queue::<u32>("jobs");
    queue.push(&0).await.unwrap();
    // The first try of three pushes never arrives, and the first caller gives up before the resend.
    let first_try = proxy.drop_request("receipt");
    let mut pushes: Vec<_> = [&1, &2, &3].map(|job| Box::pin(queue.push(job))).into();
    let held = proxy.hold_requests(Match::command("INFO"));
    tokio::select! {
        _ = join_all(&mut pushes) => panic!("the pushes got through"),
        () = first_try.hit() => drop(pushes.remove(0)),
    }
    held.release();
    let ids: Vec<_> = join_all(pushes).await.into_iter().map(Result::unwrap).collect();
    assert_eq!(depth(&queue).await, [3, 0, 0, 0]);

    let late = &first_try.requests()[0];
    world.primary(&stream(&world)).await.run(late.words()).await;
    assert_eq!(depth(&queue).await, [3, 0, 0, 0]);
    next(&queue).await.ack().await.unwrap();
    for (payload, id) in [2, 3].into_iter().zip(ids) {
        let job = next(&queue).await;
        assert_eq!((*job.payload(), job.id()), (payload, id));
        job.ack().await.unwrap();
    }
}

/// Jobs so big that they are added by a transaction, and a queue that has found out whether it can.
async fn big_jobs(kit: &redkit::Redkit) -> (Queue<String>, [String; 3]) {
    let (queue, jobs) = (kit.queue("jobs"), ["a", "b", "c"].map(|letter| letter.repeat(20_000)));
    queue.push(&jobs[0]).await.unwrap();
    next(&queue).await.ack().await.unwrap();
    (queue, jobs)
}

async fn holds_just(queue: &Queue<String>, jobs: [String; 3], ids: Vec<redkit::JobId>) {
    assert_eq!(depth(queue).await, [3, 0, 0, 0]);
    for (payload, id) in jobs.into_iter().zip(ids) {
        let job = next(queue).await;
        assert!(*job.payload() == payload && job.id() == id);
        job.ack().await.unwrap();
    }
}

#[tokio::test]
async fn big_jobs_whose_reply_is_lost_are_added_once_under_the_ids_that_the_resend_gives() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let (queue, jobs) = big_jobs(&kit).await;
    let (native, lost) = (proxy.record(Match::command("XADD")), proxy.drop_reply(Match::command("EXEC")));
    let ids = queue.push_many(&jobs).await.unwrap();
    assert_eq!((native.hits(), lost.hits()), (3, 1));
    holds_just(&queue, jobs, ids).await;
}

#[tokio::test]
async fn big_jobs_whose_first_try_arrives_after_its_resend_are_added_once() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let (queue, jobs) = big_jobs(&kit).await;
    let first_try =
        proxy.record(Match::when(|request| request.command == "XADD" || request.command == "EVAL"));
    let _lost = proxy.drop_request(Match::command("EXEC"));
    let ids = queue.push_many(&jobs).await.unwrap();

    let mut late = redis::pipe();
    for request in &first_try.requests()[..4] {
        late.cmd(&request.command).arg(request.args.iter().map(|arg| &arg[..]).collect::<Vec<_>>());
    }
    let port = world.primary(&stream(&world)).await.port();
    let mut connection = redis::Client::open(("127.0.0.1", port)).unwrap().get_connection().unwrap();
    late.atomic().exec(&mut connection).unwrap();
    holds_just(&queue, jobs, ids).await;
}

#[tokio::test]
async fn big_jobs_go_by_script_where_transactions_are_not_allowed() {
    let world = with_queues(World::with(rig::Setup::standalone()).await);
    world.run(("ACL", "SETUSER", "plain", "on", ">word", "~*", "&*", "+@all", "-multi")).await;
    let url = format!("redis://plain:word@127.0.0.1:{}", world.primary(&stream(&world)).await.port());
    let kit = redkit::Redkit::connect(&url, world.prefix()).await.unwrap();
    let (queue, jobs) = big_jobs(&kit).await;
    let ids = queue.push_many(&jobs).await.unwrap();
    assert_eq!(
        world.calls("xdel").await,
        1,
        "only the acknowledgement: no jobs were added natively and sealed"
    );
    holds_just(&queue, jobs, ids).await;
}

#[tokio::test]
async fn delayed_jobs_that_are_pushed_together_get_ids_that_no_later_job_has() {
    let world = shared().await;
    let queue = world.kit().await.queue::<u32>("jobs");
    // Ids then come from the stream's own count, as they do for jobs within one millisecond.
    world.run(("XADD", stream(&world), "9999999999999-0", "job", "0")).await;
    let delayed = join_all([1, 2, 3].iter().map(|job| queue.push_after(job, secs(60)))).await;
    let mut ids: Vec<_> = delayed.into_iter().map(Result::unwrap).collect();
    ids.push(queue.push(&4).await.unwrap());
    assert!(ids.is_sorted_by(|one, next| one < next), "{ids:?}");
    assert_eq!(depth(&queue).await, [2, 3, 0, 0]);
}

#[tokio::test]
async fn a_push_that_is_never_answered_is_unknown_and_one_never_sent_unavailable() {
    let world = shared().await;
    let (kit, proxy) = world.proxied().await;
    let queue = kit.queue::<u32>("jobs");
    queue.push(&0).await.unwrap();
    let _lost = proxy.drop_replies("receipt");
    assert_fails(queue.push(&1).await, ErrorKind::OutcomeUnknown, "queue:jobs");
    proxy.cut();
    assert_fails(queue.depth().await, ErrorKind::Unavailable, "queue:jobs");
    assert_fails(queue.push(&2).await, ErrorKind::Unavailable, "queue:jobs");
    assert_eq!(world.query::<u64>(("XLEN", stream(&world))).await, 2);
}

#[tokio::test]
async fn of_many_pushes_under_one_id_one_adds_a_job_until_the_mark_expires() {
    let world = shared().await;
    let queue = world.kit().await.queue::<u32>("jobs");
    let ids = ["a", "{a}", "{}", "}a{", "a:b", "*"];
    let racers = join_all(ids.repeat(10).into_iter().map(|id| queue.push_once(id, &1, secs(60)))).await;
    assert_eq!(racers.into_iter().filter_map(Result::unwrap).count(), ids.len());
    next(&queue).await.ack().await.unwrap();
    assert_eq!(queue.push_once("a", &1, secs(60)).await.unwrap(), None);
    assert_eq!(depth(&queue).await, [5, 0, 0, 0]);

    let hashed = queue.hashed_ids();
    hashed.push_once("secret", &1, millis(200)).await.unwrap().unwrap();
    assert!(world.keys().await.iter().all(|key| !key.contains("secret")));
    let again = async || hashed.push_once("secret", &1, millis(200)).await.unwrap().is_some();
    eventually(SOON, "the mark expires", again).await;
}

#[tokio::test]
async fn unsafe_or_full_servers_refuse_jobs_and_let_workers_drain_them() {
    let world = with_queues(
        World::private_with(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]).await,
    );
    let refused = world.kit().await.queue::<u32>("jobs");
    assert_fails(refused.push(&1).await, ErrorKind::Refused, "accept_eviction");

    let queue = world.builder().accept_eviction().connect().await.unwrap().queue::<u32>("jobs");
    queue.push(&1).await.unwrap();
    queue.push_after(&2, millis(1)).await.unwrap();
    world.run_everywhere(("CONFIG", "SET", "maxmemory-policy", "noeviction")).await;
    world.run_on_primaries(("CONFIG", "SET", "maxmemory", "1")).await;
    world.flush_scripts().await;
    assert_fails(queue.push(&3).await, ErrorKind::Refused, "OOM");
    let worker = Worker::start(&queue.clone().backoff(secs(0), secs(0)), 1, |_, delivery| async move {
        if delivery.attempt == 1 { Err("not yet".into()) } else { Ok(()) }
    });
    depth_becomes(&queue, [0; 4]).await;
    assert_eq!(worker.stop().await.len(), 4);
}
