//! Hashes.

use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use redkit::ErrorKind::{Decode, Invalid, OutcomeUnknown, Refused};
use rig::{World, secs};

#[tokio::test]
async fn fields_are_put_read_removed_and_deleted() {
    let world = World::shared().await;
    let carts = world.kit().await.hashes::<u32>("cart");
    let task = async move {
        let user = String::from("ada");
        let id = user.as_str();
        assert!(carts.get_all(id).await?.is_empty());
        carts.put(id, "tea", &1).await?;
        carts.put(id, "tea", &2).await?;
        carts.put(id, "milk", &3).await?;
        assert_eq!((carts.get(id, "tea").await?, carts.get(id, "jam").await?), (Some(2), None));
        assert_eq!(carts.get_all(id).await?, HashMap::from([("tea".into(), 2), ("milk".into(), 3)]));

        assert_eq!((carts.remove(id, "tea").await?, carts.remove(id, "tea").await?), (true, false));
        assert_eq!((carts.delete(id).await?, carts.delete(id).await?), (true, false));
        carts.get(id, "milk").await
    };
    assert_eq!(tokio::spawn(task).await.unwrap().unwrap(), None);
}

#[tokio::test]
async fn field_names_are_plain_and_values_are_json_or_text() {
    let world = World::shared().await;
    let notes = world.kit().await.hashes::<String>("note");
    notes.put(7, "a:{b} é", &"json".into()).await.unwrap();
    notes.text().put(7, "plain", &"text".into()).await.unwrap();
    let stored: HashMap<String, String> = world.query(("HGETALL", world.key("hash:note:7"))).await;
    assert_eq!(
        stored,
        HashMap::from([("a:{b} é".into(), "\"json\"".into()), ("plain".into(), "text".into())])
    );
}

#[tokio::test]
async fn a_hash_lives_for_its_ttl_from_the_last_change() {
    let world = World::shared().await;
    let counts = world.kit().await.hashes::<i64>("count");
    let lives_for = async |seconds: i64| {
        let left: i64 = world.query(("TTL", world.key("hash:count:1"))).await;
        assert!((seconds - 30..=seconds).contains(&left), "{left} s left, not {seconds}");
    };
    counts.put(1, "a", &1).await.unwrap();
    lives_for(1800).await;
    counts.clone().ttl(secs(100)).increment(1, "b", 1).await.unwrap();
    lives_for(100).await;
    assert!(!counts.remove(1, "absent").await.unwrap());
    lives_for(100).await;
    assert!(counts.remove(1, "a").await.unwrap());
    lives_for(1800).await;
}

#[tokio::test]
async fn concurrent_increments_each_get_their_own_sum() {
    let world = World::shared().await;
    let likes = world.kit().await.hashes::<i64>("like");
    let sums = join_all((0..600).map(|_| likes.increment(1, "up", 1))).await;
    let mut sums: Vec<_> = sums.into_iter().map(Result::unwrap).collect();
    sums.sort_unstable();
    assert_eq!(sums, Vec::from_iter(1..=600));
    assert_eq!(likes.increment(1, "up", -601).await.unwrap(), -1);
}

#[tokio::test]
async fn sums_are_exact_until_they_would_overflow() {
    let world = World::shared().await;
    let counts = world.kit().await.hashes::<i64>("count");
    counts.put(1, "n", &(i64::MAX - 2)).await.unwrap();
    assert_eq!(counts.increment(1, "n", 1).await.unwrap(), i64::MAX - 1);
    assert_eq!(counts.increment(1, "n", 2).await.unwrap_err().kind(), Refused);
    assert_eq!(counts.increment(1, "n", i64::MIN).await.unwrap_err().kind(), Invalid);
    assert_eq!(counts.get(1, "n").await.unwrap(), Some(i64::MAX - 1));
}

#[tokio::test]
async fn an_increment_whose_reply_is_lost_counts_once() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let likes = kit.hashes::<i64>("like");
    let _lost = proxy.drop_reply("like:1");
    assert_eq!(likes.increment(1, "up", 1).await.unwrap_err().kind(), OutcomeUnknown);
    assert_eq!(likes.get(1, "up").await.unwrap(), Some(1));
}

#[tokio::test]
async fn a_key_of_another_type_is_left_alone_and_harms_no_other_call() {
    let world = World::shared().await;
    let counts = world.kit().await.hashes::<i64>("count");
    let key = world.key("hash:count:text");
    world.run(("SET", &key, "x", "EX", 60)).await;

    let (wrong, good) = tokio::join!(counts.put("text", "a", &1), counts.put("good", "a", &1));
    good.unwrap();
    for error in [
        wrong.unwrap_err(),
        counts.get("text", "a").await.unwrap_err(),
        counts.get_all("text").await.unwrap_err(),
        counts.remove("text", "a").await.unwrap_err(),
        counts.increment("text", "a", 1).await.unwrap_err(),
    ] {
        assert_eq!((error.kind(), error.key()), (Refused, Some(&*key)));
    }
    assert!(world.query::<i64>(("TTL", &key)).await <= 60);
}

#[tokio::test]
async fn bad_fields_lifetimes_and_stored_values_are_errors() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let counts = kit.hashes::<i64>("count");
    for field in [String::new(), "x".repeat(1025)] {
        assert_eq!(counts.put(1, &field, &1).await.unwrap_err().kind(), Invalid);
    }
    for ttl in [Duration::ZERO, Duration::MAX] {
        rig::assert_fails(counts.clone().ttl(ttl).put(1, "a", &1).await, Invalid, "hash:count:1");
    }
    rig::assert_fails(counts.increment(1, "a", i64::MIN).await, Invalid, "hash:count:1");
    let too_big = "x".repeat(8 * 1024 * 1024 + 1);
    assert_eq!(kit.hashes("count").text().put(1, "a", &too_big).await.unwrap_err().kind(), Invalid);
    assert!(world.keys().await.is_empty());

    kit.hashes::<String>("count").put(1, "a", &"words".into()).await.unwrap();
    assert_eq!(counts.get(1, "a").await.unwrap_err().kind(), Decode);
    assert_eq!(counts.get_all(1).await.unwrap_err().kind(), Decode);
    assert_eq!(counts.increment(1, "a", 1).await.unwrap_err().kind(), Refused);
}
