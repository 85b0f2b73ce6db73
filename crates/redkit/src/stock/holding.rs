//! What an order has of an item.

use std::fmt;
use std::time::{Duration, SystemTime};

use percent_encoding::percent_decode;

use super::item::Item;
use super::ops;
use crate::engine::{Reply, Request};
use crate::error::Result;
use crate::key::{Id, KeyWriter};

/// The units of one item that one order has. Its times are the server's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holding {
    /// Whose they are.
    pub order: OrderId,
    /// How many.
    pub amount: u64,
    /// When they were taken or reserved.
    pub since: SystemTime,
    /// When they return to stock, if they are only reserved.
    pub reserved_until: Option<SystemTime>,
}

/// An order's id, read back from Redis. It is an [`Id`], so [`Stock::order`](crate::Stock::order) takes it.
/// It displays as its parts joined by `:`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OrderId(Vec<String>);

impl OrderId {
    /// One part for a plain id, and one for each member of a tuple.
    pub fn parts(&self) -> &[String] {
        &self.0
    }
}

impl Id for OrderId {
    fn write(&self, key: &mut KeyWriter) {
        self.0.iter().for_each(|part| part.write(key));
    }
}

impl fmt::Display for OrderId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join(":"))
    }
}

/// `order` is an id as it stands in keys.
pub(super) fn request(item: &Item, order: &[u8]) -> Request {
    item.request(&ops::LOOK).item_key(&item.record(order))
}

pub(super) fn read(reply: Reply, item: &Item, order: &[u8]) -> Result<Option<Holding>> {
    if reply == Reply::Nil {
        return Ok(None);
    }
    let holding = || {
        let Reply::List(fields) = reply else { return None };
        let [Reply::Int(amount), Reply::Int(since), Reply::Int(deadline)] = fields[..] else { return None };
        let time = |after_epoch| SystemTime::UNIX_EPOCH.checked_add(after_epoch);
        let parts = order.split(|&byte| byte == b':');
        Some(Holding {
            order: OrderId(parts.map(|part| percent_decode(part).decode_utf8_lossy().into_owned()).collect()),
            amount: amount.try_into().ok()?,
            since: time(Duration::from_micros(since.try_into().ok()?))?,
            reserved_until: match deadline {
                0 => None,
                _ => Some(time(Duration::from_millis(deadline.try_into().ok()?))?),
            },
        })
    };
    holding().map(Some).ok_or_else(|| Reply::unexpected(&item.record(order)))
}
