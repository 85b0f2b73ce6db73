//! Units that return by themselves.

use futures_util::future::join_all;
use rig::{World, drop_points, eventually, millis, secs};

use super::{ITEM, helper, level, listed, stocked, taken};

#[tokio::test]
async fn an_abandoned_reservation_returns_once_and_cannot_be_confirmed() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.patient_kit().await, 5).await;
    let order = stock.order("gone");
    assert_eq!(order.reserve(ITEM, 5, millis(50)).await.unwrap(), taken(0));
    eventually(secs(5), "it lapses", async || order.holding(ITEM).await.unwrap().is_none()).await;
    assert_eq!(listed(&stock, ITEM).await, []);
    assert_eq!(stock.order("next").take(ITEM, 2).await.unwrap(), taken(3));
    assert!(!order.confirm(ITEM).await.unwrap());
    assert!(!order.give_back(ITEM).await.unwrap());
    assert_eq!(order.reserve(ITEM, 1, secs(60)).await.unwrap(), taken(2));
}

#[tokio::test]
async fn a_reservation_that_is_confirmed_or_taken_outlasts_its_hold() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, 10).await;
    let orders = ["confirmed", "taken", "returned", "abandoned"].map(|id| stock.order(id));
    for order in &orders {
        let _ = order.reserve(ITEM, 1, secs(3)).await.unwrap();
    }
    let holding = orders[3].holding(ITEM).await.unwrap().unwrap();
    assert!(holding.reserved_until.unwrap() >= holding.since + secs(3));
    assert!(orders[0].confirm(ITEM).await.unwrap());
    assert_eq!(orders[1].take(ITEM, 1).await.unwrap(), taken(6));
    assert!(orders[2].give_back(ITEM).await.unwrap());
    assert_eq!(orders[3].reserve(ITEM, 1, secs(600)).await.unwrap(), taken(7), "a repeat extends nothing");

    eventually(secs(10), "the last lapses", async || level(&stock).await > 7).await;
    assert_eq!(level(&stock).await, 8);
    assert!(orders[0].confirm(ITEM).await.unwrap());
    let deadlines: Vec<_> = listed(&stock, ITEM).await.iter().map(|holding| holding.reserved_until).collect();
    assert_eq!(deadlines, [None, None]);
}

#[tokio::test]
async fn a_mass_of_lapsed_reservations_is_all_back_before_the_next_answer() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.patient_kit().await, 2_500).await;
    join_all((0..2_500).map(async |buyer| stock.order(buyer).reserve(ITEM, 1, secs(600)).await.unwrap()))
        .await;
    // Scores of zero make them all lapse at one moment.
    let reserved = helper(&world, "reserved");
    world.primary(&reserved).await.run(("ZUNIONSTORE", &reserved, 1, &reserved, "WEIGHTS", 0)).await;
    assert_eq!(stock.order("all").take(ITEM, 2_500).await.unwrap(), taken(0));
}

#[tokio::test]
async fn a_reservation_dropped_at_any_await_strands_nothing() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, 100).await;
    for point in drop_points() {
        point.run(stock.order(point.to_string()).reserve(ITEM, 1, millis(50))).await;
    }
    eventually(secs(5), "all is back", async || level(&stock).await == 100).await;
}

#[tokio::test]
async fn the_items_of_one_script_call_share_its_allowance_of_lapses() {
    let world = World::with(rig::Setup::standalone()).await;
    let (kit, proxy) = world.proxied().await;
    let (stock, items) = (stocked(&world, &kit, 0).await, ["a", "b", "c"]);
    for item in items {
        stock.set_if_absent(item, 0).await.unwrap();
        let reserved = world.key(format!("aux:reserved:{{{}}}", world.key(format!("stock:sale:{item}"))));
        let lapsed: Vec<_> = (0..900).map(|order| (1, format!("1 {order}"))).collect();
        world.run(("ZADD", reserved, lapsed)).await;
    }
    let (order, runs) = (stock.order("all"), proxy.record("aux:orders"));
    for take in join_all(items.map(|item| order.take(item, 900))).await {
        assert_eq!(take.unwrap(), taken(0));
    }
    assert_eq!(runs.hits(), 3, "2,700 at 1,000 a run");
}
