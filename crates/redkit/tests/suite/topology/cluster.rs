use std::time::Duration;

use futures_util::future::try_join_all;
use redkit::ErrorKind::{Refused, Unavailable};
use redkit::Redkit;
use rig::{Match, Node, Setup, World, assert_fails, eventually, millis, secs, slot_of, throughout, within};

use super::load::under_load;

const TTL: Duration = secs(600);

/// Leaves the client nothing but redirects to learn from.
fn layout_questions() -> Match {
    Match::command("CLUSTER")
}

/// An id whose key under `stem` is served by `node`, or by another node.
async fn id_where(world: &World, stem: &str, node: &Node, served_by_it: bool) -> u32 {
    let mut id = 0;
    while (world.primary(&world.key(format!("{stem}:{id}"))).await == *node) != served_by_it {
        id += 1;
    }
    id
}

#[tokio::test]
async fn a_cluster_is_recognised_from_any_node_and_a_batch_spans_its_shards() {
    let world = World::with(Setup::cluster().replicated()).await;
    let values = world.kit().await.values::<u32>("v");
    try_join_all((0..300).map(async |id| values.set(id * 2, &id, TTL).await)).await.unwrap();
    for primary in world.primaries().await {
        assert!(primary.query::<u32>("DBSIZE").await > 50, "ids spread over the shards");
    }
    let ids: Vec<u32> = (0..600).collect();
    let expected: Vec<_> = ids.iter().map(|id| (id % 2 == 0).then_some(id / 2)).collect();
    for node in world.servers() {
        let kit =
            Redkit::connect(&format!("redis://127.0.0.1:{}", node.port()), world.prefix()).await.unwrap();
        assert_eq!(kit.values::<u32>("v").get_many(&ids).await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_moved_slot_costs_one_redirect_and_its_neighbours_are_not_sent_twice() {
    let world = World::with(Setup::cluster()).await;
    let (kit, proxy) = world.proxied().await;
    let values = kit.values::<u32>("v");
    try_join_all((10..40).map(async |id| values.set(id, &id, TTL).await)).await.unwrap();
    let _unanswered = proxy.hold_requests(layout_questions());
    world.migrate(&world.key("v:10")).await;

    let sent = proxy.record("v:");
    assert_eq!(try_join_all((10..40).map(|id| values.delete(id))).await.unwrap(), [true; 30]);
    assert_eq!(sent.hits(), 31);
    assert_eq!(values.get(10).await.unwrap(), None);
    assert_eq!(sent.hits(), 32);
}

#[tokio::test]
async fn keys_on_either_side_of_a_migration_are_found() {
    let world = World::with(Setup::cluster()).await;
    let kit = world.kit().await;
    let values = kit.values::<u32>("v");
    let key = |id| world.key(format!("v:{id}"));
    let ids: Vec<u32> = (0..).filter(|&id| slot_of(&key(id)) == slot_of(&key(0))).take(3).collect();
    let [moved, stayed, new] = ids[..] else { unreachable!() };
    values.set(moved, &1, TTL).await.unwrap();
    values.set(stayed, &2, TTL).await.unwrap();

    let migration = world.begin_migration(&key(0)).await;
    migration.move_key(&key(moved)).await;
    assert_eq!(values.get_many(&ids).await.unwrap(), [Some(1), Some(2), None]);
    assert!(!values.set_if_absent(moved, &9, TTL).await.unwrap());
    assert!(values.set_if_absent(new, &3, TTL).await.unwrap());
    migration.finish().await;
    assert_eq!(values.get_many(&ids).await.unwrap(), [Some(1), Some(2), Some(3)]);
}

#[tokio::test]
async fn a_held_lock_outlives_its_slots_migration_and_an_attempt_waits_for_the_end() {
    let world = World::with(Setup::cluster().replicated()).await;
    let key = world.key("lock:l:1");
    let guard = world.kit().await.locks("l").lease(secs(2)).lock(1).await.unwrap();
    let rival = world.builder().timeout(secs(30)).connect().await.unwrap().locks("l");
    let migration = world.begin_migration(&key).await;
    migration.move_key(&key).await;
    let (attempt, ()) = tokio::join!(rival.try_lock(1), async {
        throughout(secs(3), "it is renewed on the importing node", async || guard.is_held()).await;
        migration.finish().await;
    });
    assert!(attempt.unwrap().is_none());
    let fence = guard.fence();
    assert!(guard.unlock().await.unwrap());
    assert!(rival.lock(1).await.unwrap().fence() > fence);
}

#[tokio::test]
async fn slots_move_under_load_and_no_call_fails() {
    let world = World::with(Setup::cluster().replicated()).await;
    let kit = world.builder().timeout(secs(20)).connect().await.unwrap();
    under_load(&kit, &[1, 2, 3, 4], async {
        for key in ["v:1", "lock:l:1", "v:2", "lock:l:2", "v:1", "lock:l:1"] {
            let migration = world.begin_migration(&world.key(key)).await;
            tokio::time::sleep(millis(100)).await;
            migration.finish().await;
        }
    })
    .await;
}

#[tokio::test]
async fn a_node_joins_and_leaves_under_load_and_no_call_fails() {
    let world = World::with(Setup::cluster()).await;
    let kit = world.builder().timeout(secs(20)).connect().await.unwrap();
    under_load(&kit, &[1, 2], async {
        let (old, new) = (world.servers().remove(0), world.add_node().await);
        for owner in [&new, &old] {
            for key in ["v:1", "lock:l:1"] {
                world.begin_migration_to(&world.key(key), owner).await.finish().await;
            }
        }
        tokio::time::sleep(secs(1)).await;
        world.remove_node(&new).await;
    })
    .await;
    kit.ping().await.unwrap();
}

#[tokio::test]
async fn locks_and_fences_survive_failovers_also_of_the_node_that_the_url_names() {
    let world = World::with(Setup::cluster().replicated()).await;
    let id = id_where(&world, "lock:l", &world.servers()[0], true).await;
    let key = world.key(format!("lock:l:{id}"));
    let (locks, rival) = (world.kit().await.locks("l").lease(secs(60)), world.kit().await.locks("l"));
    let mut last_fence = 0;
    for kill in [true, false] {
        world.heal().await;
        // A client looks for new replicas once a second.
        tokio::time::sleep(millis(1_500)).await;
        let guard = locks.lock(id).await.unwrap();
        assert!(guard.fence() > last_fence);
        last_fence = guard.fence();
        _ = if kill { world.fail_over_by_kill(&key).await } else { world.fail_over(&key).await };
        assert!(within(secs(2), "a call after the promotion", rival.try_lock(id)).await.unwrap().is_none());
        assert!(guard.unlock().await.unwrap());
    }
}

#[tokio::test]
async fn a_frozen_primary_holds_up_only_its_own_keys_and_only_until_it_is_replaced() {
    let world = World::with(Setup::cluster().replicated()).await;
    let frozen = world.servers().remove(0);
    let (stuck, free) =
        (id_where(&world, "v", &frozen, true).await, id_where(&world, "v", &frozen, false).await);
    let kit = world.kit().await;
    let values = kit.values::<u32>("v");
    assert!(values.set_if_absent(stuck, &7, TTL).await.unwrap());
    frozen.freeze();
    let calls = async { tokio::join!(values.get(stuck), values.get(free), kit.ping()) };
    let (stuck_get, free_get, ping) = within(millis(3_500), "one timeout of 2 s", calls).await;
    assert_fails(stuck_get, Unavailable, "no answer");
    assert_fails(ping, Unavailable, &frozen.port().to_string());
    assert_eq!(free_get.unwrap(), None);
    world.fail_over(&world.key(format!("v:{stuck}"))).await;
    assert_eq!(within(secs(2), "a call after the promotion", values.get(stuck)).await.unwrap(), Some(7));
}

#[tokio::test]
async fn a_failover_that_the_cluster_decides_on_by_itself_is_followed() {
    let world = World::with(Setup::cluster().replicated().quick_detection()).await;
    let values = world.kit().await.values::<u32>("v");
    assert!(values.set_if_absent(1, &7, TTL).await.unwrap());
    world.primary(&world.key("v:1")).await.stop();
    eventually(secs(60), "the value is back", async || {
        values.get(1).await.is_ok_and(|got| got.unwrap() == 7)
    })
    .await;
}

#[tokio::test]
async fn a_user_who_may_not_read_the_slot_map_is_told_so() {
    let world = World::with(Setup::cluster()).await;
    world.run_everywhere(("ACL", "SETUSER", "default", "-cluster")).await;
    assert_fails(world.builder().connect().await, Refused, "CLUSTER SLOTS");
}

#[tokio::test]
async fn nodes_may_announce_a_name_or_no_host_at_all() {
    let world = World::with(Setup::cluster()).await;
    let settings: Vec<String> = world.query(("CONFIG", "GET", "cluster-preferred-endpoint-type")).await;
    // Redis 6.2 announces addresses only.
    let kinds: &[&str] = if settings.is_empty() { &[] } else { &["hostname", "unknown-endpoint"] };
    for kind in kinds {
        world.run_everywhere(("CONFIG", "SET", "cluster-announce-hostname", "localhost")).await;
        world.run_everywhere(("CONFIG", "SET", "cluster-preferred-endpoint-type", kind)).await;
        let kit = world.builder().timeout(secs(20)).connect().await.unwrap();
        under_load(&kit, &[1, 2, 3], world.migrate(&world.key("v:1"))).await;
    }
}
