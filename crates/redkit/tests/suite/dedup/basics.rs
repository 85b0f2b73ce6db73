use std::time::Duration;

use futures_util::future::join_all;
use redkit::ErrorKind::{Invalid, Refused};
use redkit::Split;
use rig::{World, eventually, millis, secs};

#[tokio::test]
async fn an_id_is_first_once_until_it_is_forgotten() {
    let world = World::shared().await;
    let coupons = world.kit().await.dedup("coupon", secs(60));
    let task = async move {
        let user = String::from("ada");
        let id = user.as_str();
        assert!(!coupons.contains(id).await?);
        assert_eq!((coupons.is_first(id).await?, coupons.is_first(id).await?), (true, false));
        assert!(coupons.contains(id).await?);
        assert_eq!((coupons.forget(id).await?, coupons.forget(id).await?), (true, false));

        assert_eq!(coupons.split(vec![id, "bob", "cy"]).await?.fresh, [id, "bob", "cy"]);
        assert_eq!(coupons.forget_many(&[id, "cy", "nobody"]).await?, 2);
        coupons.split(vec![id, "bob", "cy"]).await.map(|split| split.repeated == ["bob"])
    };
    assert!(tokio::spawn(task).await.unwrap().unwrap());
}

#[tokio::test]
async fn a_mark_is_a_plain_token_that_repeats_do_not_prolong() {
    let world = World::shared().await;
    let kit = world.kit().await;
    assert!(kit.dedup("event", secs(60)).is_first(("order", 7)).await.unwrap());
    assert!(!kit.dedup("event", secs(900)).is_first(("order", 7)).await.unwrap());
    let key = world.key("dedup:event:order:7");
    let token: String = world.query(("GET", &key)).await;
    assert!(token.len() == 22 && token.bytes().all(|byte| byte.is_ascii_graphic()), "{token}");
    assert!((30..=60).contains(&world.query::<i64>(("TTL", &key)).await));

    let brief = kit.dedup("brief", Duration::from_nanos(1));
    assert!(brief.is_first(1).await.unwrap());
    eventually(secs(2), "the mark expires", async || brief.is_first(1).await.unwrap()).await;
}

#[tokio::test]
async fn a_list_of_any_length_is_split_in_order() {
    let world = World::shared().await;
    let kit = world.patient_kit().await;
    for length in [0, 1, 2, 256, 257, 3000] {
        let serials = kit.dedup(&format!("serial{length}"), secs(60));
        let (old, new): (Vec<u32>, Vec<u32>) = (0..length).rev().partition(|n| n % 3 == 1);
        assert_eq!(serials.split(old.clone()).await.unwrap().fresh, old);

        let twice = (0..length).rev().chain(0..length).collect();
        let repeated = old.into_iter().chain(0..length).collect();
        assert_eq!(serials.split(twice).await.unwrap(), Split { fresh: new, repeated });
    }
}

#[tokio::test]
async fn of_a_hundred_racers_singly_and_in_lists_one_is_first() {
    let world = World::shared().await;
    let kits = [world.kit().await, world.kit().await];
    for (id, lists) in [("singly", 0), ("mixed", 50), ("listed", 100)] {
        let racers = (0..100).map(|racer| {
            let events = kits[racer % 2].dedup("event", secs(60));
            async move {
                if racer >= lists {
                    return usize::from(events.is_first(id).await.unwrap());
                }
                let split = events.split(vec![id, "other", id]).await.unwrap();
                split.fresh.iter().filter(|fresh| **fresh == id).count()
            }
        });
        assert_eq!(join_all(racers).await.into_iter().sum::<usize>(), 1, "{id}");
    }
}

#[tokio::test]
async fn bad_input_marks_nothing() {
    let world = World::shared().await;
    let kit = world.kit().await;
    for ttl in [Duration::ZERO, Duration::MAX] {
        rig::assert_fails(kit.dedup("event", ttl).is_first(1).await, Invalid, "dedup:event:1");
    }
    assert_eq!(kit.dedup("a b", secs(9)).split(Vec::<u8>::new()).await.unwrap_err().kind(), Invalid);
    assert_eq!(kit.dedup("event", secs(9)).split(vec!["a", ""]).await.unwrap_err().kind(), Invalid);
    assert!(world.keys().await.is_empty());
}

#[tokio::test]
async fn a_key_of_another_type_is_an_error_and_not_a_repeat() {
    let world = World::shared().await;
    let events = world.kit().await.dedup("event", secs(60));
    let key = world.key("dedup:event:list");
    world.run(("RPUSH", &key, "x")).await;
    world.run(("EXPIRE", &key, 60)).await;

    let (wrong, good) = tokio::join!(events.is_first("list"), events.is_first("good"));
    assert!(good.unwrap());
    let in_a_list = events.split(vec!["a", "good", "list", "b"]).await.unwrap_err();
    for error in [wrong.unwrap_err(), in_a_list, events.is_first("list").await.unwrap_err()] {
        assert_eq!((error.kind(), error.key()), (Refused, Some(&*key)));
    }
    assert_eq!(events.split(vec!["a", "good", "b"]).await.unwrap().fresh, ["a", "b"]);
}

#[tokio::test]
async fn marks_are_refused_where_they_could_be_evicted() {
    let world = World::private_with(&["--maxmemory", "64mb", "--maxmemory-policy", "volatile-lru"]).await;
    let kit = world.kit().await;
    assert_eq!(kit.dedup("event", secs(60)).is_first(1).await.unwrap_err().kind(), Refused);
    assert!(kit.values::<u8>("event").set_if_absent(1, &1, millis(900)).await.unwrap());

    let daring = world.builder().accept_eviction().connect().await.unwrap();
    assert!(daring.dedup("event", secs(60)).is_first(1).await.unwrap());
}
