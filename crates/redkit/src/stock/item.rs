//! One item's keys, and what its scripts reply.

use crate::client::Scope;
use crate::engine::{Op, Reply, Request};
use crate::error::Result;
use crate::key::{Id, Key};

#[derive(Clone, Debug)]
pub(super) struct Item {
    /// The key of the level.
    pub(super) key: Key,
}

impl Item {
    #[inline]
    pub(super) fn new(scope: &Scope, id: &impl Id) -> Result<Self> {
        Ok(Self { key: scope.key(id)? })
    }

    pub(super) fn reservations(&self) -> Key {
        self.key.helper("reserved")
    }

    pub(super) fn log(&self) -> Key {
        self.key.helper("orders")
    }

    /// `order` is an id as it stands in keys.
    pub(super) fn record(&self, order: &[u8]) -> Key {
        self.key.helper("order").and(order)
    }

    /// A call of a script whose keys start with the level and the reservations.
    #[inline]
    pub(super) fn request(&self, op: &'static Op) -> Request {
        Request::new(op, self.key.clone()).batch_key(&self.reservations())
    }

    /// A level, which comes as digits if it is too big for Lua.
    #[inline]
    pub(super) fn level(&self, reply: &Reply) -> Result<u64> {
        let level = match reply {
            Reply::Int(level) => u64::try_from(*level).ok(),
            Reply::Bytes(digits) => str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()),
            _ => None,
        };
        level.ok_or_else(|| Reply::unexpected(&self.key))
    }
}

pub(super) fn says(reply: &Reply, word: &str) -> bool {
    matches!(reply, Reply::Bytes(bytes) if bytes == word.as_bytes())
}
