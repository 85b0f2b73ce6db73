//! A record as someone sees it who only looks.

use std::fmt;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::record::{self, Record, State};
use crate::engine::Reply;
use crate::error::Result;
use crate::key::Key;

/// What [`Idempotency::status`](super::Idempotency::status) knows of an id.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub struct WorkStatus<T> {
    /// Where the latest attempt stands.
    pub state: WorkState<T>,
    /// The number of that attempt, from 1.
    pub attempt: u32,
    /// The time until the id is forgotten.
    pub ttl: Duration,
}

/// Where an attempt stands.
#[derive(Clone, PartialEq)]
pub enum WorkState<T> {
    /// Its runner has renewed the lease in time.
    Running {
        /// The time until someone else may take over, unless the lease is renewed again.
        lease_left: Duration,
    },
    /// Its runner died or was cut off. The next call takes over.
    Abandoned,
    /// It ended without a result. The next call tries again.
    Failed,
    /// It ended with this result.
    Done(T),
}

impl<T: DeserializeOwned> WorkStatus<T> {
    /// Reads a reply of `look.lua`.
    pub(super) fn read(reply: Reply, key: &Key) -> Result<Option<Self>> {
        if reply == Reply::Nil {
            return Ok(None);
        }
        let (text, ttl) = record_and_time(reply, key)?;
        Self::of(&Record::parse(key, &text)?, ttl, key).map(Some)
    }

    /// Of a record whose key has `ttl` left to live.
    pub(crate) fn of(record: &Record<'_>, ttl: Duration, key: &Key) -> Result<Self> {
        let state = match record.state {
            State::Running { ttl_millis, .. } => {
                match ttl.saturating_sub(Duration::from_millis(ttl_millis)) {
                    Duration::ZERO => WorkState::Abandoned,
                    lease_left => WorkState::Running { lease_left },
                }
            }
            State::Failed => WorkState::Failed,
            State::Done(json) => WorkState::Done(record::result(key, json)?),
        };
        Ok(Self { state, attempt: record.attempt, ttl })
    }
}

/// Reads `{record, milliseconds}`.
pub(super) fn record_and_time(reply: Reply, key: &Key) -> Result<(Vec<u8>, Duration)> {
    match <[Reply; 2]>::try_from(reply.list(key)?) {
        Ok([Reply::Bytes(text), Reply::Int(millis)]) => {
            Ok((text, Duration::from_millis(millis.try_into().unwrap_or_default())))
        }
        _ => Err(Reply::unexpected(key)),
    }
}

impl<T> fmt::Debug for WorkStatus<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { state, attempt, ttl } = self;
        f.debug_struct("WorkStatus")
            .field("state", state)
            .field("attempt", attempt)
            .field("ttl", ttl)
            .finish()
    }
}

impl<T> fmt::Debug for WorkState<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Running { lease_left } => {
                f.debug_struct("Running").field("lease_left", lease_left).finish()
            }
            Self::Abandoned => f.write_str("Abandoned"),
            Self::Failed => f.write_str("Failed"),
            Self::Done(_) => f.write_str("Done(..)"),
        }
    }
}
