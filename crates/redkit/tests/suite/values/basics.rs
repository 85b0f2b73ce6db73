use futures_util::future::join_all;
use redkit::{Lifetime, Values};
use rig::{World, secs};

async fn seconds_left(values: &Values<u32>, id: &str) -> u64 {
    match values.lifetime(id).await.unwrap() {
        Lifetime::Left(left) => left.as_secs(),
        other => panic!("{id} is {other:?}"),
    }
}

#[tokio::test]
async fn a_value_is_set_read_replaced_and_deleted() {
    let world = World::shared().await;
    let scores = world.kit().await.values::<u32>("score");
    assert!(!scores.replace(7, &1, secs(60)).await.unwrap());
    assert_eq!(scores.get(7).await.unwrap(), None);

    scores.set(7, &2, secs(60)).await.unwrap();
    assert_eq!(scores.get("7").await.unwrap(), Some(2));
    assert!(scores.replace(7, &3, secs(60)).await.unwrap());
    assert_eq!(scores.get(7).await.unwrap(), Some(3));

    assert!(scores.delete(7).await.unwrap());
    assert!(!scores.delete(7).await.unwrap());
    assert_eq!(scores.lifetime(7).await.unwrap(), Lifetime::Absent);
}

#[tokio::test]
async fn a_value_without_a_ttl_of_its_own_lives_for_half_an_hour() {
    let world = World::shared().await;
    let scores = world.kit().await.values::<u32>("score");
    scores.put("default", &1).await.unwrap();
    scores.clone().ttl(secs(100)).put("chosen", &1).await.unwrap();
    assert!((1770..=1800).contains(&seconds_left(&scores, "default").await));
    assert!((70..=100).contains(&seconds_left(&scores, "chosen").await));
}

#[tokio::test]
async fn expire_and_get_and_extend_restart_a_lifetime_and_create_nothing() {
    let world = World::shared().await;
    let scores = world.kit().await.values::<u32>("score");
    assert!(!scores.expire("a", secs(60)).await.unwrap());
    assert_eq!(scores.get_and_extend("a", secs(60)).await.unwrap(), None);
    assert!(world.keys().await.is_empty());

    scores.set("a", &1, secs(60)).await.unwrap();
    assert!(scores.expire("a", secs(500)).await.unwrap());
    assert!((470..=500).contains(&seconds_left(&scores, "a").await));
    assert_eq!(scores.get_and_extend("a", secs(900)).await.unwrap(), Some(1));
    assert!((870..=900).contains(&seconds_left(&scores, "a").await));
}

#[tokio::test]
async fn set_if_absent_changes_neither_the_value_nor_the_lifetime_that_is_there() {
    let world = World::shared().await;
    world.permanent("score:b");
    let scores = world.kit().await.values::<u32>("score");
    assert!(scores.set_if_absent("a", &1, secs(60)).await.unwrap());
    assert!(scores.set_if_absent_forever("b", &2).await.unwrap());
    for id in ["a", "b"] {
        assert!(!scores.set_if_absent(id, &9, secs(900)).await.unwrap());
        assert!(!scores.set_if_absent_forever(id, &9).await.unwrap());
    }
    assert_eq!(scores.get_many(&["a", "b"]).await.unwrap(), [Some(1), Some(2)]);
    assert!(seconds_left(&scores, "a").await <= 60);
    assert_eq!(scores.lifetime("b").await.unwrap(), Lifetime::Forever);
}

#[tokio::test]
async fn of_a_hundred_racers_in_two_clients_one_sets_its_value() {
    let world = World::shared().await;
    let kits = [world.kit().await, world.kit().await];
    let event = ("order", "paid", 42, "message-1");
    let racers = (0..100).map(|racer| {
        let events = kits[racer % 2].values::<usize>("event");
        async move { events.set_if_absent(event, &racer, secs(3600)).await.unwrap().then_some(racer) }
    });
    let winners: Vec<_> = join_all(racers).await.into_iter().flatten().collect();
    assert_eq!(winners, [world.query::<usize>(("GET", world.key("event:order:paid:42:message-1"))).await]);
}

#[tokio::test]
async fn long_lists_keep_their_order_gaps_and_repeats() {
    let world = World::shared().await;
    let squares = world.patient_kit().await.values::<u32>("square");
    let entries: Vec<_> = (0..5000).step_by(2).map(|n| (n, n * n)).collect();
    squares.set_many(&entries, secs(60)).await.unwrap();

    let ids: Vec<u32> = (0..5000).rev().chain([4, 4]).collect();
    let expected: Vec<_> = ids.iter().map(|n| (n % 2 == 0).then_some(n * n)).collect();
    assert_eq!(squares.get_many(&ids).await.unwrap(), expected);
    assert_eq!(squares.get_many(&ids[..0]).await.unwrap(), []);
    assert_eq!(squares.delete_many(&ids).await.unwrap(), entries.len());
    assert!(world.keys().await.is_empty());
}

#[tokio::test]
async fn every_call_can_be_spawned_with_borrowed_ids() {
    let world = World::shared().await;
    world.permanent("name:");
    let names = world.kit().await.values::<String>("name");
    let task = async move {
        let (owned, value) = (String::from("a"), String::from("Ada"));
        let id = owned.as_str();
        names.set(id, &value, secs(60)).await?;
        names.put((id, &owned), &value).await?;
        names.set_many(&[(id, value.clone())], secs(60)).await?;
        names.set_if_absent(id, &value, secs(60)).await?;
        names.set_if_absent_forever(id, &value).await?;
        names.replace(id, &value, secs(60)).await?;
        names.expire(id, secs(60)).await?;
        let _ = names.lifetime(id).await?;
        names.get(id).await?;
        names.get_many(&[id]).await?;
        names.get_and_extend(id, secs(60)).await?;
        names.delete_many(&[id]).await?;
        names.delete((id, &owned)).await
    };
    assert!(tokio::spawn(task).await.unwrap().unwrap());
}
