//! Invalidation by tag.

use redkit::Lookup;
use rig::{World, eventually, secs};

use super::source::{Source, hit, warm};

#[tokio::test]
async fn a_tag_takes_its_entries_from_every_handle_and_leaves_the_others() {
    let (world, source) = (World::shared().await, Source::new());
    let (cache, other) = (world.kit().await.cache("c"), world.kit().await.cache("c"));
    source.read_many(&cache.tagged("a"), &[1, 2]).await;
    source.read(&cache.tagged("b").tagged("a"), 3).await;
    cache.tagged("b").set(4, &1).await.unwrap();
    source.read(&cache, 5).await;
    source.write(2);
    assert_eq!(source.read_many(&other, &[1, 2, 3, 4, 5]).await, [1; 5]);
    other.invalidate_tag("a").await.unwrap();
    assert_eq!(cache.get(1).await.unwrap(), Lookup::Miss);
    assert_eq!(source.read(&cache.tagged("a"), 1).await, 2);
    assert_eq!(source.read_many(&other, &[1, 2, 3, 4, 5]).await, [2, 2, 2, 1, 1]);
}

#[tokio::test]
async fn a_load_from_before_a_tag_was_invalidated_reaches_no_later_caller() {
    let (world, source) = (World::shared().await, Source::paused());
    let (kit, proxy) = world.proxied().await;
    let cache = kit.cache("c");
    for (id, later) in [(1, cache.tagged("t")), (2, cache.clone())] {
        let source = if id == 1 { source.clone() } else { Source::paused() };
        let leader = source.spawn_read(&cache.tagged("t"), id);
        source.reaches(1).await;
        source.write(2);
        cache.invalidate_tag("t").await.unwrap();
        let claim = proxy.record(":aux:load:");
        let later = source.spawn_read(&later, id);
        claim.hit().await;
        source.resume();
        assert_eq!((leader.await.unwrap(), later.await.unwrap()), (1, 2));
    }
}

#[tokio::test]
async fn an_entry_is_a_miss_if_its_tag_was_evicted_or_it_lacks_the_handles_tag() {
    let world = World::shared().await;
    let cache = world.kit().await.cache::<u32>("c");
    cache.set(1, &1).await.unwrap();
    assert_eq!(cache.tagged("t").get(1).await.unwrap(), Lookup::Miss);

    let tag = world.key(format!("aux:tag:{{{}}}", world.key("cache:c:t")));
    cache.tagged("t").set(1, &1).await.unwrap();
    world.run(("DEL", &tag)).await;
    cache.clone().ttl(secs(86_400)).tagged("t").set(2, &1).await.unwrap();
    assert_eq!((cache.get(1).await.unwrap(), cache.get(2).await.unwrap()), (Lookup::Miss, hit(1)));
}

#[tokio::test]
async fn a_tag_outlives_its_longest_entry() {
    let world = World::shared().await;
    let cache = world.kit().await.cache::<u32>("c").tagged("t");
    for (id, ttl) in [(1, 60), (2, 86_400), (3, 60)] {
        cache.clone().ttl(secs(ttl)).set(id, &1).await.unwrap();
    }
    let tag = world.key(format!("aux:tag:{{{}}}", world.key("cache:c:t")));
    assert!(world.query::<u32>(("TTL", tag)).await > 86_700);
}

#[tokio::test]
async fn near_copies_follow_their_tags() {
    let world = World::shared().await;
    let (cache, other) = (world.kit().await.cache("c").near(10), world.kit().await.cache("c").near(10));
    cache.tagged("t").set(1, &1).await.unwrap();
    warm(&cache, 1).await;
    warm(&other, 1).await;
    cache.invalidate_tag("t").await.unwrap();
    assert_eq!(cache.get(1).await.unwrap(), Lookup::Miss);
    eventually(secs(1), "the other follows", async || other.get(1).await.unwrap() == Lookup::Miss).await;
}

#[tokio::test]
async fn a_read_that_begins_while_a_tag_is_owed_misses_though_the_debt_is_settled_before_its_reply() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let cache = kit.cache::<u32>("c").tagged("brand");
    cache.set(7, &1).await.unwrap();
    let removal = proxy.hold_requests(rig::Match::command("UNLINK"));
    tokio::select! {
        _ = cache.invalidate_tag("brand") => panic!("it is held"),
        () = removal.hit() => {}
    }
    let replies = proxy.hold_replies(rig::Match::text(":cache:c:7"));
    let settle = async {
        tokio::time::sleep(rig::millis(100)).await;
        removal.release();
        tokio::time::sleep(rig::millis(200)).await;
        replies.release();
    };
    assert_eq!(tokio::join!(cache.get(7), settle).0.unwrap(), Lookup::Miss);
}
