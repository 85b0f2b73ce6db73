//! What is stored must open in every later release, and in other programs.

use std::fmt::Debug;

use rig::World;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

async fn stored<T: Serialize + DeserializeOwned + PartialEq + Debug>(world: &World, value: T) -> String {
    let values = world.kit().await.values::<T>("billing.invoice");
    values.put(7, &value).await.unwrap();
    assert_eq!(values.get(7).await.unwrap(), Some(value));
    world.query(("GET", world.key("billing.invoice:7"))).await
}

#[tokio::test]
async fn a_value_is_plain_json() {
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    struct Invoice {
        to: String,
        total: f64,
    }
    let world = World::shared().await;
    assert_eq!(stored(&world, Invoice { to: "Zoë".into(), total: 0.1 }).await, r#"{"to":"Zoë","total":0.1}"#);
    assert_eq!(stored(&world, None::<u8>).await, "null");
    assert_eq!(stored(&world, String::new()).await, r#""""#);
    assert_eq!(stored(&world, u64::MAX).await, "18446744073709551615");
}

#[tokio::test]
async fn chrono_and_jiff_dates_are_iso_text() {
    let world = World::shared().await;
    let instant = "2026-03-05T12:30:00Z";
    let quoted = format!("{instant:?}");
    assert_eq!(stored(&world, instant.parse::<chrono::DateTime<chrono::Utc>>().unwrap()).await, quoted);
    assert_eq!(stored(&world, instant.parse::<jiff::Timestamp>().unwrap()).await, quoted);
    assert_eq!(stored(&world, chrono::NaiveDate::from_ymd_opt(2026, 3, 5)).await, r#""2026-03-05""#);
    assert_eq!(stored(&world, jiff::civil::date(2026, 3, 5)).await, r#""2026-03-05""#);
}

#[tokio::test]
async fn an_instant_of_the_time_crate_is_iso_text_only_when_its_field_asks() {
    #[derive(Serialize, Deserialize, PartialEq, Debug)]
    struct Paid(#[serde(with = "time::serde::rfc3339")] time::OffsetDateTime);
    let world = World::shared().await;
    let instant = time::macros::datetime!(2026-03-05 12:30 UTC);
    assert_eq!(stored(&world, Paid(instant)).await, r#""2026-03-05T12:30:00Z""#);
    assert_eq!(stored(&world, instant.date()).await, r#""2026-03-05""#);
    assert_eq!(stored(&world, instant).await, r#""2026-03-05 12:30:00.0 +00:00:00""#);
}

#[tokio::test]
async fn text_is_stored_byte_for_byte() {
    let world = World::shared().await;
    let tokens = world.kit().await.values::<String>("token").text();
    for text in ["a1-b2", "", "\"quoted\"", " line\r\n\0é"] {
        tokens.put(1, &text.into()).await.unwrap();
        assert_eq!(world.query::<String>(("GET", world.key("token:1"))).await, text);
        assert_eq!(tokens.get(1).await.unwrap().as_deref(), Some(text));
    }
}

#[tokio::test]
async fn a_hashed_id_is_its_sha_256() {
    let world = World::shared().await;
    world.kit().await.values::<u8>("login").hashed_ids().put("abc", &1).await.unwrap();
    let digest = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    assert_eq!(world.keys().await, [world.key(format!("login:{digest}"))]);
}
