//! A flash sale across processes.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use redkit::{ErrorKind, Order, Take};
use rig::{Child, Match, Role, World, secs};

use super::{ITEM, level, listed, stocked};

const PROCESSES: u32 = 4;
const BUYERS: u32 = 100_000;
const UNITS: usize = 1_000;

async fn buys(order: Order) -> bool {
    loop {
        match order.take(ITEM, 1).await {
            Ok(take) => return matches!(take, Take::Taken { .. }),
            Err(error) => {
                assert!(matches!(error.kind(), ErrorKind::OutcomeUnknown | ErrorKind::Unavailable), "{error}")
            }
        }
    }
}

/// Serves its share of the buyers, and every tenth of the next process's as well. Says who won.
async fn shop(mut role: Role) {
    let stock = role.builder().timeout(secs(20)).connect().await.unwrap().stock("sale");
    role.say("ready");
    let process: u32 = role.hear().await.parse().unwrap();
    let serves = |buyer: &u32| {
        buyer % PROCESSES == process
            || (buyer + 1) % PROCESSES == process && (buyer / PROCESSES).is_multiple_of(10)
    };
    let purchases =
        stream::iter((0..BUYERS).filter(serves)).map(async |buyer| (buyer, buys(stock.order(buyer)).await));
    let mut purchases = purchases.buffer_unordered(200);
    while let Some((buyer, won)) = purchases.next().await {
        if won {
            role.say(buyer);
        }
    }
    role.say("done");
}

#[tokio::test]
async fn a_hundred_thousand_buyers_in_four_processes_buy_exactly_the_thousand_units() {
    if let Some(role) = Role::of_this_process() {
        return shop(role).await;
    }
    let world = World::private().await;
    let stock = stocked(&world, &world.kit().await, UNITS as u64).await;
    let proxy = world.proxy();
    let test = std::thread::current().name().unwrap().to_owned();
    let spawn =
        |_| Child::spawn_with(&[&test, "--exact", "--nocapture"], "shop", &proxy.url(), world.prefix());
    let mut shops: Vec<_> = (0..PROCESSES).map(spawn).collect();
    for shop in &mut shops {
        assert_eq!(shop.hear().await, "ready");
    }
    // The first batches are those that win, so each process loses the reply for its second buyer.
    let lose_reply = |buyer| {
        let end = format!("}}:{buyer}");
        proxy.drop_reply(Match::when(move |call| call.args.iter().any(|arg| arg.ends_with(end.as_bytes()))))
    };
    let losses: Vec<_> = (PROCESSES..2 * PROCESSES).map(lose_reply).collect();
    shops.iter_mut().enumerate().for_each(|(process, shop)| shop.say(process));

    let mut winners = BTreeSet::new();
    for shop in &mut shops {
        while let Ok(buyer) = shop.hear().await.parse::<u32>() {
            winners.insert(buyer.to_string());
        }
    }
    assert!(losses.iter().all(|loss| loss.hits() == 1));
    assert_eq!((winners.len(), level(&stock).await), (UNITS, 0));
    let recorded: Vec<_> =
        listed(&stock, ITEM).await.iter().map(|holding| holding.order.to_string()).collect();
    assert_eq!((recorded.len(), BTreeSet::from_iter(recorded)), (UNITS, winners));
}
