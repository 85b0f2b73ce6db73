//! Statistics, metrics, log events and reports.

use metrics_util::debugging::{DebugValue, DebuggingRecorder};
use redkit::Rate;
use rig::{Logs, World, eventually, millis, secs};

#[tokio::test]
async fn stats_count_each_name_and_outcome_across_handles() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for _ in 0..3 {
        kit.dedup("event", secs(60)).is_first(1).await.unwrap();
        kit.idempotency::<u8>("payment").run(1, || async { Ok::<_, redkit::Error>(1) }).await.unwrap();
        kit.cache::<u8>("product")
            .get_or_load(1, || async { Ok::<_, redkit::Error>(Some(1)) })
            .await
            .unwrap();
        let _ = kit.limiter("login", Rate::per_hour(1)).check(1).await.unwrap();
    }
    let guard = kit.locks("order").lock(1).await.unwrap();
    world.run(("DEL", world.key("lock:order:1"))).await;
    assert!(!guard.unlock().await.unwrap());
    kit.locks("order").lock("").await.unwrap_err();

    let stats = kit.stats();
    let rows = [
        ("dedup", "event", "first", "repeated"),
        ("idempotency", "payment", "first", "repeated"),
        ("cache", "product", "miss", "hit"),
        ("limit", "login", "allowed", "denied"),
    ];
    for (pattern, name, once, twice) in rows {
        assert_eq!(
            (stats.count(pattern, name, once), stats.count(pattern, name, twice)),
            (1, 2),
            "{stats:?}"
        );
    }
    let locks = stats.calls.iter().filter(|row| row.pattern == "lock");
    let locks: Vec<_> = locks.map(|row| (&*row.outcome, row.count, row.is_error)).collect();
    assert_eq!(locks, [("acquired", 1, false), ("lost", 1, false), ("invalid", 1, true)]);
}

#[tokio::test]
async fn a_slow_call_shows_in_the_latency_and_the_log() {
    let (world, logs) = (World::shared().await, Logs::capture());
    let (kit, proxy) = world.proxied().await;
    let _late = proxy.delay_replies("user:7", millis(150));
    assert_eq!(kit.values::<u8>("user").get(7).await.unwrap(), None);
    assert!(kit.stats().calls[0].latency.quantile(0.5).unwrap() > millis(150));
    assert!(
        logs.text().lines().any(|line| line.contains("a slow call") && line.contains("user:7")),
        "{}",
        logs.text()
    );
}

#[tokio::test]
async fn a_big_value_is_listed_and_logged_but_not_quoted() {
    let (world, logs) = (World::shared().await, Logs::capture());
    let kit = world.kit().await;
    for (id, size) in [(1, 10), (2, 100_000), (3, 1 << 20)] {
        kit.values::<String>("page").set(id, &"z".repeat(size), secs(60)).await.unwrap();
    }
    let listed: Vec<_> = kit.stats().big_values.into_iter().map(|value| (value.key, value.bytes)).collect();
    assert_eq!(listed, [(world.key("page:3"), (1 << 20) + 2), (world.key("page:2"), 100_002)]);
    let text = logs.text();
    let warnings: Vec<_> = text.lines().filter(|line| line.contains("a big value")).collect();
    assert!(warnings.len() == 1 && warnings[0].contains("page:3") && !text.contains("zzz"), "{text}");
}

#[tokio::test]
async fn a_hot_key_stands_out_among_many_cold_ones() {
    let world = World::shared().await;
    let kit = world.patient_kit().await;
    let values = kit.values::<u8>("user");
    for page in 0..100 {
        let ids = (page * 100..page * 100 + 100).map(|id| if id % 10 == 0 { 0 } else { id });
        futures_util::future::try_join_all(ids.map(|id| values.get(id))).await.unwrap();
    }
    let hot_keys = kit.stats().hot_keys;
    assert!(hot_keys[0].key == world.key("user:0") && hot_keys.len() <= 16, "{hot_keys:?}");
}

#[tokio::test]
async fn metrics_are_labelled_by_name_and_never_by_id() {
    let (world, recorder) = (World::shared().await, DebuggingRecorder::new());
    let _installed = metrics::set_default_local_recorder(&recorder);
    let kit = world.kit().await;
    for id in ["ann", "bob"] {
        assert!(kit.dedup("event", secs(60)).is_first(id).await.unwrap());
    }
    let metrics = recorder.snapshotter().snapshot().into_vec();
    assert_eq!(metrics.len(), 2);
    for (key, _, _, value) in metrics {
        let labels: Vec<_> = key.key().labels().map(|label| (label.key(), label.value())).collect();
        assert_eq!(labels, [("pattern", "dedup"), ("name", "event"), ("outcome", "first")]);
        match (key.key().name(), value) {
            ("redkit_calls_total", DebugValue::Counter(2)) => {}
            ("redkit_call_duration_seconds", DebugValue::Histogram(times)) if times.len() == 2 => {}
            other => panic!("{other:?}"),
        }
    }
}

#[tokio::test]
async fn the_fleet_is_the_live_clients_that_opted_in() {
    let world = World::shared().await;
    let (silent, stays) = (world.kit().await, world.builder().report().connect().await.unwrap());
    let leaves = world.builder().report().connect().await.unwrap();
    assert!(stays.dedup("event", secs(60)).is_first(1).await.unwrap());
    eventually(secs(10), "both report", async || silent.fleet().await.unwrap().len() == 2).await;

    let stored: Vec<String> = world.query(("HVALS", world.key("aux:reports"))).await;
    let (deadline, json) = stored[0].split_once(' ').unwrap();
    assert!(deadline.parse::<u64>().is_ok() && json.starts_with(r#"{"client":""#), "{json}");

    drop(leaves);
    eventually(secs(15), "one is left", async || silent.fleet().await.unwrap().len() == 1).await;
    assert_eq!(silent.fleet().await.unwrap()[0].stats.count("dedup", "event", "first"), 1);
}
