use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use redkit::ErrorKind::OutcomeUnknown;
use rig::{Match, World, assert_fails, eventually, secs};

const TTL: Duration = secs(600);

#[tokio::test]
async fn a_write_that_cannot_know_its_first_try_is_sent_once_and_reported_as_unknown() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let values = kit.values::<u32>("v");
    values.set(1, &7, TTL).await.unwrap();
    let (sent, _lost) = (proxy.record("v:1"), proxy.drop_reply("v:1"));
    assert_fails(values.delete(1).await, OutcomeUnknown, &world.key("v:1"));
    assert_eq!(values.get(2).await.unwrap(), None);
    assert_eq!(sent.hits(), 1);
}

#[tokio::test]
async fn reads_and_acquisitions_are_sent_again() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let (values, locks) = (kit.values::<u32>("v"), kit.locks("l"));
    values.set(1, &7, TTL).await.unwrap();
    let lost = [proxy.drop_reply("v:1"), proxy.drop_reply("l:7")];
    assert_eq!(values.get(1).await.unwrap(), Some(7));
    let guards = try_join_all((0..50).map(|id| locks.try_lock(id))).await.unwrap();
    assert!(guards.iter().all(Option::is_some));
    assert!(lost.iter().all(|rule| rule.hits() == 1));
}

#[tokio::test]
async fn a_call_stays_unknown_when_its_resend_cannot_even_connect() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let locks = kit.locks("l").lease(TTL);
    let held = proxy.hold_replies("l:1");
    let (attempt, ()) = tokio::join!(locks.try_lock(1), async {
        held.hit().await;
        proxy.cut();
    });
    assert_fails(attempt, OutcomeUnknown, "may have had its effect");
    held.release();
    proxy.restore();
    let is_free = async || !world.query::<bool>(("EXISTS", world.key("lock:l:1"))).await;
    eventually(secs(3), "what it won is released", is_free).await;
}

#[tokio::test]
async fn a_reply_that_comes_too_late_reaches_no_other_caller() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let values = kit.values::<u32>("v");
    try_join_all((0..20).map(async |id| values.set(id, &id, TTL).await)).await.unwrap();
    let held = proxy.hold_replies("v:0");
    assert!(values.get(0).await.is_err());
    held.release();
    for id in 1..20 {
        assert_eq!(values.get(id).await.unwrap(), Some(id));
    }
}

#[tokio::test]
async fn scripts_that_the_server_forgets_are_sent_again() {
    let world = World::private().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let locks = kit.locks("l").lease(TTL);
    for _ in 0..3 {
        world.flush_scripts().await;
        let guard = locks.try_lock(0).await.unwrap().unwrap();
        world.flush_scripts().await;
        assert!(guard.unlock().await.unwrap());
    }

    // From here on the script goes by its digest, however the calls fall into batches.
    let _first = locks.try_lock("first").await.unwrap();
    // Some batches run, and the others meet a server that has forgotten the script meanwhile.
    let held = proxy.hold_requests(Match::command("EVALSHA").and("l:150"));
    let attempts = join_all((0..600).map(|call| locks.try_lock(call / 2)));
    let (attempts, ()) = tokio::join!(attempts, async {
        held.hit().await;
        world.flush_scripts().await;
        held.release();
    });
    for pair in attempts.chunks(2) {
        assert_eq!(pair.iter().filter(|attempt| attempt.as_ref().unwrap().is_some()).count(), 1);
    }
}
