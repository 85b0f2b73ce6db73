//! What one order takes, reserves and gives back.

use std::time::Duration;

use super::holding::{self, Holding};
use super::item::{Item, says};
use super::{Stock, ops};
use crate::amount;
use crate::engine::{Reply, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Id, Key};
use crate::observe::Outcome;
use crate::span::Span;

/// The answer to [`Order::take`] and [`Order::reserve`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "the order may have got nothing"]
pub enum Take {
    /// The order has its units, from this call or an earlier one.
    Taken {
        /// The level now.
        left: u64,
    },
    /// Too little is left, and nothing was taken. The order may try again.
    Insufficient {
        /// The level now.
        left: u64,
    },
    /// The item has no level.
    NotStocked,
}

/// One order's dealings with a [`Stock`]. It has each item at most once, so any call can be repeated, from
/// any process, until its outcome is known.
///
/// ```no_run
/// # use std::time::Duration;
/// # async fn pay() -> bool { true }
/// # async fn example(kit: &redkit::Redkit) -> redkit::Result<()> {
/// let order = kit.stock("seats").order(4711);
/// if let redkit::Take::Taken { .. } = order.reserve("stalls", 2, Duration::from_secs(600)).await? {
///     if !pay().await {
///         order.give_back("stalls").await?;
///     } else if !order.confirm("stalls").await? {
///         println!("paid too late: take the seats afresh, or refund");
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Order {
    stock: Stock,
    /// As it stands in keys.
    id: Result<Key>,
}

impl Order {
    pub(super) fn new(stock: Stock, id: &impl Id) -> Self {
        let id = stock.scope.stem().and_then(|stem| Ok(stock.scope.key(id)?.after(stem).into()));
        Self { stock, id }
    }

    /// Takes all of `amount` or nothing. If the order has the item already, nothing more is taken (a
    /// reservation is confirmed), and another amount is [`Mismatch`](ErrorKind::Mismatch). After
    /// [`give_back`](Self::give_back) it takes afresh.
    ///
    /// If the future is dropped, or the error is [`OutcomeUnknown`](ErrorKind::OutcomeUnknown), the order
    /// may have its units: repeat the call, or give them back.
    pub async fn take(&self, item: impl Id, amount: u64) -> Result<Take> {
        let timer = self.stock.scope.meter().timer();
        timer.finish(self.obtain(&item, amount, None).await, outcome)
    }

    /// As [`take`](Self::take), but the units return by themselves unless [`confirm`](Self::confirm) is
    /// called within `hold`. A repeat does not extend that time.
    ///
    /// If the future is dropped, the units are kept from others for `hold` at most.
    pub async fn reserve(&self, item: impl Id, amount: u64, hold: Duration) -> Result<Take> {
        let timer = self.stock.scope.meter().timer();
        timer.finish(self.obtain(&item, amount, Some(hold)).await, outcome)
    }

    /// Keeps a reservation for good. True if the order now has the item, also on a repeat; false if the
    /// reservation has lapsed, was given back or was never made.
    ///
    /// If the future is dropped, it may have been confirmed.
    pub async fn confirm(&self, item: impl Id) -> Result<bool> {
        let timer = self.stock.scope.meter().timer();
        let confirmed = self.settle(&item, "taken").await;
        timer.finish(confirmed, |&confirmed| if confirmed { Outcome::Done } else { Outcome::Lost })
    }

    /// Returns what the order has taken or reserved of `item`. False if it had nothing, as on a repeat.
    ///
    /// If the future is dropped, the units may have been returned.
    pub async fn give_back(&self, item: impl Id) -> Result<bool> {
        let timer = self.stock.scope.meter().timer();
        let returned = self.settle(&item, "returned").await;
        timer.finish(returned, |&returned| if returned { Outcome::Released } else { Outcome::Done })
    }

    /// What the order has of `item` now. It changes nothing, so the future can be dropped.
    pub async fn holding(&self, item: impl Id) -> Result<Option<Holding>> {
        let timer = self.stock.scope.meter().timer();
        let holding = async {
            let (item, id) = (Item::new(&self.stock.scope, &item)?, self.id()?);
            let answer = self.stock.scope.engine().send(holding::request(&item, id)).await?;
            holding::read(answer.reply, &item, id)
        };
        timer.finish(holding.await, |_| Outcome::Done)
    }

    fn id(&self) -> Result<&[u8]> {
        self.id.as_ref().map(Key::as_bytes).map_err(Clone::clone)
    }

    fn ttl(&self) -> Result<u64> {
        Span::positive("order's ttl", self.stock.order_ttl).map(Span::millis)
    }

    #[inline]
    async fn obtain(&self, item: &impl Id, amount: u64, hold: Option<Duration>) -> Result<Take> {
        let scope = &self.stock.scope;
        let item = Item::new(scope, item)?;
        let record = item.record(self.id()?);
        let check = || {
            amount::positive("amount", amount)?;
            let hold = hold.map_or(Ok(0), |hold| Span::positive("hold", hold).map(Span::millis))?;
            Ok((self.ttl()? + hold, hold))
        };
        let (ttl, hold) = check().map_err(|error: Error| error.about(&item.key))?;
        let ticket = {
            let take = Request::new(&ops::TAKE, item.key.clone()).batch_arg(ttl).batch_arg(hold).arg(amount);
            scope.engine().send(take.group_key(&item.log()).group_key(&item.reservations()).item_key(&record))
        };
        match ticket.await?.reply {
            Reply::Nil => Ok(Take::NotStocked),
            Reply::Int(short @ ..0) => Ok(Take::Insufficient { left: (!short).unsigned_abs() }),
            reply if says(&reply, "mismatch") => {
                let cause = format!("the order already has another amount of this item than {amount}");
                Err(Error::new(ErrorKind::Mismatch, cause).about(&record))
            }
            reply if says(&reply, "stray record") => Err(Reply::unexpected(&record)),
            reply => Ok(Take::Taken { left: item.level(&reply)? }),
        }
    }

    async fn settle(&self, item: &impl Id, state: &str) -> Result<bool> {
        let scope = &self.stock.scope;
        let item = Item::new(scope, item)?;
        let (record, token) = (item.record(self.id()?), scope.runtime().tokens.next());
        let ttl = self.ttl().map_err(|error| error.about(&item.key))?;
        let request =
            item.request(&ops::SETTLE).batch_arg(ttl).batch_arg(state).item_key(&record).arg(&token);
        let reply = scope.engine().send(request).await?.reply;
        Ok(reply.int(if says(&reply, "stray record") { &record } else { &item.key })? == 1)
    }
}

fn outcome(take: &Take) -> Outcome {
    match take {
        Take::Taken { .. } => Outcome::Allowed,
        Take::Insufficient { .. } => Outcome::Denied,
        Take::NotStocked => Outcome::Absent,
    }
}
