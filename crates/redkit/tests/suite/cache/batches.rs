//! Pages of ids.

use std::collections::HashMap;

use futures_util::future::join_all;
use redkit::{BoxError, ErrorKind, Lookup};
use rig::{World, secs, within};

use super::source::{Source, failing, hit};

#[tokio::test]
async fn the_loader_gets_each_miss_once_and_the_page_keeps_its_order() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for cache in [kit.cache::<u32>("plain"), kit.cache("near").near(10), kit.cache("tagged").tagged("t")] {
        cache.set(2, &20).await.unwrap();
        let load = async |ids: Vec<u32>| {
            assert_eq!(ids, [3, 1, 4]);
            Ok::<_, BoxError>(HashMap::from([(1, 10), (3, 30), (9, 90)]))
        };
        let ids = [3, 2, 1, 4, 3];
        let first = cache.get_or_load_many(&ids, load).await.unwrap();
        let values: Vec<_> = first.iter().map(|value| value.as_deref().copied()).collect();
        assert_eq!(values, [Some(30), Some(20), Some(10), None, Some(30)]);
        for _ in 0..2 {
            assert_eq!(cache.get_or_load_many(&ids, |_| failing()).await.unwrap(), first);
        }
        assert_eq!(cache.get(9).await.unwrap(), Lookup::Miss);
        assert!(cache.get_or_load_many(&ids[..0], |_| failing()).await.unwrap().is_empty());
    }
}

#[tokio::test]
async fn overlapping_pages_neither_deadlock_nor_load_an_id_twice() {
    let (world, source) = (World::shared().await, Source::paused());
    let caches = join_all((0..3).map(async |_| world.kit().await.cache("c"))).await;
    let pages: Vec<_> = (0..9)
        .map(|page| {
            let mut ids: Vec<u32> = (page * 10..page * 10 + 40).collect();
            fastrand::Rng::with_seed(page.into()).shuffle(&mut ids);
            source.spawn_read_many(&caches[page as usize % 3], ids)
        })
        .collect();
    source.reaches(3).await;
    source.resume();
    for page in within(secs(5), "every page is served", join_all(pages)).await {
        assert_eq!(page.unwrap(), [1; 40]);
    }
    let mut loaded = source.loads().concat();
    loaded.sort_unstable();
    assert_eq!(loaded, Vec::from_iter(0..120));
}

#[tokio::test]
async fn a_page_stores_its_own_ids_before_it_waits_and_takes_over_an_abandoned_one() {
    let (world, stuck, source) = (World::shared().await, Source::paused(), Source::new());
    let (cache, other) = (world.kit().await.cache("c"), world.kit().await.cache("c"));
    let leader = stuck.spawn_read(&other, 1);
    stuck.reaches(1).await;
    let page = source.spawn_read_many(&cache, vec![1, 2]);
    rig::eventually(secs(5), "its own id is stored", async || other.get(2).await.unwrap() == hit(1)).await;
    leader.abort();
    assert_eq!(page.await.unwrap(), [1, 1]);
    assert_eq!(source.loads(), [[2], [1]]);
}

#[tokio::test]
async fn a_page_whose_loader_fails_frees_all_its_ids() {
    let (world, source) = (World::shared().await, Source::new());
    let cache = world.kit().await.cache::<u32>("c");
    assert_eq!(cache.get_or_load_many(&[1, 2], |_| failing()).await.unwrap_err().kind(), ErrorKind::Load);
    assert_eq!(within(secs(2), "they are loaded", source.read_many(&cache, &[1, 2])).await, [1, 1]);
}

#[tokio::test]
async fn thousands_of_ids_take_one_load_and_are_all_invalidated() {
    let (world, source) = (World::shared().await, Source::new());
    let cache = world.patient_kit().await.cache("c");
    let ids: Vec<u32> = (0..2500).collect();
    assert_eq!(source.read_many(&cache, &ids).await, [1; 2500]);
    assert_eq!(source.read_many(&cache, &ids).await, [1; 2500]);
    assert_eq!(source.loads().len(), 1);
    cache.invalidate_many(&ids).await.unwrap();
    assert!(world.keys().await.iter().all(|key| !key.contains(":cache:")));
}
