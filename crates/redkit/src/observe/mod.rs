//! Counters and latency for each name and outcome.

mod histogram;
mod outcome;

use std::sync::OnceLock;
use std::time::Instant;

use histogram::Histogram;
pub(crate) use outcome::Outcome;

use crate::error::Result;

/// The counts of one name.
pub(crate) struct Meter {
    /// Made at first use, since a pattern has few of the outcomes.
    outcomes: [OnceLock<Box<Histogram>>; Outcome::ALL.len()],
}

impl Meter {
    pub(crate) fn new() -> Self {
        Self { outcomes: std::array::from_fn(|_| OnceLock::new()) }
    }

    /// Starts timing a call.
    pub(crate) fn timer(&self) -> Timer<'_> {
        self.timer_from(Instant::now())
    }

    /// For a caller that has just read the clock.
    pub(crate) fn timer_from(&self, started: Instant) -> Timer<'_> {
        Timer { meter: self, started }
    }

    /// Counts calls, or items of a batch call, without timing them.
    pub(crate) fn count(&self, outcome: Outcome, calls: u64) {
        self.histogram(outcome).count_untimed(calls);
    }

    fn histogram(&self, outcome: Outcome) -> &Histogram {
        self.outcomes[outcome as usize].get_or_init(Box::default)
    }
}

/// A call being timed. One that is dropped is not counted.
#[must_use]
pub(crate) struct Timer<'a> {
    meter: &'a Meter,
    started: Instant,
}

impl Timer<'_> {
    /// Counts the call under its error's kind, or else under `outcome`, and passes its result on.
    pub(crate) fn finish<T>(self, result: Result<T>, outcome: impl FnOnce(&T) -> Outcome) -> Result<T> {
        let outcome = result.as_ref().map_or_else(|error| error.kind().into(), outcome);
        self.meter.histogram(outcome).record(self.started.elapsed());
        result
    }
}
