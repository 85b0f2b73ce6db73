//! The stored format, which every later release must go on reading and writing.

use rig::World;
use serde_json::json;

use super::*;

/// The first 32 digits that `printf '{"a":1,"b":[true]}' | sha256sum` prints.
const REQUEST: &str = "90eddf64b875cb5fa184bb12503cc730";

#[tokio::test]
async fn records_are_written_as_documented() {
    let world = World::shared().await;
    let work = world.kit().await.idempotency("payment").request(&json!({"b": [true], "a": 1}));
    let key = world.key("idempotency:payment:cb");
    let stored =
        async || (world.query::<String>(("GET", &key)).await, world.query::<u64>(("PTTL", &key)).await);
    let days = 259_200_000;

    let claim = first(work.begin("cb").await);
    let (record, left) = stored().await;
    assert_eq!(
        record.strip_prefix(&format!("running 1 {REQUEST} {days} ")).map(str::len),
        Some(22),
        "{record}"
    );
    assert!((days + 1..=days + 10_000).contains(&left));

    let impatient = work.clone().wait(rig::millis(1));
    for _ in 0..2 {
        assert_eq!(kind(impatient.run("cb", must_not_run).await), ErrorKind::Busy);
        assert_eq!(stored().await.0, format!("{record} awaited"));
    }

    claim.fail().await;
    assert_eq!(stored().await.0, format!("failed 1 {REQUEST}"));

    first(work.begin("cb").await).complete(&json!({"receipt": 7})).await.unwrap();
    let (record, left) = stored().await;
    assert_eq!(record, format!(r#"done 2 {REQUEST} {{"receipt":7}}"#));
    assert!((days - 10_000..=days).contains(&left));
    assert_eq!(world.keys().await.iter().filter(|key| !key.contains(":aux:")).count(), 1);
}

#[tokio::test]
async fn records_are_read_as_documented() {
    let world = World::shared().await;
    let payments = payments(&world.kit().await);
    let plant = async |record| {
        world.run(("SET", world.key("idempotency:payment:cb"), record, "PX", 60_000)).await;
        payments.begin("cb").await
    };
    assert_eq!(plant("done 3 - 42").await.unwrap(), Begin::Done(42));
    assert_eq!(plant("running 3 - 1000 someone").await.unwrap(), Begin::InProgress);
    assert_eq!(first(plant("running 3 - 60000 someone awaited").await).attempt(), 4);
    assert_eq!(first(plant("running 3 - 60000 someone").await).attempt(), 4);
    assert_eq!(first(plant("failed 7 -").await).attempt(), 8);
}

#[tokio::test]
async fn a_hashed_id_stays_out_of_the_key() {
    let world = World::shared().await;
    let payments = payments(&world.kit().await).hashed_ids();
    first(payments.begin("abc").await).complete(&1).await.unwrap();
    let key =
        world.key("idempotency:payment:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    assert_eq!(world.query::<String>(("GET", key)).await, "done 1 - 1");
}
