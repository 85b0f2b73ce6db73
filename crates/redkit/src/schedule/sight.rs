//! What one look at Redis shows of a schedule.

use std::time::Duration;

use jiff::Timestamp;
use serde::de::IgnoredAny;

use crate::engine::Reply;
use crate::error::Result;
use crate::idempotency::{Record, WorkStatus};
use crate::key::Key;

pub(super) struct Sight {
    /// The server's clock.
    pub(super) now: Timestamp,
    /// The last tick that anyone claimed: when it was due, and how it stands.
    pub(super) latest: Option<(Timestamp, WorkStatus<IgnoredAny>)>,
    /// Its record as stored, or nothing.
    pub(super) text: Vec<u8>,
}

impl Sight {
    /// Reads a reply of `look.lua`.
    pub(super) fn read(reply: Reply, key: &Key) -> Result<Self> {
        let unexpected = || Reply::unexpected(key);
        let Ok([Reply::Int(now), Reply::Bytes(text), Reply::Int(ttl)]) =
            <[Reply; 3]>::try_from(reply.list(key)?)
        else {
            return Err(unexpected());
        };
        let latest = (!text.is_empty()).then(|| {
            let record = Record::parse(key, &text)?;
            let due = || Timestamp::from_second(str::from_utf8(record.request).ok()?.parse().ok()?).ok();
            let ttl = Duration::from_millis(ttl.try_into().unwrap_or_default());
            Ok((due().ok_or_else(unexpected)?, WorkStatus::of(&record, ttl, key)?))
        });
        let now = Timestamp::from_millisecond(now).map_err(|_| unexpected())?;
        Ok(Self { now, latest: latest.transpose()?, text })
    }
}
