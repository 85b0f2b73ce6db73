//! A handle's durations, and what follows from them.

use std::time::Duration;

use crate::error::Result;
use crate::span::{DEFAULT_TTL, Span};

const MOST_JITTER_MS: u64 = 300_000;
const SHORTEST_LEASE: Duration = Duration::from_millis(250);
const LONGEST_LEASE: Duration = Duration::from_secs(3);

/// The durations as the user gave them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Durations {
    pub(super) ttl: Duration,
    pub(super) absent_ttl: Duration,
    pub(super) grace: Duration,
    pub(super) load_timeout: Duration,
}

impl Default for Durations {
    fn default() -> Self {
        Self {
            ttl: DEFAULT_TTL,
            absent_ttl: Duration::from_secs(30),
            grace: Duration::ZERO,
            load_timeout: Duration::from_secs(10),
        }
    }
}

/// The durations once they are checked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    ttl: Span,
    absent_ttl: Span,
    pub(super) grace: Span,
    pub(super) load_timeout: Duration,
    /// How long a loader that has died keeps others waiting.
    pub(super) lease: Span,
}

impl Policy {
    pub(super) fn new(given: Durations) -> Result<Self> {
        let ttl = Span::positive("ttl", given.ttl)?;
        Ok(Self {
            ttl,
            absent_ttl: Span::positive("absent_ttl", given.absent_ttl)?.min(ttl),
            grace: Span::or_none("grace", given.grace)?,
            load_timeout: Span::positive("load_timeout", given.load_timeout)?.duration(),
            lease: Span::positive("lease", given.load_timeout.clamp(SHORTEST_LEASE, LONGEST_LEASE))?,
        })
    }

    /// The ms that a new entry lives. Jitter keeps entries that were loaded together from expiring together.
    pub(super) fn lifetime(&self, has_value: bool) -> u64 {
        if has_value {
            self.ttl.millis() + fastrand::u64(..=self.most_jitter()) + self.grace.millis()
        } else {
            self.absent_ttl.millis()
        }
    }

    /// The most ms from the start of a load to the expiry of its entry.
    pub(super) fn longest_life(&self) -> u64 {
        let load = u64::try_from(self.load_timeout.as_millis()).unwrap_or_default();
        load + self.ttl.millis() + self.most_jitter() + self.grace.millis()
    }

    /// How long a caller waits for others' loads: for one that hangs or dies, and for the next.
    pub(super) fn patience(&self) -> Duration {
        2 * self.load_timeout.max(LONGEST_LEASE)
    }

    fn most_jitter(&self) -> u64 {
        (self.ttl.millis() / 10).min(MOST_JITTER_MS)
    }
}
