//! Serving the old value while one caller loads the new.

use redkit::{Cache, ErrorKind};
use rig::{World, secs, within};

use super::source::{Source, failing, hit};

/// A cache in which id 7 has the value 0, and is in its grace.
async fn with_stale_entry(world: &World) -> Cache<u32> {
    let cache = world.kit().await.cache("c").ttl(secs(100)).stale_for(secs(500));
    cache.set(7, &0).await.unwrap();
    assert!((590..=610).contains(&world.query::<u32>(("TTL", world.key("cache:c:7"))).await));
    world.run(("EXPIRE", world.key("cache:c:7"), 499)).await;
    cache
}

#[tokio::test]
async fn one_caller_loads_and_the_others_get_the_old_value_at_once() {
    let (world, source) = (World::shared().await, Source::paused());
    let cache = with_stale_entry(&world).await.near(10);
    let other = world.kit().await.cache("c").stale_for(secs(500));
    assert_eq!(cache.get(7).await.unwrap(), hit(0));
    let winner = source.spawn_read(&cache, 7);
    source.reaches(1).await;
    for cache in [&cache, &other] {
        assert_eq!(within(secs(2), "no wait", source.read(cache, 7)).await, 0);
        assert_eq!(within(secs(2), "no wait", source.read_many(cache, &[7])).await, [0]);
    }
    source.resume();
    assert_eq!((winner.await.unwrap(), source.read(&other, 7).await, source.loads().len()), (1, 1, 1));
}

#[tokio::test]
async fn a_failed_load_gives_the_old_value_unless_that_was_invalidated() {
    let world = World::shared().await;
    let cache = with_stale_entry(&world).await;
    assert_eq!(cache.get_or_load(7, failing).await.unwrap().as_deref(), Some(&0));
    assert_eq!(cache.get_or_load_many(&[7], |_| failing()).await.unwrap()[0].as_deref(), Some(&0));
    assert_eq!(cache.get_or_load_many(&[7, 8], |_| failing()).await.unwrap_err().kind(), ErrorKind::Load);
    cache.invalidate(7).await.unwrap();
    assert_eq!(cache.get_or_load(7, failing).await.unwrap_err().kind(), ErrorKind::Load);
}
