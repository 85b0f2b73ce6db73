//! The stored format, which every later release must be able to share with this one.

use rig::Setup;

use super::*;

async fn server_millis(world: &World) -> u64 {
    let (seconds, micros): (u64, u64) = world.primary("any").await.query("TIME").await;
    seconds * 1000 + micros / 1000
}

#[tokio::test]
async fn locks_marks_and_lines_are_stored_as_documented() {
    let world = World::with(Setup::standalone()).await;
    let (kit, key) = (world.kit().await, world.key("lock:order:42"));
    let guard = kit.locks("order").lock(42).await.unwrap();
    let token: String = world.query(("GET", &key)).await;
    let [_host, pid, random] = token.split(':').collect::<Vec<_>>()[..] else { panic!("{token}") };
    assert_eq!((pid, random.len()), (&*std::process::id().to_string(), 22));
    assert!((5_000..=10_000).contains(&world.query::<i64>(("PTTL", &key)).await));

    assert_eq!(world.query::<u64>(("GET", world.key("aux:fence"))).await, guard.fence());
    assert!((guard.fence() / 1000).abs_diff(server_millis(&world).await) < 5_000);
    assert!(world.query::<i64>(("TTL", world.key("aux:fence"))).await > 6 * 86_400);

    let before = server_millis(&world).await;
    let _waiter = tokio::spawn(async move { kit.locks("order").lock(42).await });
    until_in_line(&world, &key, 1).await;
    let place: String = world.query(("HGET", world.key("aux:line"), &key)).await;
    let deadline = place.strip_prefix(&world.key(format!("wake:{},x,", &random[..11]))).unwrap();
    let looked = deadline.parse::<u64>().unwrap() - PLACE_LASTS.as_millis() as u64;
    assert!((before..=server_millis(&world).await).contains(&looked));
    assert_eq!(world.keys().await, [world.key("aux:fence"), world.key("aux:line"), key]);
}

#[tokio::test]
async fn permits_readers_and_writers_are_stored_as_documented() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for way in [Way::Permit, Way::Read, Way::Write] {
        let (door, key) = (way.door(&kit, "a"), way.key(&world, "a"));
        let guard = door.take().await;
        let token = door.holders().await.unwrap().remove(0).token;
        let deadline: f64 = world.query(("ZSCORE", &key, token)).await;
        assert!((deadline as u64).abs_diff(server_millis(&world).await + 30_000) < 5_000);
        let writer: Option<f64> = world.query(("ZSCORE", &key, "writer")).await;
        assert_eq!(writer, (way == Way::Write).then_some(deadline));
        assert_eq!(world.query::<usize>(("ZCARD", &key)).await, 1 + writer.iter().len());
        assert!((25_000..=30_001).contains(&world.query::<i64>(("PTTL", &key)).await));
        assert!(guard.unlock().await.unwrap());
        assert!(!world.query::<bool>(("EXISTS", &key)).await);
    }
}

#[tokio::test]
async fn hashed_ids_stay_out_of_the_keys() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let _guards = [
        kit.locks(NAME).hashed_ids().lock("abc").await.unwrap(),
        kit.rw_locks(NAME).hashed_ids().read("abc").await.unwrap(),
        kit.semaphores(NAME, 1).hashed_ids().acquire("abc").await.unwrap(),
    ];
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let keys = Vec::from_iter(world.keys().await.into_iter().filter(|key| !key.contains(":aux:")));
    assert_eq!(keys, ["lock", "rwlock", "semaphore"].map(|kind| world.key(format!("{kind}:job:{digest}"))));
}
