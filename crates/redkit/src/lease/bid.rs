//! An attempt to get a lease, which leaves nothing behind if it is dropped or fails.

use std::sync::Arc;
use std::time::Instant;

use super::trust::trusted_part;
use super::{Lease, Runtime, Terms};
use crate::engine::{Answer, Reply, Request};
use crate::error::{Error, ErrorKind, Result};

/// How often in a row a win may be reported too late to be trusted.
const MOST_LATE_WINS: u32 = 3;

pub(crate) struct Bid<'a, T> {
    runtime: &'a Arc<Runtime>,
    pub(crate) terms: T,
}

impl<'a, T: Terms> Bid<'a, T> {
    pub(crate) fn new(runtime: &'a Arc<Runtime>, terms: T) -> Self {
        Self { runtime, terms }
    }

    /// Sends the call that may win the lease. If it fails or the future is dropped, what it may have won
    /// is released in the background. After `Ok`, call [`won`](Self::won) before any await if it did win.
    pub(crate) fn send(&self, acquire: Request) -> impl Future<Output = Result<Answer>> {
        let undo = || {
            let (runtime, release, length) =
                (self.runtime.clone(), self.terms.release(), self.terms.length());
            move |result: Result<Answer>| {
                if result.err().is_none_or(|error| error.may_have_written()) {
                    runtime.engine.insist(release, Instant::now() + length.duration());
                }
            }
        };
        let answer = self.runtime.engine.send(acquire).or_on_drop(undo);
        async move { answer.await.inspect_err(|error| undo()(Err(error.clone()))) }
    }

    /// As [`send`](Self::send), for a call that starts the lease again when it meets its own earlier win.
    /// A win that is heard of only after its trust has run out is asked for again, so that no lease is
    /// handed over already lost; if that keeps happening, the error is `LeaseLost`.
    pub(crate) async fn send_in_time(
        &self,
        acquire: impl Fn(&T) -> Request,
        is_win: impl Fn(&T, &Reply) -> bool,
    ) -> Result<Answer> {
        let (length, mut resent) = (self.terms.length(), false);
        let mut has_late_win = scopeguard::guard(false, |has_late_win| {
            if has_late_win {
                self.runtime.engine.insist(self.terms.release(), Instant::now() + length.duration());
            }
        });
        for _ in 0..MOST_LATE_WINS {
            let answer = self.send(acquire(&self.terms)).await?;
            resent |= answer.resent;
            *has_late_win =
                answer.sent.elapsed() >= trusted_part(length) && is_win(&self.terms, &answer.reply);
            if !*has_late_win {
                return Ok(Answer { resent, ..answer });
            }
        }
        let cause = format!(
            "the lease of {:?} ran out before Redis's reply came, {MOST_LATE_WINS} times in a row",
            length.duration()
        );
        Err(Error::new(ErrorKind::LeaseLost, cause).about(self.terms.key()))
    }

    /// The lease that the call `sent` at that moment has won.
    pub(crate) fn won(self, sent: Instant) -> Lease<T> {
        Lease::new(self.runtime.clone(), self.terms, sent)
    }
}
