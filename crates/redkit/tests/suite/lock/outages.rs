//! Lost requests, lost replies, and servers that are away or unsafe.

use std::time::Instant;

use redkit::{Error, ErrorKind};
use rig::millis;

use super::*;

#[tokio::test]
async fn an_acquisition_or_release_whose_reply_is_lost_recognises_itself() {
    let world = World::shared().await;
    every_way(async |way| {
        let ((kit, proxy), key) = (world.proxied().await, way.key(&world, "a"));
        let door = way.door(&kit, "a");
        let lost = proxy.drop_reply(&key);
        let guard = door.take().await;
        assert_eq!((lost.hits(), door.holders().await.unwrap().len()), (1, 1));

        let lost = proxy.drop_reply(&key);
        assert!(guard.unlock().await.unwrap());
        assert_eq!((lost.hits(), door.holders().await.unwrap().len()), (1, 0));
    })
    .await;
}

#[tokio::test]
async fn an_acquisition_that_is_never_answered_is_unknown_and_is_undone() {
    let world = World::shared().await;
    every_way(async |way| {
        let (kit, proxy) = world.proxied().await;
        let key = way.key(&world, "a");
        let _unheard = proxy.drop_replies(&key);
        let error = way.door(&kit, "a").attempt().await.unwrap_err();
        assert_eq!((error.kind(), error.key()), (ErrorKind::OutcomeUnknown, Some(&*key)));
        until_gone(&world, &key).await;
    })
    .await;
}

#[tokio::test]
async fn a_release_that_fails_goes_on_until_the_link_works() {
    let world = World::shared().await;
    every_way(async |way| {
        let (kit, proxy) = world.proxied().await;
        let (door, key) = (way.door(&kit, "a"), way.key(&world, "a"));
        let guard = door.take().await;
        let unsent = proxy.drop_request(&key);
        assert!(guard.unlock().await.unwrap());
        assert_eq!(unsent.hits(), 1);

        let guard = door.take().await;
        proxy.cut();
        assert_eq!(guard.unlock().await.unwrap_err().key(), Some(&*key));
        proxy.restore();
        until_gone(&world, &key).await;
    })
    .await;
}

#[tokio::test]
async fn an_outage_is_an_error_for_every_waiter_and_never_a_refusal() {
    let world = World::shared().await;
    every_way(async |way| {
        let (kit, proxy) = world.proxied().await;
        let (door, key) = (way.rival(&kit, "a"), way.key(&world, "a"));
        let _guard = door.take().await;
        let outage = async {
            until_in_line(&world, &key, 1).await;
            proxy.swallow();
        };
        let waits = async { tokio::join!(join_all((0..20).map(|_| door.wait())), outage).0 };
        let waits = within(SOON * 2, "the waits end together", waits).await;
        let (attempt, holders) = tokio::join!(door.attempt(), door.holders());
        for error in
            waits.into_iter().map(Result::unwrap_err).chain([attempt.unwrap_err(), holders.unwrap_err()])
        {
            assert!(matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown), "{error}");
            assert_eq!(error.key(), Some(&*key));
        }
    })
    .await;
}

#[tokio::test]
async fn a_short_wait_in_an_outage_is_not_busy() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    proxy.cut();
    let error = kit.locks(NAME).run(7, millis(10), |_| async { Ok::<_, Error>(()) }).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
}

#[tokio::test]
async fn the_timeout_covers_a_reconnect_that_hangs() {
    let (world, timeout) = (World::shared().await, secs(3));
    let (kit, proxy) = world.proxied_with(|client| client.timeout(timeout)).await;
    let (_held, began) = (proxy.hold_replies("lock:job:7"), Instant::now());
    let (attempt, ()) = tokio::join!(async { kit.locks(NAME).try_lock(7).await }, async {
        tokio::time::sleep(timeout * 5 / 6).await;
        proxy.swallow();
        proxy.close_connections();
    });
    assert_eq!(attempt.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert!(began.elapsed() < timeout * 3 / 2, "it took {:?}", began.elapsed());
}

#[tokio::test]
async fn every_step_works_after_the_scripts_are_flushed() {
    let world = World::private().await;
    let kit = world.kit().await;
    for way in [Way::Lock, Way::Write] {
        let door = way.door(&kit, "a").lease(SHORT);
        assert!(door.take().await.unlock().await.unwrap());
        world.flush_scripts().await;
        let guard = door.take().await;
        rig::throughout(SHORT, "it is renewed", async || {
            world.flush_scripts().await;
            guard.is_held()
        })
        .await;
        world.flush_scripts().await;
        assert!(guard.unlock().await.unwrap());
    }
}

#[tokio::test]
async fn where_keys_can_be_evicted_only_new_locks_are_refused() {
    let world = World::private_with(&["--maxmemory", "100mb", "--maxmemory-policy", "volatile-lru"]).await;
    let (wary, bold) = (world.kit().await, world.builder().accept_eviction().connect().await.unwrap());
    every_way(async |way| {
        let door = way.door(&wary, "a");
        for error in [door.attempt().await.unwrap_err(), door.wait().await.unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::Refused);
            assert!(["noeviction", "accept_eviction"].iter().all(|cure| error.to_string().contains(cure)));
        }
        let _guard = way.door(&bold, "a").take().await;
        assert_eq!(door.force().await.unwrap().len(), 1);
    })
    .await;
    let hold = bold.locks(NAME).hold(7, SOON).await.unwrap();
    assert!(wary.locks(NAME).extend(7, hold.token()).await.unwrap());
    assert!(wary.locks(NAME).release(7, hold.token()).await.unwrap());
}

#[tokio::test]
async fn a_full_server_still_renews_and_releases() {
    let world = World::private().await;
    let kit = world.kit().await;
    let ways = [Way::Lock, Way::Permit, Way::Read, Way::Write];
    let guards = join_all(ways.map(async |way| way.door(&kit, "a").lease(SHORT).take().await)).await;
    world.run_on_primaries(("CONFIG", "SET", "maxmemory", 1)).await;
    every_way(async |way| {
        assert_eq!(way.door(&kit, "b").attempt().await.unwrap_err().kind(), ErrorKind::Refused);
    })
    .await;
    rig::throughout(SHORT, "they are renewed", async || guards.iter().all(Guard::is_held)).await;
    for guard in guards {
        assert!(guard.unlock().await.unwrap());
    }
}
