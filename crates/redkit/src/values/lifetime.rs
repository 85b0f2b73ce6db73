//! How long a value has left.

use std::time::Duration;

use crate::engine::Reply;
use crate::error::Result;
use crate::key::Key;

/// How long a value has left, by the server's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Lifetime {
    /// There is no such value.
    Absent,
    /// It expires after this long.
    Left(Duration),
    /// It never expires.
    Forever,
}

impl Lifetime {
    /// Reads the reply to `PTTL`.
    pub(super) fn read(reply: Reply, key: &Key) -> Result<Self> {
        Ok(match reply.int(key)? {
            -1 => Self::Forever,
            millis => u64::try_from(millis).map(Duration::from_millis).map_or(Self::Absent, Self::Left),
        })
    }
}
