//! Paging through an item's orders.

use std::time::{Duration, SystemTime};

use super::holding::{self, Holding};
use super::item::Item;
use super::ops;
use crate::client::Scope;
use crate::engine::{Reply, Request};
use crate::error::Result;
use crate::key::Id;
use crate::observe::Outcome;

/// An entry of the log names the orders of one batch: from 1 to 256.
const ENTRIES_PER_PAGE: usize = 64;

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
    /// The last entry that was read, and its place then. Since then it can only have moved to the front.
    last: Vec<u8>,
    place: usize,
}

impl Orders {
    pub(super) fn new(scope: Scope, item: &impl Id) -> Self {
        Self { item: Item::new(&scope, item), scope, last: Vec::new(), place: 0 }
    }

    /// The next orders, at least one and at most 16,384; `None` after the last.
    ///
    /// After an error, or if the future is dropped, the next call gives the same page.
    pub async fn next_page(&mut self) -> Result<Option<Vec<Holding>>> {
        let scope = self.scope.clone();
        let timer = scope.meter().timer();
        let page = async {
            let item = &self.item.clone()?;
            loop {
                let (mut entries, place) = self.unread(item).await?;
                let page = holdings(&self.scope, item, &entries).await?;
                let Some(last) = entries.pop() else { return Ok(None) };
                (self.last, self.place) = (last, place + entries.len());
                if !page.is_empty() {
                    return Ok(Some(page));
                }
            }
        };
        timer.finish(page.await, |_| Outcome::Done)
    }

    /// The entries after the last one read, and the place of the first of them.
    async fn unread(&self, item: &Item) -> Result<(Vec<Vec<u8>>, usize)> {
        let mut start = self.place;
        loop {
            let request = Request::new(&ops::READ_LOG, item.log()).arg(start).arg(start + ENTRIES_PER_PAGE);
            let entries = self.scope.engine().call(request, Reply::list).await?.into_iter();
            let mut entries: Vec<_> = entries.filter_map(|entry| entry.bytes(&item.key).ok()?).collect();
            match entries.iter().position(|entry| *entry == self.last) {
                Some(ENTRIES_PER_PAGE) => start += ENTRIES_PER_PAGE,
                Some(found) => return Ok((entries.split_off(found + 1), start + found + 1)),
                // It has been cleared, and so has all that was before it.
                None if start == 0 => {
                    entries.truncate(ENTRIES_PER_PAGE);
                    return Ok((entries, 0));
                }
                None => start = start.saturating_sub(ENTRIES_PER_PAGE),
            }
        }
    }
}

/// An order that took afresh is in the log twice; it counts where the log's time is that of its record.
async fn holdings(scope: &Scope, item: &Item, entries: &[Vec<u8>]) -> Result<Vec<Holding>> {
    let mut orders = Vec::new();
    for entry in entries {
        let (since, ids) = parse(entry).ok_or_else(|| Reply::unexpected(&item.log()))?;
        orders.extend(ids.split(|&byte| byte == b'\n').map(|order| (order, since)));
    }
    let requests = (0..orders.len()).map(|place| Ok(holding::request(item, orders[place].0)));
    let replies = scope.engine().call_all(requests, |reply, _| Ok(reply)).await?;
    let mut page = Vec::new();
    for (reply, (order, since)) in replies.into_iter().zip(orders) {
        page.extend(holding::read(reply, item, order)?.filter(|holding| holding.since == since));
    }
    Ok(page)
}

/// The time of an entry, and its orders' ids, one to a line.
fn parse(entry: &[u8]) -> Option<(SystemTime, &[u8])> {
    let mut fields = entry.splitn(3, |&byte| byte == b' ');
    let since = Duration::from_micros(str::from_utf8(fields.next()?).ok()?.parse().ok()?);
    Some((SystemTime::UNIX_EPOCH.checked_add(since)?, fields.nth(1)?))
}
