//! After an invalidation, the old value is gone.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use futures_util::future::join_all;
use redkit::{BoxError, Cache, ErrorKind, Lookup};
use rig::{World, drop_points, eventually, millis, secs, within};

use super::source::{Source, hit, warm};

async fn supersede(cache: &Cache<u32>, how: &str, id: u32) {
    match how {
        "invalidate" => cache.invalidate(id).await,
        "invalidate_many" => cache.invalidate_many(&[id, 1000]).await,
        "clear" => cache.clear().await,
        _ => cache.set(id, &2).await,
    }
    .unwrap();
}

#[tokio::test]
async fn a_load_from_before_is_neither_stored_nor_joined() {
    let world = World::shared().await;
    let (plain, other) = (world.kit().await.cache::<u32>("c"), world.kit().await.cache("c"));
    let mut id = 0;
    for cache in [plain.clone(), plain.near(100).stale_for(secs(60))] {
        for writer in [&cache, &other] {
            for how in ["invalidate", "invalidate_many", "set", "clear"] {
                let source = Source::paused();
                let (one, many) =
                    (source.spawn_read(&cache, id), source.spawn_read_many(&cache, vec![id + 1]));
                source.reaches(2).await;
                source.write(2);
                supersede(writer, how, id).await;
                supersede(writer, how, id + 1).await;
                assert_eq!(within(secs(2), how, source.unpaused().read(&cache, id)).await, 2, "{how}");
                source.resume();
                assert_eq!((one.await.unwrap(), many.await.unwrap()), (1, vec![1]));
                assert_eq!(source.read_many(&other, &[id, id + 1]).await, [2, 2], "{how}");
                id += 2;
            }
        }
    }
}

#[tokio::test]
async fn a_store_that_was_accepted_is_not_handed_to_a_caller_from_after_its_invalidation() {
    let (world, source) = (World::shared().await, Source::paused());
    let (kit, proxy) = world.proxied().await;
    let (cache, other) = (kit.cache("c"), world.kit().await.cache::<u32>("c"));
    let leader = source.spawn_read(&cache, 7);
    source.reaches(1).await;
    let store = proxy.hold_replies(":aux:load:");
    source.resume();
    eventually(secs(2), "it is stored", async || other.get(7).await.unwrap() == hit(1)).await;
    source.write(2);
    other.invalidate(7).await.unwrap();
    let later = source.spawn_read(&cache, 7);
    tokio::task::yield_now().await;
    store.release();
    assert_eq!((leader.await.unwrap(), later.await.unwrap()), (1, 2));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn no_reader_goes_back_behind_a_finished_invalidation() {
    let world = World::shared().await;
    let (kit, other) = (world.kit().await, world.kit().await);
    let writer = kit.cache::<u32>("c");
    let readers = [kit.cache::<u32>("c").near(10), other.cache("c"), other.cache("c").stale_for(secs(5))];
    let (written, invalidated) = (AtomicU32::new(0), AtomicU32::new(0));
    let write = async {
        for version in 1..=100 {
            written.store(version, SeqCst);
            writer.invalidate(7).await.unwrap();
            invalidated.store(version, SeqCst);
            tokio::time::sleep(millis(u64::from(version % 3))).await;
        }
    };
    let load = async || {
        let version = written.load(SeqCst);
        tokio::time::sleep(millis(1)).await;
        Ok::<_, BoxError>(version)
    };
    let reads = readers.iter().cycle().take(9).map(async |reader| {
        while let at_least @ ..100 = invalidated.load(SeqCst) {
            let version = *reader.get_or_compute(7, load).await.unwrap();
            assert!(version >= at_least, "read {version} after {at_least} was in force");
            tokio::time::sleep(millis(1)).await;
        }
    });
    tokio::join!(write, join_all(reads));
}

#[tokio::test]
async fn a_dropped_write_takes_the_old_value_away_all_the_same() {
    let world = World::shared().await;
    let (cache, other) = (world.kit().await.cache::<u32>("c"), world.kit().await.cache::<u32>("c"));
    for how in ["invalidate", "invalidate_many", "set"] {
        for point in drop_points() {
            cache.set(7, &1).await.unwrap();
            point.run(supersede(&cache, how, 7)).await;
            assert_ne!(cache.get(7).await.unwrap(), hit(1), "{how}");
            eventually(secs(2), how, async || other.get(7).await.unwrap() != hit(1)).await;
        }
    }
}

#[tokio::test]
async fn after_a_lost_reply_an_invalidation_is_sent_again_and_a_set_is_not() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let cache = kit.cache::<u32>("c");
    let (lost, sets) = (proxy.drop_reply("424242"), proxy.record("434343"));
    assert_eq!(cache.set(434_343, &424_242).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    let lost_too = proxy.drop_reply("cache:c:8");
    cache.invalidate(8).await.unwrap();
    assert_eq!((lost.hits(), lost_too.hits()), (1, 1));
    assert!(sets.requests().iter().filter(|request| request.contains("424242")).count() <= 1);
    let other = world.kit().await.cache::<u32>("c");
    eventually(secs(2), "the doubt is removed", async || other.get(434_343).await.unwrap() == Lookup::Miss)
        .await;
}

#[tokio::test]
async fn clearing_takes_every_entry_of_one_cache_and_nothing_else() {
    let (world, source) = (World::shared().await, Source::new());
    let (kit, proxy) = world.proxied().await;
    let (cache, neighbour) = (kit.cache("c").near(10), kit.cache("c2"));
    source.read_many(&cache, &Vec::from_iter(0..300)).await;
    source.read(&neighbour, 7).await;
    warm(&cache, 7).await;
    let _late = proxy.delay_pushes(millis(200));
    cache.clear().await.unwrap();
    assert_eq!((cache.get(7).await.unwrap(), neighbour.get(7).await.unwrap()), (Lookup::Miss, hit(1)));
    assert!(world.keys().await.iter().all(|key| !key.contains(":cache:c:")));
}

#[tokio::test]
async fn an_invalidation_counts_only_once_a_replica_has_it() {
    let world = World::replicated().await;
    let cache = world.kit().await.cache::<u32>("c");
    cache.set(7, &1).await.unwrap();
    let replica = world.replica(&world.key("cache:c:7")).await;
    replica.freeze();
    let unconfirmed = cache.invalidate(7).await;
    replica.thaw();
    assert_eq!(unconfirmed.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
}

#[tokio::test]
async fn a_first_try_that_arrives_after_its_resend_does_not_bring_a_lease_back() {
    let (world, source) = (World::shared().await, Source::paused());
    let (kit, proxy) = world.proxied().await;
    let cache = kit.cache("c");
    // Has the server learn the script, so that the first try is one that can run.
    Source::new().read(&cache, 1).await;
    let lost = proxy.drop_reply(":aux:load:");
    let leader = source.spawn_read(&cache, 7);
    source.reaches(1).await;
    source.write(2);
    cache.invalidate(7).await.unwrap();

    let first_try = lost.requests().remove(0);
    world.primary(&world.key("cache:c:7")).await.run(first_try.words()).await;
    source.resume();
    assert_eq!((leader.await.unwrap(), cache.get(7).await.unwrap()), (1, Lookup::Miss));
}

#[tokio::test]
async fn invalidating_during_a_long_load_is_no_cause_for_a_warning() {
    let (world, source, logs) = (World::shared().await, Source::paused(), rig::Logs::capture());
    let (kit, proxy) = world.proxied().await;
    let (cache, lease) = (kit.cache("c"), super::source::lease_key(&world, 7));
    let read = source.spawn_read(&cache, 7);
    source.reaches(1).await;
    cache.invalidate(7).await.unwrap();
    proxy.record(lease).hit().await;
    rig::throughout(rig::millis(300), "nothing is logged", async || logs.warnings("lease") == 0).await;
    source.resume();
    assert_eq!((read.await.unwrap(), cache.get(7).await.unwrap()), (1, Lookup::Miss));
}
