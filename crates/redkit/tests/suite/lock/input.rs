//! Bad and odd input.

use std::collections::BTreeSet;

use redkit::{Error, ErrorKind};
use rig::Topology;

use super::*;

fn assert_invalid<T: std::fmt::Debug>(outcome: Result<T>, cause: &str) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Invalid, "{error}");
    assert!(error.to_string().contains(cause), "{error}");
}

#[tokio::test]
async fn bad_leases_ids_and_names_are_invalid_before_anything_is_sent() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let sent = proxy.record(world.prefix());
    every_way(async |way| {
        let door = way.door(&kit, "a");
        for lease in [0, 1, 999_000, 1_500_000].map(Duration::from_nanos).into_iter().chain([Duration::MAX]) {
            assert_invalid(door.clone().lease(lease).attempt().await, "lease");
            assert_invalid(door.clone().lease(lease).wait().await, "lease");
        }
        for id in [String::new(), "x".repeat(1025)] {
            let door = Door { id, ..door.clone() };
            assert_invalid(door.wait().await, "id");
            assert_invalid(door.force().await, "id");
        }
    })
    .await;
    assert_invalid(kit.locks("no spaces").lock(7).await, "name");
    assert_invalid(kit.semaphores(NAME, 0).acquire(7).await, "permits");
    assert_invalid(kit.locks(NAME).run(7, Duration::MAX, |_| async { Ok::<_, Error>(()) }).await, "wait");
    assert_eq!(sent.hits(), 0);
}

#[tokio::test]
async fn bad_input_does_not_wait_for_its_turn() {
    let world = World::shared().await;
    let door = Way::Lock.door(&world.kit().await, "a");
    let (_guard, _waiter) = (door.take().await, door.spawn_wait());
    until_in_line(&world, &Way::Lock.key(&world, "a"), 1).await;
    assert_invalid(within(SOON, "the refusal", door.lease(Duration::ZERO).wait()).await, "lease");
}

#[tokio::test]
async fn a_lease_of_a_hundred_years_or_a_round_number_is_kept_exactly() {
    let world = World::shared().await;
    let kit = world.kit().await;
    every_way(async |way| {
        for lease in [secs(100_000), secs(100 * 365 * 86_400)] {
            let door = way.door(&kit, "a").lease(lease);
            let guard = door.take().await;
            assert!((lease - SOON..=lease).contains(&door.holders().await.unwrap()[0].time_left.unwrap()));
            assert!(guard.unlock().await.unwrap());
        }
    })
    .await;
}

#[tokio::test]
async fn a_key_of_another_type_is_an_error_for_its_own_call_alone() {
    let world = World::shared().await;
    let kit = world.kit().await;
    world.permanent("-list");
    every_way(async |way| {
        let key = way.key(&world, "list");
        world.run(("RPUSH", &key, "item")).await;
        let doors = ["a", "b", "list", "c"].map(|id| way.door(&kit, id));
        let mut outcomes = join_all(doors.iter().map(Door::wait)).await;
        let mut errors = vec![outcomes.remove(2).unwrap_err(), doors[2].force().await.unwrap_err()];
        assert!(outcomes.iter().all(Result::is_ok));
        if way == Way::Lock {
            errors.push(kit.locks(NAME).extend(&doors[2].id, "token").await.unwrap_err());
            errors.push(kit.locks(NAME).release(&doors[2].id, "token").await.unwrap_err());
        }
        for error in errors {
            assert_eq!((error.kind(), error.key()), (ErrorKind::Refused, Some(&*key)), "{error}");
        }
        assert_eq!(world.query::<u32>(("LLEN", &key)).await, 1);
    })
    .await;
}

#[tokio::test]
async fn ids_with_braces_and_colons_are_all_different_and_spread_over_the_shards() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let ids = ["a", "{a}", "{}", "}a{", "a:b", "a b,x,1", "*"].map(String::from);
    let ids: Vec<_> = ids.into_iter().chain((0..30).map(|id| id.to_string())).collect();
    for way in [Way::Lock, Way::Permit, Way::Write] {
        let doors: Vec<_> = ids.iter().map(|id| Door { id: id.clone(), ..way.door(&kit, "") }).collect();
        let guards = join_all(doors.iter().map(Door::take)).await;
        let mut ports = BTreeSet::new();
        for key in world.keys().await.iter().filter(|key| key.contains(":job:")) {
            ports.insert(world.primary(key).await.port());
        }
        assert_eq!(ports.len(), if world.topology() == Topology::Cluster { 3 } else { 1 });
        assert!(join_all(guards.into_iter().map(Guard::unlock)).await.into_iter().all(Result::unwrap));
    }
}
