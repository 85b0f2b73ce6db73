use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use redkit::ErrorKind::Refused;
use rig::{Match, Setup, World, assert_fails, eventually, secs, throughout};

const TTL: Duration = secs(600);

#[tokio::test]
async fn a_lone_call_is_one_request_and_concurrent_calls_travel_together() {
    let world = World::shared().await;
    // A call that timed out, or a renewal, would be counted too.
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let locks = kit.locks("l").lease(TTL);
    let sent = proxy.record("l:hot");
    let _held = locks.try_lock("hot").await.unwrap().unwrap();
    assert_eq!(sent.hits(), 1);
    let attempts = try_join_all((0..1_000).map(|_| locks.try_lock("hot"))).await.unwrap();
    assert!(attempts.iter().all(Option::is_none));
    assert!(sent.hits() <= 50, "{} requests", sent.hits());
}

#[tokio::test]
async fn a_page_of_a_hundred_ids_is_one_round_trip() {
    let world = World::with(Setup::standalone()).await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let (values, ids) = (kit.values::<u32>("v"), Vec::from_iter(0..100));
    let (sent, held) = (proxy.record(":v:"), proxy.hold_replies(":v:"));
    let (page, asked) = tokio::join!(values.get_many(&ids), async {
        eventually(secs(10), "the last id is asked for before any reply", async || {
            sent.requests().iter().any(|request| request.contains(":v:99"))
        })
        .await;
        held.release();
        sent
    });
    assert_eq!((page.unwrap().len(), asked.hits() <= 2), (100, true), "{:?}", asked.requests());
}

#[tokio::test]
async fn a_key_of_the_wrong_type_fails_its_own_call_only() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let (values, locks) = (kit.values::<u32>("v"), kit.locks("l"));
    for key in [world.key("v:7"), world.key("lock:l:7")] {
        world.run(("RPUSH", &key, "item")).await;
        world.run(("EXPIRE", &key, 600)).await;
    }
    let mut gets = join_all((0..20).map(|id| values.get(id))).await;
    let mut attempts = join_all((0..20).map(|id| locks.try_lock(id))).await;
    assert_fails(gets.remove(7), Refused, "WRONGTYPE");
    assert_fails(attempts.remove(7), Refused, "WRONGTYPE");
    assert!(gets.iter().all(|get| matches!(get, Ok(None))), "{gets:?}");
    assert!(attempts.iter().all(|attempt| matches!(attempt, Ok(Some(_)))), "{attempts:?}");
}

#[tokio::test]
async fn callers_that_give_up_leave_the_others_their_own_replies() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let values = kit.values::<u32>("v");
    try_join_all((0..100).map(async |id| values.set(id, &id, TTL).await)).await.unwrap();
    let held = proxy.hold_replies("v:");
    let mut gets: Vec<_> = (0..100).map(|id| (id, values.get(id).boxed())).collect();
    assert!(gets.iter_mut().all(|(_, get)| get.now_or_never().is_none()));
    gets.retain(|(id, _)| id % 3 != 0);
    held.hit().await;
    gets.retain(|(id, _)| id % 3 != 1);
    held.release();
    for (id, get) in gets {
        assert_eq!(get.await.unwrap(), Some(id));
    }
}

#[tokio::test]
async fn every_request_is_one_that_a_managed_service_takes() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let forbidden = proxy.record(Match::when(|request| {
        let keyless = request.is_script() && request.args[1] == "0";
        keyless
            || request.args.len() >= 3_999
            || ["CONFIG", "KEYS", "SCRIPT", "CLIENT"].contains(&&*request.command)
    }));
    let (values, locks) = (kit.values::<u32>("v"), kit.locks("l"));
    // One id, so that a Cluster too makes the biggest batches it can.
    assert_eq!(values.get_many(&[1; 10_000]).await.unwrap().len(), 10_000);
    let attempts = try_join_all((0..5_000).map(|_| locks.try_lock(1))).await.unwrap();
    assert_eq!(attempts.into_iter().flatten().count(), 1);
    kit.close().await;
    assert_eq!(forbidden.hits(), 0, "{:?}", forbidden.requests());
}

#[tokio::test]
async fn renewals_do_not_wait_behind_other_calls() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let (values, locks) = (kit.values::<u32>("v"), kit.locks("l").lease(secs(2)));
    let guard = locks.lock("kept").await.unwrap();
    let stuck = proxy.hold_replies("stuck");
    // Enough ids to reach every shard.
    let reads = try_join_all((0..20).map(|id| values.get(("stuck", id))));
    let attempts = try_join_all((0..20).map(|id| locks.try_lock(("stuck", id))));
    let (reads, _, ()) = tokio::join!(reads, attempts, async {
        throughout(secs(4), "the lock is held", async || guard.is_held()).await;
        stuck.release();
    });
    reads.unwrap();
}
