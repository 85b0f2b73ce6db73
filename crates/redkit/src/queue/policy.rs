//! A handle's settings, and what follows from them for a job that fails.

use std::error::Error as StdError;
use std::fmt;
use std::time::Duration;

use crate::error::{BoxError, Error, Result};
use crate::failure::causes;
use crate::span::Span;

/// As the user gave them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Settings {
    pub(super) lease: Duration,
    pub(super) backoff: (Duration, Duration),
    pub(super) max_attempts: u32,
    pub(super) job_timeout: Option<Duration>,
}

impl Settings {
    pub(super) const DEFAULT: Self = Self {
        lease: Duration::from_secs(30),
        backoff: (Duration::from_secs(1), Duration::from_secs(300)),
        max_attempts: 5,
        job_timeout: None,
    };

    pub(super) fn check(&self) -> Result<Policy> {
        let first_pause = Span::or_none("first backoff", self.backoff.0)?;
        let longest_pause = Span::or_none("longest backoff", self.backoff.1)?;
        if first_pause > longest_pause {
            return Err(Error::invalid("the first backoff is longer than the longest"));
        }
        if self.max_attempts == 0 {
            return Err(Error::invalid("max_attempts is zero"));
        }
        Ok(Policy {
            lease: crate::lease::length(self.lease)?,
            first_pause,
            longest_pause,
            max_attempts: self.max_attempts,
            job_timeout: self.job_timeout.map(|limit| Span::positive("job timeout", limit)).transpose()?,
        })
    }
}

/// Checked settings.
#[derive(Clone, Copy)]
pub(super) struct Policy {
    pub(super) lease: Span,
    first_pause: Span,
    longest_pause: Span,
    pub(super) max_attempts: u32,
    pub(super) job_timeout: Option<Span>,
}

impl Policy {
    /// The milliseconds until the next attempt, if there is to be one.
    pub(super) fn pause_after(&self, attempt: u32, error: &BoxError) -> Option<u64> {
        if attempt >= self.max_attempts || causes(error).any(|cause| cause.is::<NoRetry>()) {
            return None;
        }
        let (first, longest) = (self.first_pause.millis(), self.longest_pause.millis());
        let doubled = first.saturating_mul(2u64.saturating_pow(attempt.saturating_sub(1)));
        // Doubling stops short of the longest pause, to leave room for the jitter there too.
        let least = doubled.min(longest - longest / 5).max(first);
        Some(fastrand::u64(least..=(least + least.div_ceil(4)).min(longest)))
    }
}

/// An error that trying again cannot cure. The job becomes a dead letter at once.
///
/// It counts anywhere in the chain of an error's [sources](std::error::Error::source).
///
/// ```
/// fn check(address: &str) -> Result<(), redkit::BoxError> {
///     if !address.contains('@') {
///         return Err(redkit::NoRetry::new("not an e-mail address").into());
///     }
///     Ok(())
/// }
/// ```
#[derive(Debug)]
pub struct NoRetry(BoxError);

impl NoRetry {
    /// Marks `error`, whose words and source it keeps.
    pub fn new(error: impl Into<BoxError>) -> Self {
        Self(error.into())
    }
}

impl fmt::Display for NoRetry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl StdError for NoRetry {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(first: Duration, longest: Duration, attempt: u32) -> Vec<u64> {
        let settings = Settings { backoff: (first, longest), max_attempts: u32::MAX, ..Settings::DEFAULT };
        let policy = settings.check().unwrap();
        let mut pauses: Vec<_> =
            (0..200).map(|_| policy.pause_after(attempt, &"no".into()).unwrap()).collect();
        pauses.sort_unstable();
        pauses.dedup();
        pauses
    }

    #[test]
    fn pauses_double_with_jitter_and_stay_within_their_bounds() {
        let (first, longest) = Settings::DEFAULT.backoff;
        for (attempt, least) in [(1, 1000), (2, 2000), (5, 16_000), (9, 240_000), (u32::MAX - 1, 240_000)] {
            let pauses = pauses(first, longest, attempt);
            assert!(pauses.len() > 20, "no jitter at attempt {attempt}");
            assert!(pauses.iter().all(|pause| (least..=least + least / 4).contains(pause)), "{pauses:?}");
        }
    }

    #[test]
    fn equal_bounds_give_a_fixed_pause() {
        for millis in [0, 1, 100, 3_000_000_000_000] {
            let pause = Duration::from_millis(millis);
            assert_eq!(pauses(pause, pause, 70), [millis]);
        }
    }
}
