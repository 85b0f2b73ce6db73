//! Latencies in fixed memory.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// Four buckets to each doubling, from a microsecond to over an hour.
const BUCKETS: usize = 128;

pub(super) struct Histogram {
    buckets: [AtomicU64; BUCKETS],
    untimed: AtomicU64,
}

impl Default for Histogram {
    fn default() -> Self {
        Self { buckets: [const { AtomicU64::new(0) }; BUCKETS], untimed: AtomicU64::new(0) }
    }
}

impl Histogram {
    pub(super) fn record(&self, latency: Duration) {
        let micros = u32::try_from(latency.as_micros()).unwrap_or(u32::MAX);
        let doublings = (micros | 4).ilog2() - 2;
        let bucket = (doublings * 4 + (micros >> doublings)) as usize;
        self.buckets[bucket.min(BUCKETS - 1)].fetch_add(1, Relaxed);
    }

    pub(super) fn count_untimed(&self, calls: u64) {
        self.untimed.fetch_add(calls, Relaxed);
    }
}
