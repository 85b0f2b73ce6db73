//! What is stored, and for how long.

use std::collections::BTreeSet;

use redkit::{BoxError, Lookup};
use rig::{World, millis, secs};
use serde_json::{Value, json};

use super::source::{Source, failing, hit, lease_key};

#[tokio::test]
async fn a_miss_is_loaded_once_and_then_served_to_every_client() {
    let (world, source) = (World::shared().await, Source::new());
    let (cache, other) = (world.kit().await.cache("c"), world.kit().await.cache("c"));
    assert_eq!(cache.get(7).await.unwrap(), Lookup::Miss);
    assert_eq!((source.read(&cache, 7).await, source.read(&other, 7).await), (1, 1));
    assert_eq!(source.loads(), [[7]]);

    other.set(7, &5).await.unwrap();
    assert_eq!(cache.get("7").await.unwrap(), hit(5));
    other.invalidate(7).await.unwrap();
    assert_eq!(cache.get(7).await.unwrap(), Lookup::Miss);
    assert_eq!(world.keys().await.iter().filter(|key| key.contains(":cache:")).count(), 0);
}

#[tokio::test]
async fn the_stored_format_is_pinned() {
    let (world, source) = (World::shared().await, Source::paused());
    let cache = world.kit().await.cache::<u32>("c");
    let stored = async |rest: &str| world.query::<String>(("GET", world.key(rest))).await;

    let load = source.spawn_read(&cache, 1);
    source.reaches(1).await;
    let holder: String = world.query(("GET", lease_key(&world, 1))).await;
    assert!(holder.contains(&format!(":{}:", std::process::id())), "{holder}");
    source.resume();
    load.await.unwrap();
    assert_eq!(stored("cache:c:1").await, "1");

    cache.get_or_load(2, async || Ok::<_, BoxError>(None)).await.unwrap();
    assert_eq!(stored("cache:c:2").await, "___EMPTY___");

    let tag = format!("aux:tag:{{{}}}", world.key("cache:c:brand:3"));
    cache.tagged(("brand", 3)).set(3, &9).await.unwrap();
    assert_eq!(
        stored("cache:c:3").await,
        format!("___TAGS___ {{\"brand:3\":\"{}\"}}\n9", stored(&tag).await)
    );
}

#[tokio::test]
async fn absence_null_empty_text_and_the_markers_stay_distinct() {
    let world = World::shared().await;
    let values = [
        None,
        Some(json!(null)),
        Some(json!("")),
        Some(json!("___EMPTY___")),
        Some(json!("___TAGS___ {}\n1")),
    ];
    let plain = world.kit().await.cache::<Value>("c");
    for cache in [plain.clone(), plain.tagged("t"), plain.clone().near(10).stale_for(secs(5))] {
        for (id, value) in values.iter().enumerate() {
            cache.invalidate(id).await.unwrap();
            cache.get_or_load(id, async || Ok::<_, BoxError>(value.clone())).await.unwrap();
            for _ in 0..2 {
                assert_eq!(cache.get_or_load(id, failing).await.unwrap().as_deref(), value.as_ref());
            }
            assert_eq!(cache.get(id).await.unwrap(), value.clone().map_or(Lookup::Absent, hit));
        }
    }
}

#[tokio::test]
async fn lifetimes_have_their_defaults_and_a_bounded_jitter() {
    let world = World::shared().await;
    let cache = world.kit().await.cache::<u32>("c");
    let left = async |id: u32| world.query::<u64>(("TTL", world.key(format!("cache:c:{id}")))).await;
    for (cache, range) in [(cache.clone(), 1790..=1980), (cache.clone().ttl(secs(86_400)), 86_390..=86_700)] {
        let mut lifetimes = BTreeSet::new();
        for id in 0..20 {
            cache.set(id, &1).await.unwrap();
            lifetimes.insert(left(id).await);
        }
        assert!(lifetimes.len() > 10 && lifetimes.iter().all(|left| range.contains(left)), "{lifetimes:?}");
    }
    let absent = async || Ok::<_, BoxError>(None);
    cache.get_or_load(100, absent).await.unwrap();
    assert!((21..=30).contains(&left(100).await));
    cache.ttl(millis(20_000)).stale_for(secs(600)).get_or_load(101, absent).await.unwrap();
    assert!((11..=20).contains(&left(101).await));
}

#[tokio::test]
async fn an_entry_that_no_longer_decodes_is_a_miss_and_is_replaced() {
    let (world, source) = (World::shared().await, Source::new());
    let cache = world.kit().await.cache::<u32>("c");
    for (id, junk) in (0..).zip(["\"old type\"", "", "___TAGS___ ", "___TAGS___ [\n1", "\u{0}"]) {
        world.run(("SET", world.key(format!("cache:c:{id}")), junk, "EX", 60)).await;
        assert_eq!(cache.get(id).await.unwrap(), Lookup::Miss);
        assert_eq!(source.read(&cache, id).await, 1);
        assert_eq!(cache.get(id).await.unwrap(), hit(1));
    }
}

#[tokio::test]
async fn a_value_that_always_exists_replaces_a_cached_absence() {
    let world = World::shared().await;
    let cache = world.kit().await.cache::<u32>("c").near(10);
    cache.get_or_load(1, async || Ok::<_, BoxError>(None)).await.unwrap();
    assert_eq!(cache.get(1).await.unwrap(), Lookup::Absent);
    assert_eq!(*cache.get_or_compute(1, async || Ok::<_, BoxError>(4)).await.unwrap(), 4);
    assert_eq!(*cache.get_or_compute(1, failing).await.unwrap(), 4);
}

#[tokio::test]
async fn awkward_ids_share_no_state_and_hashed_ids_stay_out_of_keys() {
    let world = World::shared().await;
    let cache = world.kit().await.cache::<String>("c");
    for id in ["a", "{a}", "{}", "}a{", "a:b", "*", "\"\n"] {
        let cache = cache.tagged(id);
        assert_eq!(*cache.get_or_compute(id, async || Ok::<_, BoxError>(id.to_owned())).await.unwrap(), id);
        assert_eq!(cache.get(id).await.unwrap(), hit(id.to_owned()));
    }
    cache.hashed_ids().set("secret", &String::new()).await.unwrap();
    assert!(world.keys().await.iter().all(|key| !key.contains("secret")));
}

#[tokio::test]
async fn every_future_can_be_spawned_with_borrowed_ids_and_closures() {
    let (world, source) = (World::shared().await, Source::new());
    let cache = world.kit().await.cache::<u32>("c");
    let calls = tokio::spawn(async move {
        let id = String::from("id");
        let ids = [id.as_str(), "other"];
        cache.get_or_load(&id, || source.load(1)).await?;
        cache.get_or_compute(id.as_str(), || async { Ok::<_, BoxError>(id.len() as u32) }).await?;
        let load = |ids: Vec<_>| async { Ok::<_, BoxError>(ids.into_iter().map(|id| (id, 2)).collect()) };
        cache.get_or_load_many(&ids, load).await?;
        cache.set((&id, 1), &1).await?;
        cache.invalidate(&id).await?;
        cache.invalidate_many(&ids).await?;
        cache.invalidate_tag(&id).await?;
        cache.clear().await?;
        cache.get(&id).await
    });
    assert_eq!(calls.await.unwrap().unwrap(), Lookup::Miss);
}

#[test]
fn a_lookup_keeps_its_value_out_of_debug_output() {
    assert_eq!(format!("{:?}", [hit("secret"), Lookup::Absent, Lookup::Miss]), "[Hit(..), Absent, Miss]");
}
