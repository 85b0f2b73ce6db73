//! While a primary is being replaced, its replica or sentinels are away, or its slots move.

use std::time::Instant;

use redkit::ErrorKind::Unavailable;
use redkit::{Lookup, Redkit};
use rig::{Match, Proxy, Setup, World, assert_fails, eventually, millis, secs, throughout, within};

use super::source::{Source, hit, warm};

/// A client that can reach only the first `heard` sentinels.
async fn hearing(world: &World, heard: usize) -> (Redkit, Proxy) {
    let (kit, proxy) = world.proxied().await;
    world.sentinels().iter().skip(heard).for_each(|sentinel| proxy.cut_node(sentinel));
    (kit, proxy)
}

#[tokio::test]
async fn a_client_that_has_not_heard_of_a_failover_reads_no_invalidated_value() {
    let (world, source) = (World::with(Setup::sentinel()).await, Source::new());
    let (unaware, _proxy) = hearing(&world, 0).await;
    let (far, near) = (unaware.cache("c"), unaware.cache("near").near(10));
    assert_eq!((source.read(&far, 7).await, source.read(&near, 7).await), (1, 1));
    warm(&near, 7).await;
    let aware = world.kit().await;
    world.fail_over("").await;

    source.write(2);
    aware.cache::<u32>("c").invalidate(7).await.unwrap();
    assert_eq!((source.read(&far, 7).await, source.read_many(&far, &[7]).await), (2, vec![2]));
    aware.cache::<u32>("near").invalidate(7).await.unwrap();
    tokio::time::sleep(secs(1)).await;
    assert_eq!(source.read(&near, 7).await, 2);
    assert_fails(far.get(7).await, Unavailable, "still the primary");
}

#[tokio::test]
async fn a_client_that_has_not_heard_of_a_failover_rules_out_no_id_inserted_since() {
    let world = World::with(Setup::sentinel()).await;
    world.permanent(":bloom:");
    let (aware, (unaware, _proxy)) = (world.kit().await.bloom("b", 100, 0.01), hearing(&world, 0).await);
    aware.mark_ready().await.unwrap();
    assert!(!unaware.bloom("b", 100, 0.01).may_contain(7).await.unwrap());
    world.fail_over("").await;
    world.kit().await.bloom("b", 100, 0.01).insert(7).await.unwrap();
    assert_fails(unaware.bloom("b", 100, 0.01).may_contain(7).await, Unavailable, "still the primary");
}

#[tokio::test]
async fn a_client_that_starts_just_after_a_failover_waits_for_the_unaware_too() {
    let (world, source) = (World::with(Setup::sentinel()).await, Source::new());
    let (unaware, _proxy) = hearing(&world, 0).await;
    source.read(&unaware.cache("c"), 7).await;
    world.fail_over("").await;
    world.kit().await.cache::<u32>("c").set(7, &2).await.unwrap();
    source.write(2);
    assert_eq!(source.read(&unaware.cache("c"), 7).await, 2);

    world.heal().await;
    let (cache, began) = (world.kit().await.cache::<u32>("c"), Instant::now());
    cache.invalidate(7).await.unwrap();
    assert!(began.elapsed() < millis(1500), "a later client waits as well");
}

#[tokio::test]
async fn hits_go_on_without_the_sentinels_or_without_the_replica_but_not_without_both() {
    let (world, source) = (World::with(Setup::sentinel()).await, Source::new());
    let (connected, (cut_off, _proxy)) = (world.kit().await.cache("c"), hearing(&world, 1).await);
    let cut_off = cut_off.cache::<u32>("c");
    source.read(&connected, 7).await;
    throughout(secs(3), "the replica vouches", async || cut_off.get(7).await.unwrap() == hit(1)).await;
    world.replica("").await.freeze();
    throughout(secs(2), "the sentinels vouch", async || connected.get(7).await.unwrap() == hit(1)).await;
    assert_fails(cut_off.get(7).await, Unavailable, "still the primary");
    source.write(2);
    let reads = async {
        for _ in 0..20 {
            assert_eq!(source.read(&cut_off, 7).await, 2);
        }
    };
    within(secs(3), "loads do not each wait", reads).await;
    world.heal().await;
    eventually(secs(5), "hits resume", async || source.read(&cut_off, 7).await == 1).await;
}

#[tokio::test]
async fn a_client_that_starts_with_a_minority_needs_every_replica_to_vouch() {
    let (world, second) = (World::with(Setup::sentinel()).await, World::with(Setup::standalone()).await);
    let (port, sentinel) = (world.primary("").await.port(), world.sentinels()[0].clone());
    let second = second.primary("").await;
    second.run(("REPLICAOF", "127.0.0.1", port)).await;
    let listed = async || sentinel.query::<String>(("INFO", "sentinel")).await.contains("slaves=2");
    eventually(secs(30), "the sentinel lists both replicas", listed).await;

    // For all that the client can tell, the other sentinels have promoted the replica that is away.
    second.freeze();
    let proxy = world.proxy();
    world.sentinels().iter().skip(1).for_each(|sentinel| proxy.cut_node(sentinel));
    let cache = Redkit::connect(&proxy.url(), world.prefix()).await.unwrap().cache::<u32>("c");
    throughout(secs(3), "nothing is read", async || cache.get(7).await.is_err()).await;
    second.thaw();
    eventually(secs(10), "both replicas vouch", async || cache.get(7).await.is_ok()).await;
}

#[tokio::test]
async fn a_client_that_cannot_read_the_slot_map_does_not_trust_its_old_one() {
    let world = World::with(Setup::cluster().replicated()).await;
    let (kit, proxy) = world.proxied().await;
    let cache = kit.cache::<u32>("c");
    assert_eq!(cache.get(7).await.unwrap(), Lookup::Miss);
    let unanswered = proxy.hold_replies(Match::command("CLUSTER"));
    tokio::time::sleep(secs(2)).await;
    assert_fails(cache.get(7).await, Unavailable, "still the primary");
    unanswered.release();
    eventually(secs(5), "reads resume", async || cache.get(7).await.is_ok()).await;
}

#[tokio::test]
async fn a_stalled_replica_does_not_make_a_long_load_run_twice() {
    let (world, source) = (World::with(Setup::standalone().replicated()).await, Source::paused());
    let (loading, waiting) = (world.kit().await.cache("c"), world.kit().await.cache("c"));
    world.replica("").await.freeze();
    let first = source.spawn_read(&loading, 7);
    source.reaches(1).await;
    let second = source.spawn_read(&waiting, 7);
    throughout(secs(7), "there is one load", async || source.loads().len() == 1).await;
    source.resume();
    assert_eq!((first.await.unwrap(), second.await.unwrap()), (1, 1));
}

#[tokio::test]
async fn clear_finds_an_entry_that_migrates_to_a_node_that_it_has_scanned() {
    let world = World::with(Setup::cluster()).await;
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let (cache, first) = (kit.cache::<u32>("c"), world.primary("").await);
    let key = |id: u32| world.key(format!("cache:c:{id}"));
    let id = (0..).find(|&id| rig::slot_of(&key(id)) > 16_000).unwrap();
    cache.set(id, &1).await.unwrap();
    let scan = Match::command("SCAN").and(Match::node(&world.primary(&key(id)).await));
    let held = proxy.hold_requests(scan.and(Match::when(|scan| !scan.contains(":aux:"))));
    let (cleared, ()) = tokio::join!(cache.clear(), async {
        held.hit().await;
        world.begin_migration_to(&key(id), &first).await.finish().await;
        held.release();
    });
    assert_eq!((cleared.unwrap(), cache.get(id).await.unwrap()), ((), Lookup::Miss));
}
