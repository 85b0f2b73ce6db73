//! Spending, looking and resetting.

use futures_util::future::join_all;
use redkit::Rate;
use rig::{World, millis, secs};

use super::{algorithms, allowed};

#[tokio::test]
async fn a_limit_counts_down_and_then_refuses_with_a_time() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for (name, rate) in algorithms(Rate::per_hour(3)) {
        let limiter = kit.limiter("api", rate);
        for remaining in [2, 1, 0] {
            let decision = limiter.check("alice").await.unwrap();
            assert!(decision.is_allowed() && !decision.is_fallback(), "{name}");
            assert_eq!(
                (decision.remaining(), decision.limit(), decision.retry_after()),
                (remaining, 3, None)
            );
        }
        let refusal = limiter.check("alice").await.unwrap();
        let wait = secs(if name == "bucket" { 1200 } else { 3600 });
        assert!(!refusal.is_allowed(), "{name}");
        assert!((wait - secs(60)..=wait).contains(&refusal.retry_after().unwrap()), "{refusal:?}");
        assert!((secs(3540)..=secs(3600)).contains(&refusal.reset_after()), "{refusal:?}");
        assert_eq!(limiter.check("bob").await.unwrap().remaining(), 2);
    }
}

#[tokio::test]
async fn racing_clients_are_allowed_exactly_the_limit() {
    let world = World::shared().await;
    let kits = [world.kit().await, world.kit().await];
    for (name, rate) in algorithms(Rate::new(100, secs(360_000))) {
        let limiters = kits.each_ref().map(|kit| kit.limiter("api", rate));
        let counts = join_all(limiters.iter().map(|limiter| allowed(limiter, "alice", 300))).await;
        assert_eq!(counts.iter().sum::<usize>(), 100, "{name}");
    }
}

#[tokio::test]
async fn a_caller_who_waits_as_told_is_allowed() {
    let world = World::shared().await;
    let kit = world.kit().await;
    join_all(algorithms(Rate::new(1, millis(80))).map(async |(name, rate)| {
        let limiter = kit.limiter("api", rate);
        for _ in 0..3 {
            while limiter.check("alice").await.unwrap().is_allowed() {}
            let Some(wait) = limiter.check("alice").await.unwrap().retry_after() else { continue };
            tokio::time::sleep(wait).await;
            assert!(limiter.check("alice").await.unwrap().is_allowed(), "{name}");
        }
    }))
    .await;
}

#[tokio::test]
async fn looking_and_a_cost_of_zero_spend_nothing() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for (name, rate) in algorithms(Rate::per_hour(2)) {
        let limiter = kit.limiter(name, rate);
        let fresh = limiter.peek("alice").await.unwrap();
        assert_eq!((fresh.is_allowed(), fresh.remaining(), fresh.reset_after()), (true, 2, secs(0)));
        assert_eq!(limiter.check_n("alice", 0).await.unwrap(), fresh);
        assert!(!world.keys().await.iter().any(|key| key.contains(name)));
        assert_eq!(allowed(&limiter, "alice", 3).await, 2);
        assert!(!limiter.peek("alice").await.unwrap().is_allowed());
        assert!(limiter.check_n("alice", 0).await.unwrap().is_allowed());
    }
}

#[tokio::test]
async fn several_rates_are_spent_all_or_nothing_and_reset_together() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for (name, wide) in algorithms(Rate::new(10, secs(36_000))) {
        let narrow = Rate::per_hour(3).sliding_window();
        let both = kit.limiter(name, wide).and(narrow);
        assert_eq!(allowed(&both, "alice", 8).await, 3);
        let refusal = kit.limiter(name, narrow).and(wide).check("alice").await.unwrap();
        assert_eq!((refusal.is_allowed(), refusal.remaining(), refusal.limit()), (false, 0, 3));
        assert_eq!(kit.limiter(name, wide).peek("alice").await.unwrap().remaining(), 7, "{name}");

        both.reset("alice").await.unwrap();
        assert_eq!(kit.limiter(name, wide).peek("alice").await.unwrap().remaining(), 10);
        assert_eq!(allowed(&both, "alice", 8).await, 3);
    }
}

#[tokio::test]
async fn what_was_spent_stays_spent_when_the_limit_changes() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for algorithm in 0..3 {
        let limiter = |limit| kit.limiter("api", algorithms(Rate::new(limit, secs(36_000)))[algorithm].1);
        assert_eq!(allowed(&limiter(5), "alice", 9).await, 5);
        assert_eq!(allowed(&limiter(8), "alice", 9).await, 3);
        let lowered = limiter(2).check("alice").await.unwrap();
        assert_eq!(lowered.remaining(), 0);
        assert!(lowered.retry_after().unwrap() <= secs(36_000), "{lowered:?}");
        assert_eq!(allowed(&limiter(8), "alice", 9).await, 0);
    }
}

#[tokio::test]
async fn calls_with_borrowed_ids_can_be_spawned() {
    let world = World::shared().await;
    let limiter = world.kit().await.limiter("api", Rate::per_hour(9));
    let task = tokio::spawn(async move {
        let name = String::from("alice");
        let id = (name.as_str(), 7);
        limiter.reset(&id).await?;
        let _spent = (limiter.check(id).await?, limiter.check_n(&id, 2).await?, limiter.wait(id).await?);
        limiter.peek(id).await
    });
    assert_eq!(task.await.unwrap().unwrap().remaining(), 5);
}
