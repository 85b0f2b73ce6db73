//! Bad arguments, the edges of what is exact, and keys that are not ours.

use std::time::Duration;

use redkit::{ErrorKind, Take};
use rig::{World, secs};

use super::{ITEM, helper, level, stocked, taken};

const MOST: u64 = 1 << 53;

#[tokio::test]
async fn bad_arguments_are_invalid_and_name_the_cause() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let stock = stocked(&world, &kit, 10).await;
    let order = stock.order(1);
    for (result, cause) in [
        (order.take(ITEM, 0).await, "amount is zero"),
        (order.take(ITEM, MOST + 1).await, "above 2^53"),
        (order.take("", 1).await, "id is empty"),
        (stock.order("").take(ITEM, 1).await, "id is empty"),
        (stock.order("x".repeat(2000)).take(ITEM, 1).await, "longer than 1 KiB"),
        (order.reserve(ITEM, 1, secs(0)).await, "hold is zero"),
        (order.reserve(ITEM, 1, Duration::MAX).await, "100 years"),
        (stock.clone().order_ttl(secs(0)).order(1).take(ITEM, 1).await, "ttl is zero"),
        (kit.stock("no spaces").order(1).take(ITEM, 1).await, "name"),
        (stock.add(ITEM, u64::MAX).await.map(taken), "above 2^53"),
    ] {
        let error = result.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(level(&stock).await, 10);

    for (buyer, time) in [Duration::from_nanos(1), secs(100 * 365 * 86_400)].into_iter().enumerate() {
        let take = stock.clone().order_ttl(time).order(buyer).reserve(ITEM, 1, time).await.unwrap();
        assert!(matches!(take, Take::Taken { .. }));
    }
}

#[tokio::test]
async fn the_largest_amounts_are_exact_even_when_a_refund_passes_the_limit() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, MOST).await;
    assert_eq!(stock.add(ITEM, 1).await.unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(stock.order(1).take(ITEM, 1).await.unwrap(), taken(MOST - 1));
    assert_eq!(stock.order(2).take(ITEM, MOST).await.unwrap(), Take::Insufficient { left: MOST - 1 });
    assert_eq!(stock.order(2).take(ITEM, MOST - 1).await.unwrap(), taken(0));
    assert_eq!(stock.add(ITEM, MOST).await.unwrap(), MOST);
    assert!(stock.order(1).give_back(ITEM).await.unwrap());
    assert_eq!(level(&stock).await, MOST + 1);
    assert!(stock.order(2).give_back(ITEM).await.unwrap());
    assert_eq!(stock.order(3).take(ITEM, 3).await.unwrap(), taken(2 * MOST - 3));
    assert_eq!(stock.order(4).take(ITEM, MOST).await.unwrap(), taken(MOST - 3));
}

#[tokio::test]
async fn a_key_that_is_not_ours_is_named_and_costs_no_stock() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, 10).await;
    let record = format!("{}:1", helper(&world, "order"));
    let level_key = world.key("stock:sale:kettle");
    for key in [&level_key, &record, &helper(&world, "orders"), &helper(&world, "reserved")] {
        world.run(("DEL", key)).await;
        world.run(("SADD", key, "stray")).await;
        let error = stock.order(1).take(ITEM, 1).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Refused && error.to_string().contains(key), "{error}");
        world.run(("DEL", key)).await;
        assert_eq!(stock.set_if_absent(ITEM, 10).await.unwrap(), *key == level_key);
        assert_eq!(level(&stock).await, 10);
    }

    world.run(("SET", &record, "stray")).await;
    let (spoilt, sound) = (stock.order(1), stock.order(2));
    let (bad, good) = tokio::join!(spoilt.take(ITEM, 1), sound.take(ITEM, 1));
    assert_eq!(good.unwrap(), taken(9));
    for error in
        [bad.unwrap_err(), spoilt.give_back(ITEM).await.unwrap_err(), spoilt.holding(ITEM).await.unwrap_err()]
    {
        assert_eq!((error.kind(), error.key()), (ErrorKind::Decode, Some(&*record)));
    }
    for stray in ["-3", "1.5", "many", ""] {
        world.run(("SET", &level_key, stray)).await;
        assert_eq!(sound.take(ITEM, 1).await.unwrap_err().kind(), ErrorKind::Decode);
        assert_eq!(stock.set_if_absent(ITEM, 1).await.unwrap_err().kind(), ErrorKind::Decode);
    }
}
