//! A lease while it is held.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use futures_util::future::{Either, select};

use super::trust::Trust;
use super::{Runtime, Terms};
use crate::engine::Ticket;
use crate::error::{Error, ErrorKind, Result};

/// What a lease shares with the keeper.
pub(super) struct Tenure<T: ?Sized> {
    pub(super) trust: Trust,
    /// Between two owners it is not renewed, since the next may never come for it.
    pub(super) is_parked: AtomicBool,
    pub(super) terms: T,
}

/// Renewed in the background until it ends or is lost, and released when dropped.
pub(crate) struct Lease<T: Terms> {
    runtime: Arc<Runtime>,
    tenure: Arc<Tenure<T>>,
    /// Its place with the keeper, until it ends.
    place: Option<usize>,
}

impl<T: Terms> Lease<T> {
    /// Takes on a lease that was won by a call `sent` at that moment. Most come from a `Bid`.
    pub(crate) fn new(runtime: Arc<Runtime>, terms: T, sent: Instant) -> Self {
        let tenure = Arc::new(Tenure {
            trust: Trust::new(sent, terms.length()),
            is_parked: AtomicBool::new(false),
            terms,
        });
        let place = Some(runtime.keeper.keep(tenure.clone()));
        Self { runtime, tenure, place }
    }

    pub(crate) fn terms(&self) -> &T {
        &self.tenure.terms
    }

    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        &self.runtime
    }

    pub(crate) fn is_held(&self) -> bool {
        self.is_held_at(Instant::now())
    }

    /// For a caller that has just read the clock.
    pub(crate) fn is_held_at(&self, now: Instant) -> bool {
        self.tenure.trust.holds_at(now)
    }

    pub(crate) async fn lost(&self) {
        self.tenure.trust.ended().await;
    }

    pub(crate) fn lost_error(&self) -> Error {
        let cause = "the lease was lost: it could not be renewed in time, or its key was removed";
        Error::new(ErrorKind::LeaseLost, cause).about(self.terms().key())
    }

    /// Runs `work` until it ends or the lease is lost. It is never polled after the loss, not even when
    /// the process wakes from a pause with both ready.
    pub(crate) async fn protect<R>(&self, work: impl Future<Output = R>) -> Result<R> {
        let mut work = pin!(work);
        let checked =
            std::future::poll_fn(
                |cx| {
                    if self.is_held() { work.as_mut().poll(cx).map(Some) } else { None.into() }
                },
            );
        match select(pin!(checked), pin!(self.lost())).await {
            Either::Left((Some(result), _)) => Ok(result),
            _ => Err(self.lost_error()),
        }
    }

    /// True until it is detached or released.
    pub(crate) fn is_attached(&self) -> bool {
        self.place.is_some()
    }

    /// Stops renewing, and sends nothing now or when dropped: the pattern ends the lease its own way.
    /// False if it had ended already.
    pub(crate) fn detach(&mut self) -> bool {
        self.place.take().map(|place| self.runtime.keeper.forget(place)).is_some()
    }

    /// Has a lease that was [handed over](Self::hand_over) renewed again. False if it has been lost.
    pub(crate) fn take_over(&self) -> bool {
        self.tenure.is_parked.store(false, Relaxed);
        self.is_held()
    }

    /// The same lease, for another owner to [take over](Self::take_over). This one is left detached.
    pub(crate) fn hand_over(&mut self) -> Self {
        self.tenure.is_parked.store(true, Relaxed);
        Self { runtime: self.runtime.clone(), tenure: self.tenure.clone(), place: self.place.take() }
    }

    /// Stops renewing and releases, retrying in the background for as long as the lease could last.
    pub(crate) fn release(&mut self, now: Instant) -> Option<Ticket> {
        let until = now + self.terms().length().duration();
        self.detach().then(|| self.runtime.engine.insist(self.terms().release(), until))
    }
}

impl<T: Terms> Drop for Lease<T> {
    fn drop(&mut self) {
        if self.is_attached() {
            self.release(Instant::now());
        }
    }
}
