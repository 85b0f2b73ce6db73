//! What a job is called.

use std::fmt;
use std::str::FromStr;

use crate::engine::Reply;
use crate::error::{Error, Result};
use crate::key::{Id, Key, KeyWriter};

/// A job's name within its queue, such as `1767225600000-0`. It stays the same through every attempt and as
/// a dead letter, so it can serve as an idempotency [`Id`]. It prints and parses as that text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId {
    pub(super) millis: u64,
    sequence: u64,
}

impl JobId {
    #[inline]
    pub(super) fn parse(text: &str) -> Option<Self> {
        let (millis, sequence) = text.split_once('-')?;
        Some(Self { millis: millis.parse().ok()?, sequence: sequence.parse().ok()? })
    }

    #[inline]
    pub(super) fn read(reply: Reply, key: &Key) -> Result<Self> {
        let id = reply.bytes(key)?.and_then(|bytes| Self::parse(str::from_utf8(&bytes).ok()?));
        id.ok_or_else(|| Reply::unexpected(key))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.millis, self.sequence)
    }
}

impl fmt::Debug for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JobId({self})")
    }
}

impl FromStr for JobId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
            .ok_or_else(|| Error::invalid(format_args!("{text:?} is not a job id like 1767225600000-0")))
    }
}

impl Id for JobId {
    fn write(&self, key: &mut KeyWriter) {
        key.part(self);
    }
}
