//! How much is allowed, in what time, by which algorithm.

use std::time::Duration;

/// An allowance, such as 100 a minute. It is a token bucket unless made a window.
///
/// | Algorithm | Allows | Keeps for each id |
/// | --- | --- | --- |
/// | token bucket | [`burst`](Self::burst) at once, then an even flow | one short string |
/// | [fixed window](Self::fixed_window) | the limit in each window; up to twice that across an edge | one short string |
/// | [sliding window](Self::sliding_window) | the limit in any span of the period | an entry for each allowed check |
///
/// ```
/// use redkit::Rate;
///
/// const API: Rate = Rate::per_second(100).burst(20);
/// const LOGINS: Rate = Rate::per_minute(5).sliding_window();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Rate {
    pub(super) limit: u64,
    pub(super) per: Duration,
    pub(super) burst: u64,
    pub(super) algorithm: Algorithm,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Algorithm {
    Bucket,
    Fixed,
    Sliding,
}

impl Algorithm {
    /// Its name in keys and scripts.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Bucket => "bucket",
            Self::Fixed => "fixed",
            Self::Sliding => "sliding",
        }
    }
}

impl Rate {
    /// `limit` (1 to 2^53) in each period of `per`, which is rounded up to whole milliseconds.
    pub const fn new(limit: u64, per: Duration) -> Self {
        Self { limit, per, burst: limit, algorithm: Algorithm::Bucket }
    }

    /// `limit` a second.
    pub const fn per_second(limit: u64) -> Self {
        Self::new(limit, Duration::from_secs(1))
    }

    /// `limit` a minute.
    pub const fn per_minute(limit: u64) -> Self {
        Self::new(limit, Duration::from_secs(60))
    }

    /// `limit` an hour.
    pub const fn per_hour(limit: u64) -> Self {
        Self::new(limit, Duration::from_secs(3600))
    }

    /// The size of the bucket: how much an id that has rested may spend at once. Default: the limit.
    /// A window has no burst of its own, so there any other value is [`Invalid`](crate::ErrorKind::Invalid).
    pub const fn burst(self, burst: u64) -> Self {
        Self { burst, ..self }
    }

    /// Counts in windows of one period. An id's window opens with its first check after the last has closed.
    pub const fn fixed_window(self) -> Self {
        Self { algorithm: Algorithm::Fixed, ..self }
    }

    /// Never allows more than the limit in any span of the period. This is exact, not an estimate.
    pub const fn sliding_window(self) -> Self {
        Self { algorithm: Algorithm::Sliding, ..self }
    }
}
