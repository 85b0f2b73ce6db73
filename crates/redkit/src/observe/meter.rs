//! The counts of one name, kept for `Redkit::stats` and passed on to the `metrics` facade.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::latency::Histogram;
use super::{CallStats, Outcome};
use crate::error::Result;
use crate::key::Kind;

/// Reading the clock and feeding two histograms costs a twentieth of a quick call. So the first calls of each
/// outcome are all timed, and then a sample.
const ALL_OF_THE_FIRST: u64 = 1024;
const THEN_ONE_IN: u64 = 16;
const STRIPES: usize = 8;

pub(crate) struct Meter {
    kind: Kind,
    name: String,
    /// Made at first use, since a pattern has few of the outcomes.
    outcomes: [OnceLock<Box<Series>>; Outcome::ALL.len()],
}

struct Series {
    calls: [Stripe; STRIPES],
    latency: Histogram,
    exported_calls: metrics::Counter,
    exported_latency: metrics::Histogram,
}

/// A part of a count on a cache line of its own, so that threads do not fight over one.
#[derive(Default)]
#[repr(align(64))]
struct Stripe(AtomicU64);

impl Series {
    /// Gives this thread's part of the count so far.
    #[inline]
    fn count(&self, calls: u64) -> u64 {
        // Threads' stacks lie megabytes apart, so the address of a local tells them apart for free.
        let stack = std::ptr::from_ref(&calls).addr() >> 21;
        self.exported_calls.increment(calls);
        self.calls[stack % STRIPES].0.fetch_add(calls, Relaxed)
    }
}

impl Meter {
    pub(crate) fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.to_owned(), outcomes: std::array::from_fn(|_| OnceLock::new()) }
    }

    /// Starts timing a call.
    #[inline]
    pub(crate) fn timer(&self) -> Timer<'_> {
        self.timer_from(Instant::now())
    }

    /// For a caller that has just read the clock.
    #[inline]
    pub(crate) fn timer_from(&self, started: Instant) -> Timer<'_> {
        Timer { meter: self, started }
    }

    /// Counts calls, or items of a batch call, without timing them.
    #[inline]
    pub(crate) fn count(&self, outcome: Outcome, calls: u64) {
        self.series(outcome).count(calls);
    }

    pub(crate) fn read(&self) -> impl Iterator<Item = CallStats> {
        let stats = Outcome::ALL.iter().zip(&self.outcomes).filter_map(|(outcome, series)| {
            Some(CallStats {
                pattern: self.kind.as_str().to_owned(),
                name: self.name.clone(),
                outcome: outcome.as_str().to_owned(),
                is_error: outcome.is_error(),
                count: series.get()?.calls.iter().map(|stripe| stripe.0.load(Relaxed)).sum(),
                latency: series.get()?.latency.read(),
            })
        });
        stats.filter(|stats| stats.count > 0)
    }

    #[inline]
    fn series(&self, outcome: Outcome) -> &Series {
        self.outcomes[outcome as usize].get_or_init(|| {
            let labels = [
                ("pattern", self.kind.as_str().to_owned()),
                ("name", self.name.clone()),
                ("outcome", outcome.as_str().to_owned()),
            ];
            Box::new(Series {
                calls: Default::default(),
                latency: Histogram::new(),
                exported_calls: metrics::counter!("redkit_calls_total", &labels),
                exported_latency: metrics::histogram!("redkit_call_duration_seconds", &labels),
            })
        })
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
    #[inline]
    pub(crate) fn finish<T>(self, result: Result<T>, outcome: impl FnOnce(&T) -> Outcome) -> Result<T> {
        self.record(result.as_ref().map_or_else(|error| error.kind().into(), outcome));
        result
    }

    /// Counts the call under `outcome`.
    pub(crate) fn record(self, outcome: Outcome) {
        let series = self.meter.series(outcome);
        let stands_for = match series.count(1) {
            ..ALL_OF_THE_FIRST => 1,
            earlier if earlier.is_multiple_of(THEN_ONE_IN) => THEN_ONE_IN,
            _ => return,
        };
        let latency = self.started.elapsed();
        series.latency.record(latency, stands_for);
        series.exported_latency.record(latency);
    }
}
