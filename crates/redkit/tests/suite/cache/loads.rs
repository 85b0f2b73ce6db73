//! One load for each miss, and what happens when it goes wrong.

use std::error::Error as _;
use std::future::pending;
use std::time::Instant;

use futures_util::future::join_all;
use redkit::{BoxError, ErrorKind, Lookup};
use rig::{Child, Role, World, at_best, drop_points, eventually, millis, secs, throughout, within};

use super::source::{Source, failing, hit, lease_key, someone_waits};

#[tokio::test]
async fn a_thousand_callers_in_four_processes_cause_one_load() {
    if let Some(mut role) = Role::of_this_process() {
        let kit = role.builder().timeout(secs(30)).connect().await.unwrap();
        let (cache, source) = (kit.cache("c").load_timeout(secs(600)), Source::paused());
        let callers: Vec<_> = (0..250).map(|_| source.spawn_read(&cache, 7)).collect();
        role.say("calling");
        role.hear().await;
        source.resume();
        let served = join_all(callers).await.into_iter().filter(|value| matches!(value, Ok(1))).count();
        return role.say(format!("{served} served, {} loaded", source.loads().len()));
    }
    let world = World::shared().await;
    let mut children = [(); 4].map(|()| Child::spawn(&world, "caller"));
    for child in &mut children {
        child.hear().await;
    }
    someone_waits(&world).await;
    children.iter_mut().for_each(|child| child.say("go"));
    let mut reports = join_all(children.iter_mut().map(Child::hear)).await;
    reports.sort();
    assert_eq!(reports, [0, 0, 0, 1].map(|loads| format!("250 served, {loads} loaded")));
}

#[tokio::test]
async fn a_waiter_in_another_client_is_woken_by_a_push() {
    let world = World::shared().await;
    let (kit, (other, proxy)) = (world.kit().await, world.proxied().await);
    let mut id = 0;
    // Without a push the wait is about half a second.
    at_best(millis(200), "the waiter has the value", async || {
        id += 1;
        let source = Source::paused();
        let _leader = source.spawn_read(&kit.cache("c"), id);
        source.reaches(1).await;
        let looks = proxy.record(format!("cache:c:{id}}}"));
        let waiter = source.spawn_read(&other.cache("c"), id);
        eventually(secs(10), "it has just looked by the clock", async || looks.hits() >= 4).await;
        let resumed = Instant::now();
        source.resume();
        assert_eq!((waiter.await.unwrap(), source.loads().len()), (1, 1));
        resumed.elapsed()
    })
    .await;
}

#[tokio::test]
async fn a_waiter_in_another_process_is_woken_when_a_cancelled_load_ends() {
    let world = World::shared().await;
    let (cache, (other, proxy)) = (world.kit().await.cache("c"), world.proxied().await);
    let mut id = 0;
    for is_dropped in [false, true] {
        at_best(millis(200), "the waiter has the new value", async || {
            id += 1;
            let source = Source::paused();
            let leader = source.spawn_read(&cache, id);
            source.reaches(1).await;
            let looks = proxy.record(format!("cache:c:{id}}}"));
            let waiter = source.unpaused().spawn_read(&other.cache("c"), id);
            eventually(secs(10), "it has just looked by the clock", async || looks.hits() >= 4).await;
            source.write(2);
            cache.invalidate(id).await.unwrap();
            let ended = Instant::now();
            if is_dropped {
                leader.abort()
            } else {
                source.resume()
            }
            assert_eq!(waiter.await.unwrap(), 2);
            ended.elapsed()
        })
        .await;
    }
}

#[tokio::test]
async fn a_loaders_error_is_shared_by_all_who_waited_and_is_not_cached() {
    let (world, source) = (World::shared().await, Source::paused());
    let (kit, proxy) = world.proxied().await;
    let (cache, key, claims) = (kit.cache::<u32>("c"), world.key("cache:c:7"), proxy.record(":aux:load:"));
    let load = async || source.load(7).await.and(failing().await);
    let once_all_wait = async {
        let claimed = || claims.requests().into_iter().flat_map(|claim| claim.args).filter(|arg| *arg == key);
        eventually(secs(10), "each has asked for the lease", async || claimed().count() >= 50).await;
        source.resume();
    };
    for result in tokio::join!(join_all((0..50).map(|_| cache.get_or_load(7, load))), once_all_wait).0 {
        let error = result.unwrap_err();
        assert_eq!((error.kind(), error.key()), (ErrorKind::Load, Some(&*key)));
        assert_eq!(error.source().unwrap().to_string(), "the database is down");
    }
    assert_eq!(source.loads().len(), 1);
    assert_eq!(source.read(&cache, 7).await, 1);
}

#[tokio::test]
async fn after_a_load_that_hangs_panics_or_is_cancelled_exactly_one_more_runs() {
    let cases = ["hangs", "panics", "is cancelled"].map(async |fate| {
        let (world, first, source) = (World::shared().await, Source::paused(), Source::new());
        let kits = [world.kit().await, world.kit().await];
        let caches = kits.map(|kit| kit.cache::<u32>("c").load_timeout(secs(60)));
        let limit = if fate == "hangs" { secs(1) } else { secs(60) };
        let (stuck, cache) = (first.clone(), caches[0].clone().load_timeout(limit));
        let leader = tokio::spawn(async move {
            let load = async || stuck.load(7).await.inspect(|_| panic!("the loader panics"));
            cache.get_or_load(7, load).await
        });
        first.reaches(1).await;
        let callers: Vec<_> = (0..50).map(|n| source.spawn_read(&caches[n % 2], 7)).collect();
        if fate == "hangs" {
            assert_eq!(leader.await.unwrap().unwrap_err().kind(), ErrorKind::Load);
        } else {
            someone_waits(&world).await;
            // From here on only a release lets another load.
            world.run(("EXPIRE", lease_key(&world, 7), 600)).await;
            if fate == "panics" { first.resume() } else { leader.abort() }
        }
        let values = within(secs(10), fate, join_all(callers)).await;
        assert!(values.iter().all(|value| matches!(value, Ok(1))));
        assert_eq!(source.loads().len(), 1, "{fate}");
    });
    join_all(cases).await;
}

#[tokio::test]
async fn a_load_that_is_never_polled_again_does_not_hold_its_id_for_ever() {
    let (world, source) = (World::shared().await, Source::paused());
    let cache = world.kit().await.cache::<u32>("c").load_timeout(millis(500));
    let mut forgotten = Box::pin(cache.get_or_load(7, || source.load(7)));
    tokio::select! {
        _ = &mut forgotten => {}
        () = source.reaches(1) => {}
    }
    assert_eq!(within(secs(5), "another loads", source.unpaused().read(&cache, 7)).await, 1);
}

#[tokio::test]
async fn a_slow_load_keeps_its_lease_and_a_killed_one_loses_it() {
    if let Some(role) = Role::of_this_process() {
        let cache = role.kit().await.cache::<u32>("c").load_timeout(secs(600));
        let load = || {
            role.say("loading");
            pending::<Result<_, BoxError>>()
        };
        return drop(cache.get_or_load(7, load).await);
    }
    let (world, source) = (World::shared().await, Source::new());
    let mut child = Child::spawn(&world, "loader");
    child.hear().await;
    let waiter = source.spawn_read(&world.kit().await.cache("c").load_timeout(secs(600)), 7);
    throughout(millis(3500), "the live loader is left alone", async || source.loads().is_empty()).await;
    child.kill();
    assert_eq!(within(secs(5), "the waiter takes over", waiter).await.unwrap(), 1);
}

#[tokio::test]
async fn waiting_for_a_lease_that_never_ends_has_an_end() {
    let (world, source) = (World::shared().await, Source::new());
    world.run(("SET", lease_key(&world, 7), "someone", "EX", 600)).await;
    let cache = world.kit().await.cache::<u32>("c").load_timeout(millis(100));
    let error = within(secs(15), "it gives up", cache.get_or_load(7, || source.load(7))).await.unwrap_err();
    assert_eq!((error.kind(), source.loads().len()), (ErrorKind::Load, 0));
}

#[tokio::test]
async fn a_call_dropped_at_any_await_leaves_no_lease() {
    let (world, source) = (World::shared().await, Source::new());
    let cache = world.kit().await.cache::<u32>("c").tagged("t");
    let no_lease = async || world.keys().await.iter().all(|key| !key.contains(":aux:load:"));
    for (id, point) in (0..).zip(drop_points()) {
        point.run(source.read(&cache, id)).await;
        within(secs(2), "the id can be loaded", source.read(&cache, id)).await;
        eventually(secs(1), "no lease is left", no_lease).await;
    }
    for (id, point) in (100..).step_by(2).zip(drop_points()) {
        point.run(source.read_many(&cache, &[id, id + 1])).await;
        within(secs(2), "the ids can be loaded", source.read_many(&cache, &[id, id + 1])).await;
        eventually(secs(1), "no lease is left", no_lease).await;
    }
}

#[tokio::test]
async fn a_lost_reply_to_a_claim_or_a_store_costs_no_second_load() {
    let (world, source) = (World::shared().await, Source::paused());
    let (kit, proxy) = world.proxied().await;
    let cache = kit.cache("c");
    let claim = proxy.drop_reply(":aux:load:");
    let read = source.spawn_read(&cache, 7);
    source.reaches(1).await;
    let store = proxy.drop_reply(":aux:load:");
    source.resume();
    assert_eq!(read.await.unwrap(), 1);
    assert_eq!((claim.hits(), store.hits(), source.loads().len()), (1, 1, 1));
    assert_eq!(cache.get(7).await.unwrap(), hit(1));
}

#[tokio::test]
async fn a_load_whose_lease_was_evicted_is_returned_and_not_stored() {
    let (world, source) = (World::shared().await, Source::paused());
    let cache = world.kit().await.cache("c");
    let read = source.spawn_read(&cache, 7);
    source.reaches(1).await;
    world.run(("DEL", lease_key(&world, 7))).await;
    source.resume();
    assert_eq!(read.await.unwrap(), 1);
    assert_eq!(cache.get(7).await.unwrap(), Lookup::Miss);
}

#[tokio::test]
async fn a_lease_that_is_reported_too_late_is_taken_again_before_the_load() {
    let (world, source) = (World::shared().await, Source::new());
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(10))).await;
    let (cache, held) = (kit.cache("c").load_timeout(secs(2)), proxy.hold_replies(":aux:load:"));
    let read = source.spawn_read(&cache, 7);
    held.hit().await;
    tokio::time::sleep(millis(2050)).await;
    held.release();
    assert_eq!((read.await.unwrap(), cache.get(7).await.unwrap()), (1, hit(1)));
}

#[tokio::test]
async fn a_lease_shorter_than_the_round_trip_leads_to_the_loader() {
    let (world, source) = (World::shared().await, Source::new());
    let (kit, proxy) = world.proxied().await;
    let _slow = proxy.delay_replies(":aux:load:", millis(250));
    assert_eq!(source.read(&kit.cache("c").load_timeout(millis(250)), 7).await, 1);
}
