//! How long a lease can be trusted. Once anyone has seen it end, it stays ended.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::span::Span;

const ENDED: u64 = 0;

pub(super) struct Trust {
    /// When the acquiring call was sent.
    origin: Instant,
    /// Nanoseconds from `origin` to the end of trust, or `ENDED`.
    until: AtomicU64,
    ended: Notify,
}

/// The last tenth allows for a server whose clock runs faster than ours.
pub(super) fn trusted_part(length: Span) -> Duration {
    Duration::from_micros(length.millis() * 900)
}

fn nanos(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

impl Trust {
    pub(super) fn new(sent: Instant, length: Span) -> Self {
        Self { origin: sent, until: AtomicU64::new(nanos(trusted_part(length))), ended: Notify::new() }
    }

    pub(super) fn origin(&self) -> Instant {
        self.origin
    }

    /// Ends the trust if it has run out by `now`; if not, makes it last to `at_least`. Gives its end.
    fn settle(&self, now: Instant, at_least: u64) -> Option<Instant> {
        let elapsed = nanos(now.saturating_duration_since(self.origin));
        let next = |until: u64| if elapsed < until { until.max(at_least) } else { ENDED };
        let changed = |until| Some(next(until)).filter(|&next| next != until);
        let (Ok(before) | Err(before)) = self.until.fetch_update(SeqCst, SeqCst, changed);
        (next(before) != ENDED).then(|| self.origin + Duration::from_nanos(next(before)))
    }

    pub(super) fn holds_at(&self, now: Instant) -> bool {
        self.settle(now, 0).is_some()
    }

    /// Counts a confirmed renewal that was `sent` then. False if it came too late.
    pub(super) fn extend(&self, sent: Instant, length: Span) -> bool {
        let until = sent.saturating_duration_since(self.origin) + trusted_part(length);
        self.settle(Instant::now(), nanos(until)).is_some()
    }

    pub(super) fn end(&self) {
        self.until.store(ENDED, SeqCst);
        self.ended.notify_waiters();
    }

    pub(super) async fn ended(&self) {
        loop {
            let told = self.ended.notified();
            let Some(until) = self.settle(Instant::now(), 0) else { return };
            let _ = tokio::time::timeout_at(until.into(), told).await;
        }
    }
}
