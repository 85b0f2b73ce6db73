//! Locks that belong to a token.

use redkit::ErrorKind;
use rig::millis;

use super::*;

#[tokio::test]
async fn another_client_extends_and_releases_a_hold_by_its_token() {
    let world = World::shared().await;
    let (kit, other) = (world.kit().await, world.kit().await.locks(NAME));
    let token = kit.locks(NAME).hold(7, SOON).await.unwrap().token().to_owned();
    kit.close().await;
    let key = world.key("lock:job:7");
    assert_eq!(world.query::<String>(("GET", &key)).await, token);
    assert_eq!(other.try_hold(7).await.unwrap(), None);
    assert_eq!(other.hold(7, millis(20)).await.unwrap_err().kind(), ErrorKind::Busy);

    let task = tokio::spawn(async move {
        assert!(other.clone().lease(secs(300)).extend(7, &token).await.unwrap());
        assert!(other.extend(7, &token).await.unwrap());
        let left = other.holder(7).await.unwrap().unwrap().time_left.unwrap();
        assert!(left > secs(290), "the shorter lease cut it to {left:?}");
        assert!(other.release(7, &token).await.unwrap());
        assert!(!other.release(7, &token).await.unwrap());
        assert!(!other.extend(7, &token).await.unwrap());
    });
    task.await.unwrap();
    assert!(!world.query::<bool>(("EXISTS", &key)).await);
}

#[tokio::test]
async fn a_hold_is_not_renewed_and_its_token_is_void_afterwards() {
    let world = World::shared().await;
    let locks = world.kit().await.locks(NAME);
    let hold = locks.clone().lease(BRIEF).try_hold(7).await.unwrap().unwrap();
    let next = locks.hold(7, BRIEF + SOON).await.unwrap();
    assert!(next.fence() > hold.fence());
    assert!(!locks.extend(7, hold.token()).await.unwrap());
    assert!(!locks.release(7, hold.token()).await.unwrap());
    assert!(locks.release(7, next.token()).await.unwrap());
}

#[tokio::test]
async fn a_token_matches_only_byte_for_byte() {
    let world = World::shared().await;
    let locks = world.kit().await.locks(NAME);
    let token = "their \"token\" é";
    world.run(("SET", world.key("lock:job:7"), token, "NX", "PX", 30_000)).await;
    assert!(locks.try_lock(7).await.unwrap().is_none());
    for near_miss in [format!("{token:?}"), format!("{token}\n"), token.to_uppercase(), "*".into()] {
        assert!(!locks.extend(7, &near_miss).await.unwrap());
        assert!(!locks.release(7, &near_miss).await.unwrap());
    }
    for unusable in [String::new(), "x".repeat(1025)] {
        assert_eq!(locks.extend(7, &unusable).await.unwrap_err().kind(), ErrorKind::Invalid);
        assert_eq!(locks.release(7, &unusable).await.unwrap_err().kind(), ErrorKind::Invalid);
    }
    assert!(locks.release(7, token).await.unwrap());
}

#[tokio::test]
async fn another_programs_lock_without_an_expiry_can_be_seen_and_forced() {
    let world = World::shared().await;
    let locks = world.kit().await.locks(NAME);
    world.run(("SET", world.key("lock:job:7"), &b"\xff\x00"[..])).await;
    assert_eq!(locks.holder(7).await.unwrap().unwrap().time_left, None);
    assert!(locks.force_unlock(7).await.unwrap().is_some());
    assert_eq!(locks.holder(7).await.unwrap(), None);
}

#[tokio::test]
async fn a_release_by_token_whose_reply_is_lost_is_never_reported_as_a_loss() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let locks = kit.locks(NAME).lease(LONG);

    let hold = locks.hold(7, SOON).await.unwrap();
    let _lost = proxy.drop_reply(hold.token());
    assert_eq!(locks.release(7, hold.token()).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);

    let hold = locks.try_hold(7).await.unwrap().expect("the first try freed it");
    let unsent = proxy.drop_request(hold.token());
    assert!(locks.release(7, hold.token()).await.unwrap());
    assert_eq!(unsent.hits(), 1);
}

#[tokio::test]
async fn dropping_a_call_for_a_hold_or_its_release_leaves_the_lock_free() {
    let world = World::shared().await;
    let locks = world.kit().await.locks(NAME).lease(LONG);
    for point in rig::drop_points() {
        let hold = point.run(locks.hold(7, SOON)).await;
        if let Some(hold) = hold {
            assert!(locks.release(7, hold.unwrap().token()).await.unwrap());
        }
        drop(within(SOON, "the lock is free", locks.lock(7)).await.unwrap());
    }
    for point in rig::drop_points() {
        let hold = locks.hold(7, SOON).await.unwrap();
        point.run(locks.release(7, hold.token())).await;
        until_gone(&world, &world.key("lock:job:7")).await;
    }
}
