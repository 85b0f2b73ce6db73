//! Taking, giving back and listing.

use futures_util::future::join_all;
use redkit::{ErrorKind, Take};
use rig::{World, eventually, millis, secs};

use super::{ITEM, helper, level, listed, stocked, taken};

#[tokio::test]
async fn an_order_takes_once_gives_back_once_and_then_takes_afresh() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, 10).await;
    let order = stock.order("x");
    assert!(!order.give_back(ITEM).await.unwrap());
    assert_eq!(order.take(ITEM, 11).await.unwrap(), Take::Insufficient { left: 10 });
    assert_eq!(order.take(ITEM, 3).await.unwrap(), taken(7));
    assert_eq!(world.kit().await.stock("sale").order("x").take(ITEM, 3).await.unwrap(), taken(7));
    assert_eq!(order.take(ITEM, 4).await.unwrap_err().kind(), ErrorKind::Mismatch);
    assert!(order.give_back(ITEM).await.unwrap());
    assert!(!order.give_back(ITEM).await.unwrap());
    assert_eq!(order.take(ITEM, 10).await.unwrap(), taken(0));
    assert_eq!(order.take("toaster", 1).await.unwrap(), Take::NotStocked);
}

#[tokio::test]
async fn a_running_sale_is_refilled_only_on_purpose() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, 1).await;
    assert_eq!(stock.order(1).take(ITEM, 1).await.unwrap(), taken(0));
    assert!(!stock.set_if_absent(ITEM, 50).await.unwrap());
    assert_eq!(stock.add(ITEM, 5).await.unwrap(), 5);
    assert!(stock.remove(ITEM).await.unwrap());
    assert!(stock.order(1).give_back(ITEM).await.unwrap());
    assert_eq!(stock.level(ITEM).await.unwrap(), None, "a refund does not reopen a sale");
    assert!(!stock.remove(ITEM).await.unwrap());

    let starts = join_all((0..10).map(|_| stock.set_if_absent(ITEM, 0))).await;
    assert_eq!(starts.into_iter().filter(|start| *start.as_ref().unwrap()).count(), 1);
    assert_eq!((level(&stock).await, stock.add("toaster", 2).await.unwrap()), (0, 2));
}

#[tokio::test]
async fn one_of_a_hundred_buyers_gets_the_last_unit() {
    let world = World::shared().await;
    let stocks = [stocked(&world, &world.kit().await, 1).await, world.kit().await.stock("sale")];
    let takes =
        join_all((0..100).map(async |buyer| stocks[buyer % 2].order(buyer).take(ITEM, 1).await.unwrap()))
            .await;
    assert_eq!(takes.iter().filter(|take| **take == taken(0)).count(), 1);
    assert_eq!(takes.iter().filter(|take| **take == Take::Insufficient { left: 0 }).count(), 99);
    assert_eq!(level(&stocks[0]).await, 0);
}

#[tokio::test]
async fn the_listing_has_each_order_that_has_units_once_and_in_order() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.patient_kit().await, 10_000).await;
    for buyer in 0..150 {
        let _ = stock.order(buyer).take(ITEM, 1).await.unwrap();
    }
    join_all((150..900).map(async |buyer| stock.order(buyer).take(ITEM, 2).await.unwrap())).await;
    // More than a page of the log is given back, and one order of it comes again.
    join_all((0..100).map(async |buyer| assert!(stock.order(buyer).give_back(ITEM).await.unwrap()))).await;
    let _ = stock.order(7).take(ITEM, 9).await.unwrap();

    let holdings = listed(&stock, ITEM).await;
    let ids: Vec<u32> = holdings.iter().map(|holding| holding.order.to_string().parse().unwrap()).collect();
    assert_eq!(ids, (100..900).chain([7]).collect::<Vec<_>>());
    assert_eq!(holdings.iter().map(|holding| holding.amount).sum::<u64>(), 10_000 - level(&stock).await);
    assert_eq!(stock.order(7).holding(ITEM).await.unwrap().as_ref(), holdings.last());
}

#[tokio::test]
async fn awkward_ids_stay_apart_and_come_back_from_the_listing_as_they_were() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, 0).await;
    let ids = ["a", "{a}", "{}", "}a{", "a:b", "*", "a\nb", "5 é%41"];
    for item in ids {
        stock.add(item, 100).await.unwrap();
        for order in ids {
            let _ = stock.order(order).reserve(item, 1, secs(60)).await.unwrap();
        }
        assert_eq!(stock.order(("a", "b")).take(item, 1).await.unwrap(), taken(91));
        let holdings = listed(&stock, item).await;
        let parts: Vec<_> = holdings.iter().flat_map(|holding| holding.order.parts()).collect();
        assert_eq!(parts, [&ids[..], &["a", "b"]].concat());
        for holding in holdings {
            assert!(stock.order(&holding.order).give_back(item).await.unwrap());
        }
        assert_eq!(stock.level(item).await.unwrap(), Some(100));
    }
}

#[tokio::test]
async fn the_log_sheds_forgotten_orders_but_none_that_another_handle_remembers_longer() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, 10_000).await;
    let (brief, log) = (stock.clone().order_ttl(millis(150)), helper(&world, "orders"));
    let mut buyers = 0;
    eventually(secs(20), "old entries go while new ones come", async || {
        for _ in 0..20 {
            buyers += 1;
            let _ = brief.order(buyers).take(ITEM, 1).await.unwrap();
        }
        world.query::<u64>(("LLEN", &log)).await < buyers
    })
    .await;

    let _ = stock.order("lasting").take(ITEM, 1).await.unwrap();
    let _ = brief.order("passing").take(ITEM, 1).await.unwrap();
    eventually(secs(5), "only one order is remembered", async || listed(&stock, ITEM).await.len() == 1).await;
    assert!(world.query::<i64>(("PTTL", &log)).await > 600_000_000);
}

#[tokio::test]
async fn the_stored_format_stays_as_documented() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.patient_kit().await, 10).await;
    let (log, reserved, records) =
        (helper(&world, "orders"), helper(&world, "reserved"), helper(&world, "order"));
    let _ = stock.order("a").take(ITEM, 2).await.unwrap();
    let _ = stock.order("b").reserve(ITEM, 3, secs(60)).await.unwrap();
    let _ = stock.order("b").reserve(ITEM, 3, secs(60)).await.unwrap();
    assert!(stock.order("a").give_back(ITEM).await.unwrap());

    assert_eq!(world.query::<String>(("GET", world.key("stock:sale:kettle"))).await, "7");
    let fields = async |order: &str| -> Vec<String> {
        let text: String = world.query(("GET", format!("{records}:{order}"))).await;
        text.split(' ').map(str::to_owned).collect()
    };
    let (a, b) = (fields("a").await, fields("b").await);
    assert_eq!([&a[0], &a[1], &a[3], &b[0], &b[1]], ["returned", "2", "0", "reserved", "3"]);
    assert_eq!([a[2].len(), a[4].len(), a[5].len(), b[4].len(), b[5].len()], [16, 47, 1, 24, 24]);
    assert_eq!(world.query::<u64>(("ZSCORE", &reserved, "3 b")).await.to_string(), b[3]);
    let entries: Vec<String> = world.query(("LRANGE", &log, 0, -1)).await;
    assert_eq!(entries, [format!("{} 604800000 a", a[2]), format!("{} 604860000 b", b[2])]);
    for key in [log, format!("{records}:a"), format!("{records}:b")] {
        assert!((604_700_000..=604_860_000).contains(&world.query::<i64>(("PTTL", &key)).await), "{key}");
    }

    let stored = "taken 4 1700000000000000 0 +0123456789012345678901, =";
    world.run(("SET", format!("{records}:c"), stored, "PX", 60_000)).await;
    assert!(stock.order("c").give_back(ITEM).await.unwrap());
    assert_eq!(level(&stock).await, 11);
}

#[tokio::test]
async fn hashed_ids_reach_no_key() {
    let world = World::shared().await;
    world.permanent("stock:");
    let stock = world.kit().await.stock("cards").hashed_ids();
    stock.add("secret-card", 5).await.unwrap();
    assert_eq!(stock.order("secret-order").take("secret-card", 1).await.unwrap(), taken(4));
    assert!(!world.keys().await.iter().any(|key| key.contains("secret")));
    assert_eq!(listed(&stock, "secret-card").await[0].order.to_string().len(), 64);
}

#[tokio::test]
async fn calls_with_borrowed_ids_can_be_spawned() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, 1).await;
    let task = tokio::spawn(async move {
        let name = String::from(ITEM);
        let (item, order) = (name.as_str(), stock.order(&name));
        let _ = (stock.set_if_absent(item, 1).await?, stock.add(item, 1).await?, stock.level(item).await?);
        let _ =
            (order.reserve(item, 1, secs(9)).await?, order.take(item, 1).await?, order.confirm(item).await?);
        let _ = (order.holding(item).await?, stock.orders(item).next_page().await?);
        Ok::<_, redkit::Error>(order.give_back(item).await? && stock.remove(item).await?)
    });
    assert!(task.await.unwrap().unwrap());
}

#[tokio::test]
async fn takes_of_many_items_at_once_each_get_their_own_answer() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.patient_kit().await, 3).await;
    for item in ["reserved", "repeated", "unlogged"] {
        stock.set_if_absent(item, 3).await.unwrap();
    }
    assert_eq!(stock.order(9).reserve("reserved", 1, secs(600)).await.unwrap(), taken(2));
    assert_eq!(stock.order(2).take("repeated", 1).await.unwrap(), taken(2));
    let log = world.key(format!("aux:orders:{{{}}}", world.key("stock:sale:unlogged")));
    world.run(("SET", &log, "someone else's", "EX", 600)).await;

    let items = ["unlogged", ITEM, "reserved", "unknown", "repeated"];
    let calls = (1..=4).flat_map(|order| items.map(|item| (stock.order(order), item)));
    let takes = join_all(calls.map(async |(order, item)| order.take(item, 1).await)).await;
    let of = |item: usize| -> Vec<_> {
        takes
            .iter()
            .skip(item)
            .step_by(items.len())
            .map(|take| take.clone().map_err(|error| error.kind()))
            .collect()
    };
    let short = Take::Insufficient { left: 0 };
    assert_eq!(of(0), [Err(ErrorKind::Refused); 4]);
    assert_eq!(of(1), [taken(2), taken(1), taken(0), short].map(Ok));
    assert_eq!(of(2), [taken(1), taken(0), short, short].map(Ok));
    assert_eq!(of(3), [Ok(Take::NotStocked); 4]);
    assert_eq!(of(4), [taken(1), taken(1), taken(0), short].map(Ok));
    assert_eq!(stock.level("unlogged").await.unwrap(), Some(3));
    assert_eq!(stock.order(1).holding("unlogged").await.unwrap(), None);
    assert_eq!(listed(&stock, "repeated").await.len(), 3);
}

#[tokio::test]
async fn a_listing_keeps_its_place_while_the_front_of_the_log_is_cleared() {
    let world = World::shared().await;
    let stock = stocked(&world, &world.kit().await, 400).await;
    for buyer in 0..400 {
        let _ = stock.order(buyer).take(ITEM, 1).await.unwrap();
    }
    let (mut orders, mut seen, mut cleared) =
        (stock.orders(ITEM), Vec::new(), [0, 10, 64, 100, 65].into_iter());
    while let Some(page) = orders.next_page().await.unwrap() {
        seen.extend(page.iter().map(|holding| holding.order.to_string().parse::<u32>().unwrap()));
        world.run(("LTRIM", helper(&world, "orders"), cleared.next().unwrap_or(0), -1)).await;
    }
    assert_eq!(seen, Vec::from_iter(0..400));
}
