//! Stock and balances: taken once for each order, never below zero, with no lock.

mod holding;
mod item;
mod listing;
mod ops;
mod order;

use std::time::Duration;

pub use holding::{Holding, OrderId};
use item::{Item, says};
pub use listing::Orders;
pub use order::{Order, Take};

use crate::amount;
use crate::client::{Redkit, Scope};
use crate::engine::{Op, Reply, Request};
use crate::error::{Error, Result};
use crate::key::{Id, Kind};
use crate::observe::Outcome;

/// Counts that orders take from: units of a product, seats, an account's credits.
///
/// ```
/// use redkit::Take;
///
/// # #[tokio::main] async fn main() -> redkit::Result<()> {
/// # let kit = redkit::testing::kit().await?;
/// let sale = kit.stock("sale");
/// sale.set_if_absent("kettle", 10).await?;
///
/// let order = sale.order(4711);
/// assert_eq!(order.take("kettle", 2).await?, Take::Taken { left: 8 });
/// assert_eq!(order.take("kettle", 2).await?, Take::Taken { left: 8 }); // a repeat changes nothing
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Stock {
    scope: Scope,
    order_ttl: Duration,
}

impl Redkit {
    /// The stock called `name`, with its levels at the keys `prefix:stock:name:item`.
    pub fn stock(&self, name: &str) -> Stock {
        Stock { scope: self.scope(Kind::Stock, name), order_ttl: Duration::from_secs(7 * 24 * 3600) }
    }
}

impl Stock {
    /// How long an order is remembered: so long, its repeats change nothing and it can be given back.
    /// Default: 7 days.
    #[must_use]
    pub fn order_ttl(mut self, ttl: Duration) -> Self {
        self.order_ttl = ttl;
        self
    }

    /// Stores a SHA-256 of each item's and order's id, for ids that are secrets. A [`Holding`] then has
    /// the digest in place of its order's id.
    #[must_use]
    pub fn hashed_ids(mut self) -> Self {
        self.scope = self.scope.hashed_ids();
        self
    }

    /// Stocks `item` unless it is stocked already, even with nothing left, so every instance can call it
    /// at start-up without refilling a running sale. A level never expires; see [`remove`](Self::remove).
    ///
    /// If the future is dropped, the item may have been stocked.
    pub async fn set_if_absent(&self, item: impl Id, amount: u64) -> Result<bool> {
        let timer = self.scope.meter().timer();
        let level = self.on_level(&ops::RAISE_LEVEL, "start", &item, amount).await;
        timer.finish(level.map(|level| level.is_some()), |_| Outcome::Done)
    }

    /// Adds to the level, which starts from zero if the item is not stocked, and returns the new one. It
    /// is [`Refused`](crate::ErrorKind::Refused) if that would be above 2^53.
    ///
    /// Each call adds again. If the future is dropped, or the error is
    /// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown), it may have added.
    pub async fn add(&self, item: impl Id, amount: u64) -> Result<u64> {
        let timer = self.scope.meter().timer();
        let level = self.on_level(&ops::RAISE_LEVEL, "add", &item, amount).await;
        timer.finish(level.map(Option::unwrap_or_default), |_| Outcome::Done)
    }

    /// How much can be taken now; `None` if the item is not stocked. The future can be dropped.
    pub async fn level(&self, item: impl Id) -> Result<Option<u64>> {
        let timer = self.scope.meter().timer();
        timer.finish(self.on_level(&ops::READ_LEVEL, "read", &item, 0).await, |_| Outcome::Done)
    }

    /// Ends a sale: deletes the level and its open reservations. False if there was neither. Orders are
    /// still remembered for their [`order_ttl`](Self::order_ttl).
    ///
    /// If the future is dropped, the item may have been removed.
    pub async fn remove(&self, item: impl Id) -> Result<bool> {
        let request = || {
            let item = Item::new(&self.scope, &item)?;
            Ok(Request::new(&ops::REMOVE, item.key.clone()).item_key(&item.reservations()))
        };
        self.scope.write(request).await
    }

    /// The order with this id, through which stock is taken and given back.
    pub fn order(&self, order: impl Id) -> Order {
        Order::new(self.clone(), &order)
    }

    /// The remembered orders that have some of `item`, oldest first, to reconcile with a database.
    pub fn orders(&self, item: impl Id) -> Orders {
        Orders::new(self.scope.clone(), &item)
    }

    async fn on_level(
        &self,
        op: &'static Op,
        action: &str,
        item: &impl Id,
        amount: u64,
    ) -> Result<Option<u64>> {
        let item = Item::new(&self.scope, item)?;
        let amount = amount::or_zero("amount", amount).map_err(|error| error.about(&item.key))?;
        match self.scope.engine().send(item.request(op).batch_arg(action).arg(amount)).await?.reply {
            Reply::Nil => Ok(None),
            reply if says(&reply, "overflow") => {
                Err(Error::refused("the level would be above 2^53").about(&item.key))
            }
            reply => item.level(&reply).map(Some),
        }
    }
}
