//! A limiter's answer.

use std::time::Duration;

/// Whether a check was allowed, and where the id stands after it.
///
/// With several rates, [`remaining`](Self::remaining), [`limit`](Self::limit) and
/// [`reset_after`](Self::reset_after) describe the one that has least left.
///
/// ```no_run
/// # async fn example(limiter: &redkit::Limiter) -> redkit::Result<()> {
/// let decision = limiter.check("alice").await?;
/// match decision.retry_after() {
///     None => println!("{} of {} left", decision.remaining(), decision.limit()),
///     Some(wait) => println!("come back in {wait:?}"),
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "a check that was refused is not an error"]
pub struct Decision {
    pub(super) remaining: u64,
    pub(super) limit: u64,
    /// In microseconds, as is `reset_after`.
    pub(super) retry_after: Option<u64>,
    pub(super) reset_after: u64,
    /// Which of the limiter's rates this describes.
    pub(crate) place: usize,
    pub(super) is_fallback: bool,
}

impl Decision {
    /// Whether the caller may go ahead. A refusal has spent nothing.
    pub fn is_allowed(&self) -> bool {
        self.retry_after.is_none()
    }

    /// How much more could be spent right now.
    pub fn remaining(&self) -> u64 {
        self.remaining
    }

    /// For a refusal, the time until the same cost fits every rate, if nobody else spends meanwhile.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after.map(Duration::from_micros)
    }

    /// The most that can remain: a window's limit, or a bucket's burst.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// The time until all of [`limit`](Self::limit) is available again, if nothing more is spent.
    pub fn reset_after(&self) -> Duration {
        Duration::from_micros(self.reset_after)
    }

    /// Whether it was made without Redis, as [`Limiter::on_outage`](crate::Limiter::on_outage) permits.
    pub fn is_fallback(&self) -> bool {
        self.is_fallback
    }

    /// This decision, `micros` later.
    pub(super) fn aged(self, micros: u64) -> Self {
        Self {
            retry_after: self.retry_after.map(|wait| wait.saturating_sub(micros)),
            reset_after: self.reset_after.saturating_sub(micros),
            ..self
        }
    }
}
