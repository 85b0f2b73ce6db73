//! The right to do a piece of work, for callers who cannot put it into a closure.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;

use super::stake::{Completion, Stake};
use crate::client::Scope;
use crate::error::{ErrorKind, Result};
use crate::lease::{Lease, Terms};
use crate::observe::Outcome;

/// What [`Idempotency::begin`](super::Idempotency::begin) found.
#[derive(PartialEq)]
#[must_use = "a claim is given up when it is dropped"]
pub enum Begin<T> {
    /// The work is this caller's to do.
    First(Claim<T>),
    /// The work was done, with this result.
    Done(T),
    /// Someone else is doing it, and may yet fail.
    InProgress,
}

/// The right to do the work of one id. It is renewed for as long as it lives; dropping it ends the
/// attempt as failed, and lets a retry run.
#[must_use = "the claim is given up when it is dropped"]
pub struct Claim<T> {
    scope: Scope,
    /// Taken by the method that ends the claim.
    lease: Option<Lease<Stake>>,
    attempt: u32,
    result: PhantomData<fn(&T)>,
}

impl<T> Claim<T> {
    pub(super) fn new(scope: Scope, lease: Lease<Stake>) -> Self {
        Self { scope, attempt: lease.terms().attempt(), lease: Some(lease), result: PhantomData }
    }

    /// Counts from 1. Above 1, an earlier try failed or died part-way, and may have had some effect.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Whether the claim can still be trusted. This turns false before anyone else can take the work
    /// over, and never turns true again. It reads the clock, and asks Redis nothing.
    pub fn is_held(&self) -> bool {
        self.lease.as_ref().is_some_and(Lease::is_held)
    }

    /// Resolves once the claim can no longer be trusted. Dropping the future changes nothing.
    pub async fn lost(&self) {
        if let Some(lease) = &self.lease {
            lease.lost().await;
        }
    }

    /// Ends the attempt as failed, as dropping the claim does, and waits until a retry from any process
    /// would run, or for one timeout. If the future is dropped, that goes on in the background.
    pub async fn fail(mut self) {
        if let Some(lease) = self.lease.take() {
            lease.fail(&self.scope).await;
        }
    }

    /// Records `result`, which every repeat then gets.
    ///
    /// The result goes to a background writer as this is called, so dropping the future loses nothing.
    /// It is stored even if the lease has lapsed, unless another attempt has claimed the id, which is
    /// [`LeaseLost`](ErrorKind::LeaseLost). While Redis is away the error is
    /// [`OutcomeUnknown`](ErrorKind::OutcomeUnknown), and the writer keeps trying.
    ///
    /// A result that is too big, or cannot be written as JSON, is an error. The id counts as done even
    /// so, and its repeats are [`Decode`](ErrorKind::Decode).
    pub fn complete(mut self, result: &T) -> impl Future<Output = Result<()>> + Send + use<T>
    where
        T: Serialize,
    {
        let completion = self.lease.take().map(|lease| lease.complete(&self.scope, result));
        async move {
            let Some(completion) = completion else { return Ok(()) };
            match completion.await.counted(&self.scope) {
                Completion::Stored => Ok(()),
                Completion::Unconfirmed(error) if error.kind() == ErrorKind::Unavailable => {
                    Err(error.with_kind(ErrorKind::OutcomeUnknown))
                }
                Completion::Unconfirmed(error) | Completion::Rejected(error) => Err(error),
            }
        }
    }
}

impl<T> Drop for Claim<T> {
    fn drop(&mut self) {
        if self.lease.is_some() {
            self.scope.meter().count(Outcome::Failed, 1);
        }
    }
}

/// No two claims are alike, so a claim equals only itself.
impl<T> PartialEq for Claim<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl<T> fmt::Debug for Claim<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut claim = f.debug_struct("Claim");
        if let Some(lease) = &self.lease {
            claim.field("key", lease.terms().key());
        }
        claim.field("attempt", &self.attempt).field("is_held", &self.is_held()).finish()
    }
}

impl<T> fmt::Debug for Begin<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First(claim) => f.debug_tuple("First").field(claim).finish(),
            Self::Done(_) => f.write_str("Done(..)"),
            Self::InProgress => f.write_str("InProgress"),
        }
    }
}
