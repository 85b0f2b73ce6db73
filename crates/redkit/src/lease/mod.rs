//! Hold, renew, lose, release, wait: the one state machine behind locks, claims, loads and jobs.
//!
//! A pattern brings its [`Terms`]. It makes a [`Bid`], sends its own acquiring call through it, and turns
//! a successful one into a [`Lease`], which is renewed until it is dropped.

mod bid;
mod held;
mod keeper;
mod trust;
mod waiters;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

pub(crate) use bid::Bid;
pub(crate) use held::Lease;
use keeper::Keeper;
pub(crate) use waiters::{Room, Waiter, Waiters};

use crate::engine::{Engine, Request};
use crate::error::{Error, Result};
use crate::key::Key;
use crate::span::Span;
use crate::token::Tokens;

/// Timers are too coarse to renew anything shorter.
const SHORTEST: Duration = Duration::from_millis(10);

/// Checks the length that a user has given for a lease.
#[inline]
pub(crate) fn length(given: Duration) -> Result<Span> {
    let length = Span::positive("lease", given)?;
    if given < SHORTEST {
        return Err(Error::invalid(format_args!(
            "the lease of {given:?} is too short; the least is {SHORTEST:?}"
        )));
    }
    Ok(length)
}

/// One holder's claim on one thing, and the calls that keep and end it. Both calls check, in Redis, that
/// the claim is still this holder's, and reply 1 if it was and 0 if not.
pub(crate) trait Terms: Send + Sync + 'static {
    fn key(&self) -> &Key;

    fn length(&self) -> Span;

    /// Makes the lease last [`length`](Self::length) from now. Its op is a `renewal()`.
    fn renew(&self) -> Request;

    /// Gives the lease up. Its op is a `clean_up()`. It is also sent for a bid that may never have won.
    fn release(&self) -> Request;
}

/// The engine with all that leases add to it. Guards keep it alive after the last handle has gone.
pub(crate) struct Runtime {
    pub(crate) engine: Engine,
    pub(crate) tokens: Arc<Tokens>,
    pub(crate) waiters: Waiters,
    keeper: Arc<Keeper>,
    _renewing: AbortOnDropHandle<()>,
}

impl Runtime {
    pub(crate) fn start(engine: Engine, tokens: Arc<Tokens>, prefix: &str) -> Arc<Self> {
        let keeper = Arc::new(Keeper::default());
        let waiters = Waiters::new(Key::from(prefix.as_bytes()).and("wake").and(tokens.client().as_bytes()));
        Arc::new_cyclic(|runtime| {
            let renewing = AbortOnDropHandle::new(tokio::spawn(keeper.clone().run(runtime.clone())));
            Self { engine, tokens, waiters, keeper, _renewing: renewing }
        })
    }
}
