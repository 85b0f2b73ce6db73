use rig::{Data, World, slot_of};

#[tokio::test]
async fn a_restart_keeps_or_loses_data_as_asked() {
    let world = World::private().await;
    let key = world.key("a");
    world.run(("SET", &key, 7, "EX", 600)).await;
    // A save may still be under way, as for a replica's first copy.
    let primary = world.primary(&key).await;
    primary.run(("CONFIG", "SET", "rdb-key-save-delay", 300_000)).await;
    primary.run("BGSAVE").await;
    world.restart(Data::Kept).await;
    assert_eq!(world.query::<u32>(("GET", &key)).await, 7);
    assert_eq!(world.calls("get").await, 1);
    world.restart(Data::Lost).await;
    assert!(world.keys().await.is_empty());
}

#[tokio::test]
async fn a_deployment_fails_over_again_and_again() {
    let world = World::replicated().await;
    let key = world.key("a");
    world.run(("SET", &key, 7, "EX", 600)).await;
    for kill in [false, true, false] {
        world.heal().await;
        let replica = world.replica(&key).await;
        let promoted = if kill { world.fail_over_by_kill(&key).await } else { world.fail_over(&key).await };
        assert_eq!((&promoted, &world.primary(&key).await), (&replica, &replica));
        assert_eq!(promoted.query::<u32>(("GET", &key)).await, 7);
    }
}

#[tokio::test]
async fn a_slot_moves_with_its_keys() {
    let world = World::with(rig::Setup::cluster()).await;
    for key in ["a", "{a}b", "{}a", "}a{", "a{b}{c}"] {
        assert_eq!(world.query::<u16>(("CLUSTER", "KEYSLOT", key)).await, slot_of(key));
    }
    let key = world.key("a");
    world.run(("SET", &key, 7, "EX", 600)).await;
    let (old, new) = (world.primary(&key).await, world.add_node().await);
    let migration = world.begin_migration_to(&key, &new).await;
    migration.move_key(&key).await;
    assert_eq!(world.query::<u32>(("GET", &key)).await, 7);
    migration.finish().await;
    assert_eq!(new.query::<u32>(("GET", &key)).await, 7);
    world.begin_migration_to(&key, &old).await.finish().await;
    world.remove_node(&new).await;
    assert_eq!(old.query::<u32>(("GET", &key)).await, 7);
}
