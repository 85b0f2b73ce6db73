//! Several permits.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use rig::{Child, Role, millis};

use super::*;

async fn all_free_permits(permits: &redkit::Semaphores) -> Vec<Guard> {
    join_all((0..20).map(|_| permits.try_acquire(7))).await.into_iter().filter_map(Result::unwrap).collect()
}

#[tokio::test]
async fn exactly_the_permits_are_given_out_each_with_a_fence_of_its_own() {
    let world = World::shared().await;
    let permits = world.kit().await.semaphores(NAME, 5);
    let mut guards = all_free_permits(&permits).await;
    let fences: BTreeSet<_> = guards.iter().map(Guard::fence).collect();
    assert_eq!((guards.len(), fences.len()), (5, 5));

    guards.truncate(3);
    let later = all_free_permits(&permits).await;
    assert_eq!(later.len(), 2);
    assert!(later.iter().all(|guard| Some(&guard.fence()) > fences.last()));
    assert_eq!(permits.force_unlock(7).await.unwrap().len(), 5);
    assert_eq!(all_free_permits(&permits).await.len(), 5);
}

#[tokio::test]
async fn contending_clients_fill_the_permits_and_never_pass_them() {
    let world = World::shared().await;
    let kits = [world.kit().await, world.kit().await, world.kit().await];
    let (inside, most) = (AtomicU32::new(0), AtomicU32::new(0));
    let callers = kits.iter().cycle().take(12).map(async |kit| {
        for _ in 0..5 {
            let _permit = kit.semaphores(NAME, 3).acquire(7).await.unwrap();
            most.fetch_max(inside.fetch_add(1, SeqCst) + 1, SeqCst);
            eventually(SOON, "all permits are in use", async || most.load(SeqCst) >= 3).await;
            tokio::time::sleep(millis(20)).await;
            inside.fetch_sub(1, SeqCst);
        }
    });
    within(secs(20), "all get their permits", join_all(callers)).await;
    assert_eq!(most.into_inner(), 3);
}

#[tokio::test]
async fn each_caller_is_held_to_its_own_number_of_permits() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let _two = all_free_permits(&kit.semaphores(NAME, 2)).await;
    let third = all_free_permits(&kit.semaphores(NAME, 3)).await;
    assert_eq!(third.len(), 1);
    drop(third);
    assert!(kit.semaphores(NAME, 2).try_acquire(7).await.unwrap().is_none());
    assert_eq!(all_free_permits(&kit.semaphores(NAME, u32::MAX)).await.len(), 20);
}

#[tokio::test]
async fn the_permits_of_a_dead_holder_return_while_a_live_one_keeps_its_own() {
    if let Some(mut role) = Role::of_this_process() {
        let guards = all_free_permits(&role.kit().await.semaphores(NAME, 4).lease(SHORT)).await;
        role.say(guards.len());
        role.hear().await;
        return;
    }
    let world = World::shared().await;
    let permits = world.kit().await.semaphores(NAME, 4).lease(SHORT);
    let survivor = permits.acquire(7).await.unwrap();
    let mut holder = Child::spawn(&world, "holder");
    assert_eq!(holder.hear().await, "3");
    holder.kill();

    let returned =
        within(SHORT + SOON, "the permits return", join_all([7; 3].map(|id| permits.acquire(id)))).await;
    assert!(returned.iter().all(Result::is_ok));
    assert!(all_free_permits(&permits).await.is_empty());
    assert!(survivor.unlock().await.unwrap());
}

#[tokio::test]
async fn a_late_or_repeated_release_frees_no_further_permit() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let permits = kit.semaphores(NAME, 3).lease(LONG);
    let late = permits.acquire(7).await.unwrap();
    permits.force_unlock(7).await.unwrap();
    let mut guards = all_free_permits(&permits).await;
    assert!(!late.unlock().await.unwrap());
    assert!(all_free_permits(&permits).await.is_empty());

    let repeated = proxy.drop_reply("semaphore:job:7");
    assert!(guards.pop().unwrap().unlock().await.unwrap());
    assert_eq!(repeated.hits(), 1);
    assert_eq!(all_free_permits(&permits).await.len(), 1);
}

#[tokio::test]
async fn permits_freed_together_wake_one_waiting_client_after_another() {
    let world = World::shared().await;
    let (permits, key) = (world.kit().await.semaphores(NAME, 2).lease(LONG), world.key("semaphore:job:7"));
    let guards = all_free_permits(&permits).await;
    let first = tokio::spawn(async move { permits.acquire(7).await.unwrap() });
    until_in_line(&world, &key, 1).await;

    // The second place is planted for a client that waits elsewhere, so that only a push can reach it.
    let (second, proxy) = world.proxied().await;
    let (pushes, lines) = (proxy.delay_pushes(millis(1)), lines_of(&world, &key).await.unwrap());
    let elsewhere = Way::Lock.door(&second, "a");
    let (_guard, _waiter) = (elsewhere.take().await, elsewhere.spawn_wait());
    let channel = listener(&world, &Way::Lock.key(&world, "a")).await;
    let places = format!("{} {channel},x,9999999999999", line(&world, &key).await[0]);
    world.run(("HSET", lines, &key, places)).await;

    drop(guards);
    let _first = admitted(first).await;
    eventually(SOON, "the second is told", async || pushes.requests().iter().any(|push| push.contains(&key)))
        .await;
}
