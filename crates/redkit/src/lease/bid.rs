//! An attempt to get a lease, which leaves nothing behind if it is dropped or fails.

use std::sync::Arc;
use std::time::Instant;

use super::{Lease, Runtime, Terms};
use crate::engine::{Answer, Request};
use crate::error::Result;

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

    /// The lease that the call `sent` at that moment has won.
    pub(crate) fn won(self, sent: Instant) -> Lease<T> {
        Lease::new(self.runtime.clone(), self.terms, sent)
    }
}
