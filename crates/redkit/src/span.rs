//! Durations as Redis takes them.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::key::Key;

pub(crate) const LONGEST: Duration = Duration::from_secs(100 * 36_525 * 864);
/// How long data lives when its caller does not say.
pub(crate) const DEFAULT_TTL: Duration = Duration::from_secs(30 * 60);

/// A checked duration, rounded up to whole milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Span(u64);

impl Span {
    /// A lifetime, lease or period, which cannot be zero. `what` names it in the error.
    pub(crate) fn positive(what: &str, duration: Duration) -> Result<Self> {
        if duration.is_zero() {
            return Err(Error::invalid(format_args!("the {what} is zero")));
        }
        Self::or_none(what, duration)
    }

    /// The lifetime of what is at `key`, which the error names.
    #[inline]
    pub(crate) fn ttl(key: &Key, ttl: Duration) -> Result<Self> {
        Self::positive("ttl", ttl).map_err(|error| error.about(key))
    }

    /// A wait, delay or grace, where zero means none.
    pub(crate) fn or_none(what: &str, duration: Duration) -> Result<Self> {
        if duration > LONGEST {
            return Err(Error::invalid(format_args!("the {what} is longer than 100 years")));
        }
        Ok(Self(duration.as_secs() * 1000 + u64::from(duration.subsec_nanos().div_ceil(1_000_000))))
    }

    pub(crate) fn millis(self) -> u64 {
        self.0
    }

    pub(crate) fn duration(self) -> Duration {
        Duration::from_millis(self.0)
    }
}
