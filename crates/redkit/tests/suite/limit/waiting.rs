//! Waiting for a turn.

use std::sync::Mutex;
use std::time::Instant;

use futures_util::future::join_all;
use redkit::{ErrorKind, Rate};
use rig::{World, drop_points, millis, secs, within};

use super::{algorithms, allowed};

#[tokio::test]
async fn waiters_pass_in_order_at_the_rate_and_only_the_first_asks() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    join_all(algorithms(Rate::new(1, millis(25))).map(async |(name, rate)| {
        let (limiter, sent) = (kit.limiter(name, rate), proxy.record(name));
        let (passed, started) = (Mutex::new(Vec::new()), Instant::now());
        join_all((0..20).map(async |waiter| {
            assert!(limiter.wait("alice").await.unwrap().is_allowed());
            passed.lock().unwrap().push(waiter);
        }))
        .await;
        assert_eq!(passed.into_inner().unwrap(), Vec::from_iter(0..20), "{name}");
        assert!(started.elapsed() >= millis(19 * 25), "{name}");
        let checks: usize = sent.requests().iter().map(|request| request.args.len() - 3).sum();
        assert!(checks <= 20 * 4, "{name}: {checks}");
    }))
    .await;
}

#[tokio::test]
async fn a_waiter_dropped_at_any_await_holds_nobody_up() {
    let world = World::shared().await;
    let limiter = world.kit().await.limiter("api", Rate::per_hour(1));
    assert_eq!(allowed(&limiter, "alice", 1).await, 1);
    for point in drop_points().take(4) {
        assert!(point.run(limiter.wait("alice")).await.is_none());
    }
    let reset = async {
        tokio::time::sleep(millis(50)).await;
        limiter.reset("alice").await.unwrap();
    };
    let (turn, ()) =
        within(secs(5), "a waiter notices the reset", async { tokio::join!(limiter.wait("alice"), reset) })
            .await;
    assert!(turn.unwrap().is_allowed());
}

#[tokio::test]
async fn an_outage_ends_the_wait_of_a_whole_line_at_once() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let limiter = kit.limiter("api", Rate::per_hour(1));
    assert_eq!(allowed(&limiter, "alice", 2).await, 1);
    let waits = join_all((0..50).map(|_| limiter.wait("alice")));
    let cut = async {
        tokio::time::sleep(millis(200)).await;
        proxy.cut();
    };
    let (waits, ()) = within(secs(8), "all hear of it", async { tokio::join!(waits, cut) }).await;
    for wait in waits {
        assert!(matches!(wait.unwrap_err().kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown));
    }
}
