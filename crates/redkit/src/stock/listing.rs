//! Paging through an item's orders.

use std::time::{Duration, SystemTime};

use super::holding::{self, Holding};
use super::item::Item;
use super::ops;
use crate::client::Scope;
use crate::engine::{Reply, Request};
use crate::error::Result;
use crate::key::{Id, Key};
use crate::observe::Outcome;

/// An entry of the log names the orders of one batch: from 1 to 256.
const ENTRIES_PER_PAGE: u32 = 64;

/// The orders that have some of an item, read a page at a time. From [`Stock::orders`](crate::Stock::orders).
///
/// An order that keeps its units while the listing runs comes exactly once.
///
/// ```no_run
/// # async fn is_in_database(order: &redkit::OrderId) -> bool { true }
/// # async fn example(sale: &redkit::Stock) -> redkit::Result<()> {
/// let mut orders = sale.orders("kettle");
/// while let Some(page) = orders.next_page().await? {
///     for holding in page {
///         if !is_in_database(&holding.order).await {
///             println!("order {} has {} and is unknown", holding.order, holding.amount);
///         }
///     }
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Orders {
    scope: Scope,
    item: Result<Item>,
    /// Where the next `XRANGE` starts.
    start: Vec<u8>,
}

/// One entry of the log.
struct Entry {
    id: Vec<u8>,
    since: SystemTime,
    /// Their ids, one to a line.
    orders: Vec<u8>,
}

impl Orders {
    pub(super) fn new(scope: Scope, item: &impl Id) -> Self {
        Self { item: Item::new(&scope, item), scope, start: b"-".into() }
    }

    /// The next orders, at least one and at most 16,384; `None` after the last.
    ///
    /// After an error, or if the future is dropped, the next call gives the same page.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Holding>>> {
        let timer = self.scope.meter().timer();
        let page = async {
            let item = self.item.as_ref().map_err(Clone::clone)?;
            loop {
                let request = Request::new(&ops::READ_LOG, item.log()).arg(&self.start).arg("+");
                let entries =
                    self.scope.engine().call(request.arg("COUNT").arg(ENTRIES_PER_PAGE), entries).await?;
                let Some(last) = entries.last() else { return Ok(None) };
                let page = holdings(&self.scope, item, &entries).await?;
                self.start = [b"(", &last.id[..]].concat();
                if !page.is_empty() {
                    return Ok(Some(page));
                }
            }
        };
        timer.finish(page.await, |_| Outcome::Done)
    }
}

/// An order that took afresh is in the log twice; it counts where the log's time is that of its record.
async fn holdings(scope: &Scope, item: &Item, entries: &[Entry]) -> Result<Vec<Holding>> {
    let mut orders = Vec::new();
    for entry in entries {
        orders.extend(entry.orders.split(|&byte| byte == b'\n').map(|order| (order, entry.since)));
    }
    let requests = (0..orders.len()).map(|place| Ok(holding::request(item, orders[place].0)));
    let replies = scope.engine().call_all(requests, |reply, _| Ok(reply)).await?;
    let mut page = Vec::new();
    for (reply, (order, since)) in replies.into_iter().zip(orders) {
        page.extend(holding::read(reply, item, order)?.filter(|holding| holding.since == since));
    }
    Ok(page)
}

fn entries(reply: Reply, log: &Key) -> Result<Vec<Entry>> {
    let entry = |reply: Reply| {
        let [Reply::Bytes(id), Reply::List(fields)] = <[_; 2]>::try_from(reply.list(log).ok()?).ok()? else {
            return None;
        };
        let [_, Reply::Bytes(since), _, Reply::Bytes(orders)] = <[_; 4]>::try_from(fields).ok()? else {
            return None;
        };
        let since = Duration::from_micros(str::from_utf8(&since).ok()?.parse().ok()?);
        Some(Entry { id, since: SystemTime::UNIX_EPOCH.checked_add(since)?, orders })
    };
    reply.list(log)?.into_iter().map(|reply| entry(reply).ok_or_else(|| Reply::unexpected(log))).collect()
}
