//! A Bloom filter in front of the loader.

use redkit::ErrorKind;
use rig::{World, secs, within};

use super::source::{Source, failing};

#[tokio::test]
async fn unknown_ids_reach_neither_the_loader_nor_redis_memory_until_they_are_inserted() {
    let (world, source) = (World::shared().await, Source::new());
    world.permanent("bloom:");
    let kit = world.kit().await;
    let known = kit.bloom("known", 1000, 0.0001);
    let cache = kit.cache("c").guarded_by(known.clone());
    assert_eq!(source.read(&cache, 1).await, 1, "a filter that is not ready rules nothing out");
    known.insert_many(&[1, 2]).await.unwrap();
    known.mark_ready().await.unwrap();

    assert_eq!(cache.get_or_load(404, failing).await.unwrap(), None);
    let page = cache.get_or_load_many(&[404, 2, 1, 405], |ids| source.load_many(ids)).await.unwrap();
    assert_eq!(page.iter().map(Option::is_some).collect::<Vec<_>>(), [false, true, true, false]);
    assert_eq!(source.loads(), [[1], [2]]);
    assert!(world.keys().await.iter().all(|key| !key.contains(":c:40")));

    known.insert(404).await.unwrap();
    assert_eq!(source.read(&cache, 404).await, 1);
    assert_eq!(*cache.get_or_compute(405, async || Ok::<_, &str>(5)).await.unwrap(), 5);
}

#[tokio::test]
async fn a_filter_out_of_reach_holds_no_load_up_and_a_bad_one_is_invalid() {
    let (world, source) = (World::shared().await, Source::new());
    let kit = world.kit().await;
    let (away, proxy) = world.proxied_with(|client| client.timeout(secs(60))).await;
    proxy.cut();
    let cache = kit.cache("c").guarded_by(away.bloom("known", 1000, 0.01));
    assert_eq!(within(secs(10), "it is loaded", source.read(&cache, 1)).await, 1);

    let cache = cache.guarded_by(kit.bloom("known", 1000, 2.0));
    assert_eq!(cache.get_or_load(2, failing).await.unwrap_err().kind(), ErrorKind::Invalid);
}
