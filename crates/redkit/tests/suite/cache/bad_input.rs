//! Bad settings, ids, values and keys.

use std::collections::HashMap;
use std::time::Duration;

use redkit::{BoxError, Cache, ErrorKind, Lookup};
use rig::{World, secs, within};

use super::source::{Source, failing, hit};

#[tokio::test]
async fn a_bad_name_setting_tag_or_id_is_invalid_in_every_call_and_names_its_cause() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let (cache, long) = (kit.cache::<u32>("c").near(10), "x".repeat(1025));
    let mut cases = vec![
        (kit.cache("no spaces"), "1", "name"),
        (cache.clone(), "", "empty"),
        (cache.clone(), &long, "1 KiB"),
        (cache.tagged(""), "1", "empty"),
        ((0..33).fold(cache.clone(), |cache, tag| cache.tagged(tag)), "1", "32 tags"),
        (cache.clone().stale_for(Duration::MAX), "1", "grace"),
    ];
    for bad in [Duration::ZERO, Duration::MAX] {
        cases.push((cache.clone().ttl(bad), "1", "ttl"));
        cases.push((cache.clone().absent_ttl(bad), "1", "absent_ttl"));
        cases.push((cache.clone().load_timeout(bad), "1", "load_timeout"));
    }
    for (cache, id, cause) in cases {
        let errors = [
            cache.get(id).await.err(),
            cache.get_or_load(id, failing).await.err(),
            cache.get_or_load_many(&["2", id], |_| failing()).await.err(),
            cache.set(id, &1).await.err(),
            cache.invalidate(id).await.err(),
            cache.invalidate_many(&["2", id]).await.err(),
            cache.invalidate_tag(id).await.err(),
        ];
        for error in errors.map(Option::unwrap) {
            assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
        }
    }
    assert_eq!(world.keys().await, [""; 0]);
}

#[tokio::test]
async fn the_smallest_and_largest_settings_work() {
    let (world, source) = (World::shared().await, Source::new());
    let kit = world.kit().await;
    let century = secs(100 * 365 * 86_400);
    let spans = [Duration::from_nanos(1), Duration::from_micros(999), Duration::from_micros(1500), century];
    for (id, (span, size)) in (0..).zip(spans.into_iter().zip([0, 1, u64::MAX, u64::MAX])) {
        let cache: Cache<u32> = kit.cache(&format!("c{id}")).near(size.max(1)).near_bytes(size);
        let cache = cache.ttl(span).absent_ttl(span).stale_for(span).load_timeout(span).tagged("t");
        assert_eq!((source.read(&cache, id).await, source.read(&cache, id).await), (1, 1));
        cache.set(id, &1).await.unwrap();
        cache.invalidate(id).await.unwrap();
    }
}

#[tokio::test]
async fn a_value_that_cannot_be_stored_is_an_error_and_harms_no_other() {
    let world = World::shared().await;
    let kit = world.builder().max_value_size(100).connect().await.unwrap();
    let cache = kit.cache::<String>("c");
    assert_eq!(cache.set(1, &"x".repeat(200)).await.unwrap_err().kind(), ErrorKind::Invalid);
    let load =
        async |ids: Vec<usize>| Ok::<_, BoxError>(ids.into_iter().map(|id| (id, "x".repeat(id))).collect());
    let error = cache.get_or_load_many(&[200, 1], load).await.unwrap_err();
    assert_eq!((error.kind(), error.key()), (ErrorKind::Invalid, Some(&*world.key("cache:c:200"))));
    assert_eq!(cache.get(1).await.unwrap(), hit("x".to_owned()));
    within(secs(2), "its lease is gone", cache.get_or_load(200, failing)).await.unwrap_err();

    let no_json = async || Ok::<_, BoxError>(HashMap::from([((1, 2), 3)]));
    let error = kit.cache::<HashMap<(u8, u8), u8>>("map").get_or_compute(1, no_json).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Encode);
}

#[tokio::test]
async fn a_key_of_another_type_is_an_error_until_it_is_invalidated() {
    let (world, source) = (World::shared().await, Source::new());
    let (plain, key) = (world.kit().await.cache::<u32>("c"), world.key("cache:c:7"));
    world.run(("RPUSH", &key, "item")).await;
    for cache in [plain.clone(), plain.clone().near(10)] {
        let (get, one, many, neighbour) = tokio::join!(
            cache.get(7),
            cache.get_or_load(7, failing),
            cache.get_or_load_many(&[7], |_| failing()),
            source.read(&cache, 8),
        );
        for error in [get.unwrap_err(), one.unwrap_err(), many.unwrap_err()] {
            assert_eq!((error.kind(), error.key()), (ErrorKind::Refused, Some(&*key)));
        }
        assert_eq!(neighbour, 1);
    }
    let tag = world.key(format!("aux:tag:{{{}}}", world.key("cache:c:t")));
    world.run(("RPUSH", &tag, "item")).await;
    let error = plain.tagged("t").get_or_load(9, failing).await.unwrap_err();
    assert_eq!((error.kind(), error.key()), (ErrorKind::Refused, Some(&*tag)));
    plain.invalidate_tag("t").await.unwrap();
    plain.invalidate(7).await.unwrap();
    assert_eq!(plain.get(7).await.unwrap(), Lookup::Miss);
}
