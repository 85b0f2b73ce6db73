//! The right to load an entry: a lease that any write to the entry ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::entry::lease_key;
use super::ops;
use super::policy::Policy;
use crate::engine::{Reply, Request};
use crate::error::{ErrorKind, Result};
use crate::key::Key;
use crate::lease::{Bid, Lease, Runtime, Terms};
use crate::span::Span;
use crate::token::Token;

pub(super) struct Claim {
    entry: Key,
    lease: Key,
    token: Token,
    length: Span,
    /// Renewals stop here, even if the loader's future is kept and never polled again.
    ends: Instant,
}

pub(super) enum Claimed {
    Won(Lease<Claim>),
    /// It was won by a resend, and has been given back: the first try could still arrive after an
    /// invalidation, and bring the lease back under the same token.
    InDoubt,
    /// Someone has stored the entry meanwhile.
    Stored(Vec<u8>),
    /// Someone is loading it, under this token. Unless renewed, the lease lasts this long.
    Held(Key, Option<Duration>),
    /// The server can store nothing, or answers too slowly for a lease to be of use.
    Unable,
}

impl Claim {
    pub(super) fn new(entry: &Key, token: &Token, policy: &Policy) -> Self {
        let ends = Instant::now() + policy.load_timeout + policy.lease.duration();
        Self {
            lease: lease_key(entry),
            entry: entry.clone(),
            token: token.clone(),
            length: policy.lease,
            ends,
        }
    }

    /// `unfit` is the SHA-1 of an entry to pass over, or empty. With `wake`, the client hears when a lease
    /// that someone else holds has ended.
    pub(super) async fn make(
        self,
        runtime: &Arc<Runtime>,
        grace: Span,
        unfit: &str,
        wake: bool,
    ) -> Result<Claimed> {
        let channel = if wake { runtime.waiters.channel().as_bytes() } else { &[] };
        let request = |claim: &Self| {
            let request = Request::new(&ops::CLAIM, claim.entry.clone()).item_key(&claim.lease);
            let request = request.batch_arg(claim.length).batch_arg(grace);
            request.arg(&claim.token).arg(unfit).arg(channel).impatient()
        };
        let bid = Bid::new(runtime, self);
        let answer = match bid.send_in_time(request, |_, reply| *reply == Reply::Int(1)).await {
            Err(error) if error.kind() == ErrorKind::LeaseLost => return Ok(Claimed::Unable),
            answer => answer?,
        };
        match answer.reply {
            Reply::Int(0) => Ok(Claimed::Unable),
            Reply::Int(_) if answer.resent => {
                drop(bid.won(answer.sent));
                Ok(Claimed::InDoubt)
            }
            Reply::Int(_) => Ok(Claimed::Won(bid.won(answer.sent))),
            Reply::Bytes(stored) => Ok(Claimed::Stored(stored)),
            other => match other.list(&bid.terms.lease)?.as_slice() {
                [Reply::Bytes(holder), Reply::Int(left)] => {
                    let left = u64::try_from(*left).ok().map(|left| Duration::from_millis(left + 1));
                    Ok(Claimed::Held(holder.as_slice().into(), left))
                }
                _ => Err(Reply::unexpected(&bid.terms.lease)),
            },
        }
    }
}

/// Stores an entry for `lifetime` ms and ends its lease. If it was stored, gives a moment after the load
/// at which nobody had invalidated it.
pub(super) async fn store(mut lease: Lease<Claim>, stored: Vec<u8>, lifetime: u64) -> Option<Instant> {
    let claim = lease.terms();
    let request = Request::new(&ops::STORE, claim.entry.clone()).item_key(&claim.lease);
    let request = request.payload(stored).arg(&claim.token).arg(lifetime).impatient();
    let answer = lease.runtime().engine.send(request).await;
    let answer = answer.inspect_err(|error| tracing::debug!(%error, "a loaded value was not cached")).ok()?;
    lease.detach();
    answer.reply.is_yes().then_some(answer.sent)
}

impl Terms for Claim {
    fn key(&self) -> &Key {
        &self.entry
    }

    fn length(&self) -> Span {
        self.length
    }

    fn renew(&self) -> Request {
        let left = self.ends.saturating_duration_since(Instant::now()).min(self.length.duration());
        let left = u64::try_from(left.as_millis()).unwrap_or_default();
        Request::new(&ops::RENEW, self.lease.clone()).arg(&self.token).arg(left)
    }

    fn release(&self) -> Request {
        Request::new(&ops::RELEASE, self.entry.clone()).item_key(&self.lease).arg(&self.token)
    }
}
