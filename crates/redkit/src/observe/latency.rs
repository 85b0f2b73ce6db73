//! Latencies in fixed memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Four buckets to each doubling, from a microsecond to over an hour.
const BUCKETS: usize = 124;

pub(super) struct Histogram([AtomicU64; BUCKETS]);

impl Histogram {
    pub(super) fn new() -> Self {
        Self([const { AtomicU64::new(0) }; BUCKETS])
    }

    #[inline]
    pub(super) fn record(&self, latency: Duration, calls: u64) {
        let micros = u32::try_from(latency.as_micros()).unwrap_or(u32::MAX);
        let doublings = (micros | 4).ilog2() - 2;
        self.0[(doublings * 4 + (micros >> doublings)) as usize % BUCKETS].fetch_add(calls, Relaxed);
    }

    pub(super) fn read(&self) -> Latency {
        let upper_bound = |bucket: u64| {
            let doublings = (bucket / 4).saturating_sub(1);
            (bucket - doublings * 4 + 1) << doublings
        };
        let counts = (0..).zip(&self.0).map(|(bucket, count)| (upper_bound(bucket), count.load(Relaxed)));
        Latency(counts.filter(|(_, count)| *count > 0).collect())
    }
}

/// How long calls took. It serializes as a map from microseconds to the number of calls that took less
/// than that, but no less than the bound before.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latency(BTreeMap<u64, u64>);

impl Latency {
    /// The time within which this share of the calls ended (0.99 for the p99), at most a quarter too
    /// high. `None` if no call was timed.
    pub fn quantile(&self, share: f64) -> Option<Duration> {
        let calls = self.0.values().fold(0, |sum: u64, count| sum.saturating_add(*count));
        let mut wanted = ((calls as f64 * share).ceil() as u64).min(calls);
        let (micros, _) = self.0.iter().find(|(_, count)| {
            wanted = wanted.saturating_sub(**count);
            wanted == 0
        })?;
        Some(Duration::from_micros(*micros))
    }

    /// Adds the calls of another name, outcome or client.
    pub fn add(&mut self, other: &Self) {
        for (bound, count) in &other.0 {
            let sum = self.0.entry(*bound).or_default();
            *sum = sum.saturating_add(*count);
        }
    }

    /// The calls that came after an `earlier` reading of the same name and outcome.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let before = |bound| earlier.0.get(bound).copied().unwrap_or(0);
        let later = self.0.iter().map(|(bound, count)| (*bound, count.saturating_sub(before(bound))));
        Self(later.filter(|(_, count)| *count > 0).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quantile_is_above_the_truth_by_at_most_a_quarter() {
        for micros in (0..32).flat_map(|power| [(1_u64 << power) - 1, 1 << power, 3 << power >> 1]) {
            let histogram = Histogram::new();
            histogram.record(Duration::from_micros(micros), 1);
            let read = histogram.read().quantile(0.5).unwrap().as_micros() as u64;
            assert!(micros < read && read <= micros + micros / 4 + 1, "{micros} was read as {read}");
        }
    }

    #[test]
    fn quantiles_follow_the_counts_of_a_period() {
        let histogram = Histogram::new();
        histogram.record(Duration::from_secs(5), 1000);
        let earlier = histogram.read();
        histogram.record(Duration::from_micros(100), 98);
        histogram.record(Duration::from_millis(10), 2);
        let period = histogram.read().since(&earlier);
        assert_eq!(period.quantile(0.98), Some(Duration::from_micros(112)));
        assert_eq!(period.quantile(0.99), Some(Duration::from_micros(10_240)));
        assert_eq!(earlier.since(&earlier).quantile(0.5), None);
    }
}
