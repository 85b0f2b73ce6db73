//! Random histories, held against plain integers.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use redkit::{ErrorKind, Stock, Take};
use rig::{World, secs};

use super::{ITEM, helper, listed, stocked, taken};

#[derive(Default)]
struct Model {
    level: u64,
    /// The amount of each order, and whether it is only reserved.
    orders: BTreeMap<u8, (u64, bool)>,
}

impl Model {
    fn take(&mut self, order: u8, amount: u64, reserves: bool) -> Result<Take, ErrorKind> {
        match self.orders.get_mut(&order) {
            Some((had, _)) if *had != amount => return Err(ErrorKind::Mismatch),
            Some((_, reserved)) => *reserved &= reserves,
            None if amount > self.level => return Ok(Take::Insufficient { left: self.level }),
            None => {
                self.level -= amount;
                self.orders.insert(order, (amount, reserves));
            }
        }
        Ok(taken(self.level))
    }

    fn confirm(&mut self, order: u8) -> bool {
        self.orders.get_mut(&order).map(|(_, reserved)| *reserved = false).is_some()
    }

    fn give_back(&mut self, order: u8) -> bool {
        self.orders.remove(&order).map(|(amount, _)| self.level += amount).is_some()
    }
}

/// Makes a few calls of one kind at once, so that they share a batch, often with the same order twice.
async fn step(world: &World, stock: &Stock, model: &mut Model, random: &mut fastrand::Rng, unit: u64) {
    let calls: Vec<_> = (0..random.u8(1..6)).map(|_| (random.u8(..8), random.u64(1..4) * unit)).collect();
    let orders = || calls.iter().map(|&(order, amount)| (stock.order(order), amount));
    match random.u8(..12) {
        kind @ 0..6 => {
            let reserves = kind < 3;
            let takes = orders().map(async |(order, amount)| match reserves {
                true => order.reserve(ITEM, amount, secs(3600)).await,
                false => order.take(ITEM, amount).await,
            });
            for (take, &(order, amount)) in join_all(takes).await.into_iter().zip(&calls) {
                assert_eq!(take.map_err(|error| error.kind()), model.take(order, amount, reserves));
            }
        }
        6..9 => {
            let answers =
                join_all(orders().map(async |(order, _)| order.give_back(ITEM).await.unwrap())).await;
            assert_eq!(answers, calls.iter().map(|call| model.give_back(call.0)).collect::<Vec<_>>());
        }
        9 => {
            let answers = join_all(orders().map(async |(order, _)| order.confirm(ITEM).await.unwrap())).await;
            assert_eq!(answers, calls.iter().map(|call| model.confirm(call.0)).collect::<Vec<_>>());
        }
        10 if model.level < 4 * unit => {
            model.level += 1;
            assert_eq!(stock.add(ITEM, 1).await.unwrap(), model.level);
        }
        _ => {
            for (order, _) in &calls {
                if let Some(&(amount, reserved)) = model.orders.get(order) {
                    // A deadline in the past stands in for the hour. What is taken for good has none to move.
                    world
                        .run(("ZADD", helper(world, "reserved"), "XX", 1, format!("{amount} {order}")))
                        .await;
                    if reserved {
                        model.give_back(*order);
                    }
                }
            }
        }
    }
}

#[tokio::test]
async fn any_history_agrees_with_the_model() {
    for (seed, unit) in [(1, 1), (2, 1), (3, (1 << 53) / 9)] {
        let world = World::shared().await;
        let (mut model, mut random) =
            (Model { level: 8 * unit, ..Model::default() }, fastrand::Rng::with_seed(seed));
        // A batch that is sent again for a slow replica answers with the level of that later moment.
        let stock = stocked(&world, &world.patient_kit().await, model.level).await;
        for _ in 0..20 {
            for _ in 0..15 {
                step(&world, &stock, &mut model, &mut random, unit).await;
            }
            assert_eq!(stock.level(ITEM).await.unwrap(), Some(model.level), "seed {seed}");
            let holdings = listed(&stock, ITEM).await;
            let mut orders: Vec<_> = holdings
                .iter()
                .map(|has| {
                    (has.order.to_string().parse().unwrap(), (has.amount, has.reserved_until.is_some()))
                })
                .collect();
            orders.sort_unstable();
            assert_eq!(orders, Vec::from_iter(model.orders.clone()), "seed {seed}");
        }
    }
}
