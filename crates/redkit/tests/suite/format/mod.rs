//! The parts of `docs/stored-format.md` that no pattern's own tests pin.

use std::path::Path;

use rig::{Setup, World, eventually, secs, slot_of};
use serde_json::json;

#[test]
fn every_test_that_the_manual_names_exists() {
    let suite = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite");
    let page = std::fs::read_to_string(suite.join("../../../../docs/stored-format.md")).unwrap();
    let rows =
        page.lines().filter_map(|line| line.strip_suffix("` |")?.rsplit_once('`')?.1.rsplit_once("::"));
    let rows: Vec<_> = rows.collect();
    assert!(rows.len() > 30, "the table of keys was not found");
    for (module, test) in rows {
        let module = suite.join(module.replace("::", "/"));
        let files = [module.with_extension("rs"), module.join("mod.rs")];
        let source = files.iter().find_map(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        assert!(source.contains(&format!("fn {test}()")), "{} has no {test}", module.display());
    }
}

#[tokio::test]
async fn in_a_cluster_shared_keys_end_in_their_slots_least_number() {
    let world = World::with(Setup::cluster()).await;
    let (locks, lock) = (world.kit().await.locks("order"), world.key("lock:order:42"));
    let _guard = locks.lock(42).await.unwrap();
    let _waiter = tokio::spawn({
        let other = world.kit().await.locks("order");
        async move { other.lock(42).await }
    });
    let number = (0..).find(|number: &u32| slot_of(&number.to_string()) == slot_of(&lock)).unwrap();
    let [fence, line] = ["fence", "line"].map(|role| world.key(format!("aux:{role}:{{{number}}}")));
    let expected = [fence, line, lock];
    eventually(secs(10), "the slot's keys are there", async || world.keys().await == expected).await;
}

#[tokio::test]
async fn a_wake_up_is_the_key_on_the_waiters_channel() {
    let world = World::with(Setup::standalone()).await;
    let (lock, channel) = (world.key("lock:order:42"), world.key("wake:0123456789A"));
    let guard = world.kit().await.locks("order").lock(42).await.unwrap();
    let mut listener = rig::redis::Client::open(world.url()).unwrap().get_connection().unwrap();
    let mut listener = listener.as_pubsub();
    listener.subscribe(&channel).unwrap();
    listener.set_read_timeout(Some(secs(10))).unwrap();

    world.run(("HSET", world.key("aux:line"), &lock, format!("{channel},x,9999999999999"))).await;
    world.run(("EXPIRE", world.key("aux:line"), 60)).await;
    assert!(guard.unlock().await.unwrap());
    assert_eq!(listener.get_message().unwrap().get_payload::<String>().unwrap(), lock);
}

#[tokio::test]
async fn a_confirmation_leaves_a_mark_for_a_second() {
    let world = World::with(Setup::standalone().replicated()).await;
    let locks = world.builder().replicas(1).connect().await.unwrap().locks("order");
    let mark = world.key("aux:confirm");
    eventually(secs(20), "the mark is seen", async || {
        locks.try_lock(42).await.is_ok()
            && world.query::<Option<u8>>(("GET", &mark)).await == Some(1)
            && (1..=1000).contains(&world.query::<i64>(("PTTL", &mark)).await)
    })
    .await;
}

#[tokio::test]
async fn a_draft_is_a_filter_that_lives_for_one_lease() {
    let world = World::shared().await;
    world.permanent(":bloom:");
    let _rebuild = world.kit().await.bloom("product", 1000, 0.01).rebuild().await.unwrap();
    let draft = world.key(format!("aux:rebuild:{{{}}}", world.key("bloom:product:15")));
    assert!(world.query::<Vec<u8>>(("GET", &draft)).await.starts_with(b"bloom1 filling "));
    assert!((15_000..=30_000).contains(&world.query::<i64>(("PTTL", &draft)).await));
}

#[tokio::test]
async fn a_report_is_read_as_it_was_first_written() {
    let world = World::shared().await;
    let report = json!({
        "client": "web-1:4711:0123456789A",
        "uptime": { "secs": 61, "nanos": 5 },
        "stats": {
            "calls": [{
                "pattern": "lock", "name": "order", "outcome": "acquired",
                "is_error": false, "count": 3, "latency": { "128": 3 },
            }],
            "hot_keys": [{ "key": "shop:lock:order:42", "calls": 3 }],
            "big_values": [{ "key": "shop:page:1", "bytes": 70_000 }],
        },
    });
    let reports = world.key("aux:reports");
    world.run(("HSET", &reports, "web-1:4711:0123456789A", format!("9999999999999 {report}"))).await;
    world.run(("EXPIRE", &reports, 60)).await;
    assert_eq!(json!(world.kit().await.fleet().await.unwrap()), json!([report]));
}

#[tokio::test]
async fn a_queues_bell_is_one_entry_that_expires() {
    let world = World::shared().await;
    world.permanent(":queue:");
    let queue = world.kit().await.queue::<u8>("mail");
    for seconds in [60, 30] {
        queue.push_after(&1, secs(seconds)).await.unwrap();
    }
    let bell = world.key(format!("aux:bell:{{{}}}", world.key("queue:mail")));
    assert_eq!(world.query::<u64>(("XLEN", &bell)).await, 1);
    assert!((1..=5_000).contains(&world.query::<i64>(("PTTL", &bell)).await));
}

#[tokio::test]
async fn ids_are_written_as_the_manual_shows() {
    let world = World::shared().await;
    let values = world.kit().await.values::<u8>("v");
    values.put(("a", "b"), &1).await.unwrap();
    values.put("a:b", &1).await.unwrap();
    values.put("{Zoë} 5%", &1).await.unwrap();
    values.put(std::net::Ipv6Addr::LOCALHOST, &1).await.unwrap();
    let expected = ["%3A%3A1", "%7BZoë%7D 5%25", "a%3Ab", "a:b"];
    assert_eq!(world.keys().await, expected.map(|id| world.key(format!("v:{id}"))));
}
