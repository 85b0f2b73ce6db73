//! Lost replies, late requests, outages and unsafe servers.

use redkit::ErrorKind;
use rig::{World, eventually, secs};

use super::{ITEM, level, stocked, taken};

#[tokio::test]
async fn a_take_and_a_refund_whose_replies_are_lost_count_once() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let stock = stocked(&world, &kit, 10).await;
    let order = stock.order("order-x");

    let lost = proxy.drop_reply("order-x");
    assert_eq!(order.take(ITEM, 1).await.unwrap(), taken(9));
    assert_eq!((lost.hits(), order.take(ITEM, 1).await.unwrap()), (1, taken(9)));

    let lost = proxy.drop_reply("order-x");
    assert!(order.give_back(ITEM).await.unwrap(), "the resend knows its own refund");
    assert!(!order.give_back(ITEM).await.unwrap());
    assert_eq!((lost.hits(), level(&stock).await), (1, 10));
}

#[tokio::test]
async fn a_request_that_arrives_again_late_undoes_nothing() {
    let world = World::shared().await;
    // With the usual timeout, a slow replica would have calls sent again.
    let (kit, proxy) = world.proxied_with(|client| client.timeout(secs(30))).await;
    let stock = stocked(&world, &kit, 10).await;
    let (order, node) = (stock.order("order-x"), world.primary(&world.key("stock:sale:kettle")).await);
    let sent = proxy.record("order-x");
    let replays_leave = async |units| {
        for request in sent.requests() {
            node.run(request.words()).await;
            assert_eq!(level(&stock).await, units);
        }
    };
    for _repeat in 0..2 {
        let _ = order.take(ITEM, 1).await.unwrap();
    }
    for _repeat in 0..2 {
        order.give_back(ITEM).await.unwrap();
    }
    assert_eq!(sent.hits(), 4);
    replays_leave(10).await;
    assert_eq!(order.take(ITEM, 4).await.unwrap(), taken(6));
    replays_leave(6).await;
}

#[tokio::test]
async fn an_addition_whose_reply_is_lost_is_not_sent_again() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let stock = stocked(&world, &kit, 10).await;
    let _lost = proxy.drop_reply("sale:kettle");
    assert_eq!(stock.add(ITEM, 5).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    assert_eq!(level(&stock).await, 15);
}

#[tokio::test]
async fn an_outage_is_an_error_and_never_a_sold_out_item() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    stocked(&world, &world.kit().await, 10).await;
    let (stock, order) = (kit.stock("sale"), kit.stock("sale").order(1));
    proxy.cut();
    let (take, refund, read) = tokio::join!(order.take(ITEM, 1), order.give_back(ITEM), stock.level(ITEM));
    for error in [take.unwrap_err(), refund.unwrap_err(), read.unwrap_err()] {
        assert!(matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown), "{error}");
        assert_eq!(error.key(), Some(&*world.key("stock:sale:kettle")));
    }
}

#[tokio::test]
async fn a_full_or_evicting_server_refuses_new_orders_and_still_refunds() {
    let world = World::private().await;
    let stock = stocked(&world, &world.kit().await, 10).await;
    for buyer in 1..=2 {
        let _ = stock.order(buyer).take(ITEM, 1).await.unwrap();
    }
    world.flush_scripts().await;

    world.run_on_primaries(("CONFIG", "SET", "maxmemory", 1)).await;
    assert_eq!(stock.order(3).take(ITEM, 1).await.unwrap_err().kind(), ErrorKind::Refused);
    assert_eq!(stock.order(1).take(ITEM, 1).await.unwrap(), taken(8));
    assert!(stock.order(1).give_back(ITEM).await.unwrap());

    world.run_on_primaries(("CONFIG", "SET", "maxmemory", "100mb")).await;
    world.run_on_primaries(("CONFIG", "SET", "maxmemory-policy", "volatile-lru")).await;
    let stock = world.kit().await.stock("sale");
    let refusal = stock.order(3).take(ITEM, 1).await.unwrap_err();
    assert!(refusal.to_string().contains("accept_eviction"), "{refusal}");
    assert!(stock.order(2).give_back(ITEM).await.unwrap());
    assert_eq!(level(&stock).await, 10);
}

#[tokio::test]
async fn a_take_counts_only_once_a_replica_has_it_and_then_survives_a_failover() {
    let world = World::replicated().await;
    let stock = stocked(&world, &world.kit().await, 10).await;
    let key = world.key("stock:sale:kettle");

    let replica = world.replica(&key).await;
    replica.freeze();
    assert_eq!(stock.order(1).take(ITEM, 3).await.unwrap_err().kind(), ErrorKind::OutcomeUnknown);
    replica.thaw();
    assert_eq!(stock.order(1).take(ITEM, 3).await.unwrap(), taken(7));

    world.fail_over_by_kill(&key).await;
    world.heal().await;
    eventually(secs(20), "the repeat is answered", async || stock.order(1).take(ITEM, 3).await.is_ok()).await;
    assert_eq!(level(&stock).await, 7);
}
