//! Stock, reservations and the listing of orders.

mod bad_input;
mod faults;
mod model;
mod orders;
mod reservations;
mod sale;

use redkit::{Holding, Redkit, Stock, Take};
use rig::World;

const ITEM: &str = "kettle";

/// The stock `sale`, with `units` of [`ITEM`].
async fn stocked(world: &World, kit: &Redkit, units: u64) -> Stock {
    // This also excuses the helper keys, whose expiry the test of the stored format checks.
    world.permanent("stock:sale:");
    let stock = kit.stock("sale");
    assert!(stock.set_if_absent(ITEM, units).await.unwrap());
    stock
}

async fn level(stock: &Stock) -> u64 {
    stock.level(ITEM).await.unwrap().unwrap()
}

fn taken(left: u64) -> Take {
    Take::Taken { left }
}

/// A helper key of [`ITEM`].
fn helper(world: &World, role: &str) -> String {
    world.key(format!("aux:{role}:{{{}}}", world.key("stock:sale:kettle")))
}

async fn listed(stock: &Stock, item: &str) -> Vec<Holding> {
    let (mut orders, mut all) = (stock.orders(item), Vec::new());
    while let Some(page) = orders.next_page().await.unwrap() {
        assert!(!page.is_empty());
        all.extend(page);
    }
    all
}
