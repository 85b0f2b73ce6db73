//! Copies in the process.

use std::sync::Arc;

use redkit::{Cache, Lookup};
use rig::{Match, Setup, World, eventually, millis, secs, throughout};

use super::source::{Source, hit, near_copy, warm};

/// Enough ids to have one on each shard.
const IDS: std::ops::Range<u32> = 0..12;

async fn overwrite(world: &World, id: u32, value: u32) {
    world.run(("SET", world.key(format!("cache:c:{id}")), value, "EX", 600)).await;
}

async fn sees(cache: &Cache<u32>, id: u32, expected: Lookup<u32>) {
    eventually(secs(1), "the write is seen", async || {
        cache.get(id).await.is_ok_and(|found| found == expected)
    })
    .await;
}

#[tokio::test]
async fn a_near_hit_asks_redis_nothing_even_through_a_new_handle() {
    let (world, source) = (World::shared().await, Source::new());
    let (kit, proxy) = world.proxied().await;
    overwrite(&world, 7, 1).await;
    // Copies are out of use whenever a busy machine makes a ping late.
    eventually(secs(10), "two hits in a row ask nothing", async || {
        warm(&kit.cache("c").near(10), 7).await;
        let reads = proxy.record("cache:c:7");
        assert_eq!(source.read(&kit.cache("c").near(10), 7).await, 1);
        assert_eq!(source.read_many(&kit.cache("c").near(10), &[7]).await, [1]);
        reads.hits() == 0
    })
    .await;
    let reads = proxy.record("cache:c:7");
    assert_eq!(source.read(&kit.cache("c"), 7).await, 1);
    assert_eq!(reads.hits(), 1);
}

#[tokio::test]
async fn any_clients_write_is_seen_on_every_shard_and_across_reconnects() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let cache = kit.cache::<u32>("c").near(1000);
    let _another_name = kit.cache::<u32>("c2").near(10).get(1).await;
    for value in 1..=4 {
        if value == 3 {
            proxy.cut();
        }
        for id in IDS {
            overwrite(&world, id, value).await;
        }
        proxy.restore();
        for id in IDS {
            sees(&cache, id, hit(value)).await;
            warm(&cache, id).await;
            assert_eq!(cache.get(id).await.unwrap(), hit(value));
        }
    }
}

#[tokio::test]
async fn an_invalidation_that_overtakes_a_reply_wins() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let cache = kit.cache::<u32>("c").near(10);
    // One server tells of changes in order, so once a later one has been heard, that of 7 has too.
    let slot = |id: &u32| rig::slot_of(&world.key(format!("cache:c:{id}")));
    let witness = (8..).find(|id| slot(id) == slot(&7)).unwrap();
    overwrite(&world, 7, 1).await;
    overwrite(&world, witness, 1).await;
    let copy = warm(&cache, witness).await;
    let reply = proxy.hold_replies("cache:c:7");
    let read = tokio::spawn({
        let cache = cache.clone();
        async move { cache.get(7).await.unwrap() }
    });
    reply.hit().await;
    overwrite(&world, 7, 2).await;
    overwrite(&world, witness, 2).await;
    eventually(secs(10), "both changes are heard", async || Arc::strong_count(&copy) == 1).await;
    reply.release();
    assert_eq!(read.await.unwrap(), hit(1));
    assert_eq!(cache.get(7).await.unwrap(), hit(2));
}

#[tokio::test]
async fn a_client_reads_its_own_writes_though_invalidations_are_late() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let (cache, writer) = (kit.cache::<u32>("c").near(10), kit.cache::<u64>("c"));
    let _late = proxy.delay_pushes(millis(100));
    for value in 0..20 {
        writer.set(7, &value.into()).await.unwrap();
        assert_eq!(cache.get(7).await.unwrap(), hit(value));
        warm(&cache, 7).await;
        if value % 2 == 0 {
            writer.invalidate(7).await.unwrap();
            assert_eq!(cache.get_or_load(7, async || Ok::<_, &str>(None)).await.unwrap(), None);
            assert_eq!(cache.get(7).await.unwrap(), Lookup::Absent);
        }
    }
}

#[tokio::test]
async fn copies_go_out_of_use_within_a_second_of_being_cut_off() {
    let (world, source) = (World::shared().await, Source::new());
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(3))).await;
    let cache = kit.cache("c").near(10);
    overwrite(&world, 7, 0).await;
    warm(&cache, 7).await;
    proxy.swallow();
    tokio::time::sleep(secs(1)).await;
    assert_eq!(source.read(&cache, 7).await, 1);
}

#[tokio::test]
async fn a_copy_ends_with_its_entry_though_redis_does_not_tell() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let (cache, _silence) = (kit.cache::<u32>("c").near(10).ttl(millis(1500)), proxy.drop_pushes());
    eventually(secs(10), "a copy is made while the entry lives", async || {
        cache.set(7, &1).await.unwrap();
        near_copy(&cache, 7).await.is_some()
    })
    .await;
    tokio::time::sleep(millis(1700)).await;
    assert_eq!(cache.get(7).await.unwrap(), Lookup::Miss);
}

#[tokio::test]
async fn copies_are_bounded_in_entries_and_in_bytes() {
    let (world, source) = (World::shared().await, Source::new());
    let kit = world.kit().await;
    let ids: Vec<u32> = (0..100).collect();
    for cache in [kit.cache::<u32>("few").near(10), kit.cache("small").near(1000).near_bytes(2500)] {
        source.read_many(&cache, &ids).await;
        warm(&cache, 0).await;
        eventually(secs(10), "some are kept", async || {
            let page = cache.get_or_load_many(&ids, |ids| source.load_many(ids)).await.unwrap();
            let kept = page.iter().flatten().filter(|value| Arc::strong_count(value) > 1).count();
            assert!(kept <= 12, "{kept} are kept");
            kept > 0
        })
        .await;
    }
}

#[tokio::test]
async fn a_flush_is_seen_and_where_tracking_is_refused_reads_go_to_redis() {
    let world = World::private().await;
    let cache = world.kit().await.cache::<u32>("c").near(10);
    overwrite(&world, 7, 1).await;
    warm(&cache, 7).await;
    world.run_on_primaries("FLUSHALL").await;
    sees(&cache, 7, Lookup::Miss).await;

    world.run_everywhere(("ACL", "SETUSER", "default", "-client")).await;
    let (kit, proxy) = world.proxied().await;
    let (cache, asked) =
        (kit.cache::<u32>("c").near(10), proxy.record(Match::command("CLIENT").and("TRACKING")));
    cache.set(7, &1).await.unwrap();
    assert_eq!(cache.get(7).await.unwrap(), hit(1));
    asked.hit().await;
    throughout(millis(400), "no copy is kept", async || near_copy(&cache, 7).await.is_none()).await;
    assert_eq!(cache.get(7).await.unwrap(), hit(1));
}

#[tokio::test]
async fn copies_follow_a_failover() {
    let world = World::replicated().await;
    let (cache, writer) = (world.kit().await.cache("c").near(10), world.kit().await.cache("c").near(10));
    overwrite(&world, 7, 1).await;
    warm(&cache, 7).await;
    warm(&writer, 7).await;
    world.fail_over(&world.key("cache:c:7")).await;
    world.heal().await;
    for value in [2, 3] {
        eventually(secs(20), "writes work again", async || writer.set(7, &value).await.is_ok()).await;
        // A `set` that failed on the way may still take the value away.
        eventually(secs(1), "the write is seen", async || {
            cache.get(7).await.is_ok_and(|found| found != hit(value - 1))
        })
        .await;
        eventually(secs(10), "copies are kept again", async || {
            overwrite(&world, 7, value).await;
            tokio::time::sleep(millis(50)).await;
            near_copy(&cache, 7).await.is_some() && cache.get(7).await.unwrap() == hit(value)
        })
        .await;
    }
}

#[tokio::test]
async fn copies_follow_a_slot_to_a_new_node() {
    let world = World::with(Setup::cluster()).await;
    let (cache, key) = (world.kit().await.cache::<u32>("c").near(10), world.key("cache:c:7"));
    overwrite(&world, 7, 1).await;
    warm(&cache, 7).await;
    world.begin_migration_to(&key, &world.add_node().await).await.finish().await;
    for value in [2, 3] {
        warm(&cache, 7).await;
        overwrite(&world, 7, value).await;
        sees(&cache, 7, hit(value)).await;
    }
}

#[tokio::test]
async fn a_closed_client_serves_no_copies() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let cache = kit.cache::<u32>("c").near(10);
    overwrite(&world, 7, 1).await;
    warm(&cache, 7).await;
    kit.close().await;
    eventually(millis(500), "reads fail", async || cache.get(7).await.is_err()).await;
}

#[tokio::test]
async fn room_for_one_entry_keeps_one() {
    let world = World::shared().await;
    let cache = world.kit().await.cache("c").near(1);
    cache.set(7, &1).await.unwrap();
    warm(&cache, 7).await;
}

#[tokio::test]
async fn a_loop_of_hits_lets_other_tasks_run() {
    let (world, source) = (World::shared().await, Source::new());
    let cache = world.kit().await.cache("c").near(10);
    source.read(&cache, 7).await;
    for call in ["get", "get_or_load", "get_or_load_many"] {
        warm(&cache, 7).await;
        let other = tokio::spawn(async {});
        for _ in 0..1000 {
            match call {
                "get" => drop(cache.get(7).await),
                "get_or_load" => _ = source.read(&cache, 7).await,
                _ => _ = source.read_many(&cache, &[7]).await,
            }
        }
        assert!(other.is_finished(), "{call}");
    }
}
