//! URLs, logins and TLS. Each test picks its own topology.

mod logins;
#[cfg(feature = "tls")]
mod tls;
mod urls;

use redkit::Redkit;

/// Uses every kind of connection that a client has: plain, confirmed, renewing and subscribed.
async fn exercise(kit: &Redkit) {
    kit.ping().await.unwrap();
    let (values, locks) = (kit.values::<u32>("v"), kit.locks("l").lease(rig::secs(2)));
    for id in 0..10 {
        values.set(id, &id, rig::secs(600)).await.unwrap();
        assert_eq!(values.get(id).await.unwrap(), Some(id));
    }
    let guard = locks.lock(1).await.unwrap();
    let (next, ()) = tokio::join!(locks.lock(1), async {
        tokio::time::sleep(rig::secs(2)).await;
        assert!(guard.unlock().await.unwrap());
    });
    assert!(next.unwrap().unlock().await.unwrap());
}
