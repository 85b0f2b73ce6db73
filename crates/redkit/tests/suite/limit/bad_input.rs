//! Bad rates, costs and ids, and keys that are not ours.

use std::time::Duration;

use redkit::{ErrorKind, Rate};
use rig::{World, secs};

use super::{algorithms, hourly_key};

#[tokio::test]
async fn a_cost_that_can_never_fit_is_invalid_and_spends_nothing() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for (_, rate) in algorithms(Rate::per_hour(5)) {
        let limiter = kit.limiter("api", rate);
        assert_eq!(limiter.check_n("alice", 6).await.unwrap_err().kind(), ErrorKind::Invalid);
        assert_eq!(limiter.wait_n("alice", u64::MAX).await.unwrap_err().kind(), ErrorKind::Invalid);
        assert!(limiter.check_n("alice", 5).await.unwrap().is_allowed());
    }
}

#[tokio::test]
async fn a_bad_rate_name_or_id_is_invalid_and_names_the_cause() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let (good, api) = (Rate::per_second(5), |rate| kit.limiter("api", rate));
    for (limiter, id, cause) in [
        (api(Rate::per_second(0)), "a", "limit is zero"),
        (api(Rate::per_second(u64::MAX)), "a", "above 2^53"),
        (api(Rate::new(1, secs(0))), "a", "period is zero"),
        (api(Rate::new(1, Duration::MAX)), "a", "100 years"),
        (api(good.burst(0)), "a", "burst is zero"),
        (api(Rate::per_hour(1).burst(1 << 40)), "a", "100 years to refill"),
        (api(good.burst(9).sliding_window()), "a", "only a token bucket"),
        (api(good).and(Rate::per_second(6)), "a", "same algorithm and period"),
        ((2..10).fold(api(good), |all, n| all.and(Rate::new(1, secs(n)))), "a", "more than 8"),
        (kit.limiter("no spaces", good), "a", "name"),
        (api(good), "", "id is empty"),
        (api(good), &"x".repeat(2000), "1 KiB"),
    ] {
        for error in [limiter.check(id).await.unwrap_err(), limiter.reset(id).await.unwrap_err()] {
            assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
        }
    }
    assert!(world.keys().await.is_empty());
}

#[tokio::test]
async fn the_shortest_and_the_longest_periods_work() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let periods =
        [1, 999_000, 1_500_000].map(Duration::from_nanos).into_iter().chain([secs(36_525 * 86_400)]);
    for (id, period) in periods.enumerate() {
        for (_, rate) in algorithms(Rate::new(1, period)) {
            let reset_after = kit.limiter("api", rate).check(id).await.unwrap().reset_after();
            assert_eq!(reset_after.as_millis(), period.as_nanos().div_ceil(1_000_000));
        }
    }
}

#[tokio::test]
async fn awkward_ids_share_no_allowance_and_cross_no_slot() {
    let world = World::shared().await;
    let [(_, bucket), (_, fixed), (_, sliding)] = algorithms(Rate::per_hour(1));
    let limiter = world.kit().await.limiter("api", bucket).and(fixed).and(sliding);
    for id in ["a", "{a}", "{}", "}a{", "a:b", "*"] {
        assert!(limiter.check(id).await.unwrap().is_allowed(), "{id}");
    }
    assert!(limiter.check(("a", "b")).await.unwrap().is_allowed());
    let slots: std::collections::HashSet<_> =
        world.keys().await.iter().map(|key| rig::slot_of(key)).collect();
    assert_eq!((world.keys().await.len(), slots.len()), (21, 7));
}

#[tokio::test]
async fn a_key_of_another_type_is_named_and_kept_and_harms_no_other_call() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for (name, rate) in algorithms(Rate::per_hour(50)) {
        let key = hourly_key(&world, name, "spoilt");
        world.run(("SADD", &key, "stray")).await;
        for limiter in [kit.limiter("api", rate), kit.limiter("api", Rate::per_minute(50)).and(rate)] {
            let (before, spoilt, after) =
                tokio::join!(limiter.check(1), limiter.check("spoilt"), limiter.check(2));
            let error = spoilt.unwrap_err();
            assert!(error.kind() == ErrorKind::Refused && error.to_string().contains(&key), "{error}");
            assert!(before.unwrap().is_allowed() && after.unwrap().is_allowed());
        }
        assert_eq!(world.query::<u32>(("SREM", &key, "stray")).await, 1);
    }
}

#[tokio::test]
async fn a_planted_counter_is_an_error_that_ends_within_one_period() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for (name, rate) in algorithms(Rate::per_hour(5)) {
        let key = hourly_key(&world, name, "alice");
        for limiter in [kit.limiter("api", rate), kit.limiter("api", Rate::per_minute(5)).and(rate)] {
            world.run((if name == "sliding" { "RPUSH" } else { "SET" }, &key, "100")).await;
            let error = limiter.check("alice").await.unwrap_err();
            assert_eq!((error.kind(), error.key()), (ErrorKind::Decode, Some(&*key)));
            assert!((1..=3_600_000).contains(&world.query::<i64>(("PTTL", &key)).await));
        }
    }
}
