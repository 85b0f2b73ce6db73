//! For how long the known primaries can be taken to be the only ones.
//!
//! A deposed primary goes on answering reads, so the two sides of a failover keep apart in time. A reader
//! relies on its primaries for one [`TERM`] from when it last asked and heard that they had no successors.
//! A writer that must be seen by all waits out a longer [`HANDOVER`] from when it heard of a successor.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{sleep_until, timeout_at};

use super::View;
use crate::error::{Error, Result};
use crate::key::Key;

/// Longer than the time between two looks at the layout, so that it runs out only when they fail.
const TERM: Duration = Duration::from_millis(1500);
/// A term, and time for the news to spread among the sentinels or the nodes.
const HANDOVER: Duration = Duration::from_secs(2);
/// How long readers with a fallback wait for a renewal, from when the first of them missed it.
const SHORT_WAIT: Duration = Duration::from_millis(500);

pub(crate) struct Mandate {
    origin: Instant,
    /// Microseconds from `origin` to the end of the term.
    until: AtomicU64,
    /// Microseconds from `origin` to the end of the handover; 0 while there is none.
    handover_until: AtomicU64,
    missed_since: Mutex<Option<Instant>>,
    renewed: Notify,
    /// For the cause, while no primary is known at all.
    view: watch::Receiver<View>,
    timeout: Duration,
}

impl Mandate {
    pub(super) fn new(view: watch::Receiver<View>, timeout: Duration) -> Self {
        let (until, handover_until, missed_since, renewed) = Default::default();
        Self { origin: Instant::now(), until, handover_until, missed_since, renewed, view, timeout }
    }

    /// Succeeds if a read of `key` that `began` then, and is sent from now on, sees every write whose
    /// [`handover`](Self::handover) had ended by then. An `impatient` caller waits only briefly for that.
    #[inline]
    pub(crate) async fn check(&self, key: &Key, began: Instant, impatient: bool) -> Result<()> {
        if self.covers(began) {
            return Ok(());
        }
        Box::pin(self.await_renewal(began, impatient)).await.map_err(|error| error.about(key))
    }

    /// Call it after a write. Waits until no client relies on a primary that has been replaced.
    pub(crate) async fn handover(&self) {
        while let until @ 1.. = self.handover_until.load(SeqCst) {
            if self.moment(until) > Instant::now() {
                sleep_until(self.moment(until).into()).await;
            }
            let _prolonged_meanwhile = self.handover_until.compare_exchange(until, 0, SeqCst, SeqCst);
        }
    }

    #[inline]
    pub(super) fn covers(&self, moment: Instant) -> bool {
        let until = self.until.load(SeqCst);
        until == u64::MAX || moment < self.moment(until)
    }

    pub(super) async fn soon_covers(&self, moment: Instant) -> bool {
        self.covers(moment) || self.await_renewal(moment, true).await.is_ok()
    }

    /// The posted primaries had no successors at some moment after `asked`.
    pub(super) fn renew(&self, asked: Instant) {
        self.extend(self.micros(asked + TERM));
    }

    /// There is nobody to ask: one server, or a client that has closed.
    pub(super) fn waive(&self) {
        self.extend(u64::MAX);
    }

    /// A successor was named so long `ago`. Call it before the successor is posted.
    pub(super) fn note_successor(&self, ago: Duration) {
        if let Some(left) = HANDOVER.checked_sub(ago) {
            self.handover_until.fetch_max(self.micros(Instant::now() + left), SeqCst);
        }
    }

    fn extend(&self, until: u64) {
        if self.until.fetch_max(until, SeqCst) < until && self.covers(Instant::now()) {
            *self.missed_since.lock() = None;
        }
        self.renewed.notify_waiters();
    }

    async fn await_renewal(&self, began: Instant, impatient: bool) -> Result<()> {
        let now = Instant::now();
        let missed_since = *self.missed_since.lock().get_or_insert(now);
        let limit = if impatient { missed_since + SHORT_WAIT.min(self.timeout) } else { now + self.timeout };
        loop {
            let renewed = self.renewed.notified();
            if self.covers(began) {
                return Ok(());
            }
            if limit <= now || timeout_at(limit.into(), renewed).await.is_err() {
                self.view.borrow().as_ref().map_err(Clone::clone)?;
                return Err(Error::unavailable(
                    "no word from the sentinels or the Cluster that its server is still the primary",
                ));
            }
        }
    }

    #[inline]
    fn moment(&self, micros: u64) -> Instant {
        self.origin + Duration::from_micros(micros)
    }

    fn micros(&self, moment: Instant) -> u64 {
        moment.saturating_duration_since(self.origin).as_micros().try_into().unwrap_or_default()
    }
}
