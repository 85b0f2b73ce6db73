//! Getting the claim on an id or its result: at once, or by waiting for another runner.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::fingerprint::Fingerprint;
use super::record::{self, ANY_REQUEST, Record, State};
use super::stake::Stake;
use super::status::record_and_time;
use super::{Idempotency, ops};
use crate::engine::{Native, Reply, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::key::Key;
use crate::lease::{self, Lease, Waiter};
use crate::observe::Outcome;
use crate::span::Span;

/// From this size, taking a record through Lua costs the server more than a second command would.
const BIG_RECORD: usize = 4096;

/// What the handles of one name know of their replays.
#[derive(Default)]
pub(super) struct Replays {
    /// The latest call replayed a big result, so the next begins with a plain read.
    are_big: AtomicBool,
}

pub(super) enum Admission<T> {
    Won(Lease<Stake>),
    Done(T),
}

pub(super) enum Attempt<T> {
    Admitted(Admission<T>),
    /// With what is left of the runner's lease.
    InProgress(Duration),
}

impl<T> Admission<T> {
    pub(super) fn outcome(&self) -> Outcome {
        match self {
            Self::Won(_) => Outcome::First,
            Self::Done(_) => Outcome::Repeated,
        }
    }
}

impl<T: DeserializeOwned> Idempotency<T> {
    /// Waits for any other runner, or is `Busy` at the end of the handle's wait.
    pub(super) async fn admit(&self, key: &Key) -> Result<Admission<T>> {
        let wait = Span::or_none("wait", self.wait).map_err(|error| error.about(key))?.duration();
        match self.attempt(key, false).await? {
            Attempt::Admitted(admission) => Ok(admission),
            // Boxed, so that the usual path does not carry the state of a wait.
            Attempt::InProgress(_) => Box::pin(self.wait_for_runner(key, wait)).await,
        }
    }

    /// An attempt under way at the deadline is heard out, so an outage is never `Busy`.
    async fn wait_for_runner(&self, key: &Key, wait: Duration) -> Result<Admission<T>> {
        let deadline = Instant::now() + wait;
        let left = || deadline.saturating_duration_since(Instant::now());
        if !wait.is_zero() {
            let mut waiter = Waiter::new(self.scope.runtime(), key.clone());
            waiter.set_in_line(true);
            loop {
                waiter.about_to_look();
                match self.attempt(key, true).await? {
                    Attempt::Admitted(admission) => return Ok(admission),
                    Attempt::InProgress(_) if left().is_zero() => break,
                    Attempt::InProgress(lease_left) => waiter.pause(Some(lease_left.min(left()))).await,
                }
            }
        }
        let cause = format!("someone else was still doing this work after {wait:?}");
        Err(Error::new(ErrorKind::Busy, cause).about(key))
    }

    /// `queue`: whether this client is to be woken when a runner that is in the way ends.
    pub(super) async fn attempt(&self, key: &Key, queue: bool) -> Result<Attempt<T>> {
        let request = self.request.as_ref().map_err(|error| error.clone().about(key))?;
        let request = request.as_ref().map_or(ANY_REQUEST, Fingerprint::as_bytes);
        let spans = lease::length(self.lease).and_then(|lease| Ok((lease, Span::positive("ttl", self.ttl)?)));
        let mut bid = Stake::bid(&self.scope, key.clone(), request, spans.map_err(|error| error.about(key))?);
        if !queue && self.replays.are_big.load(Relaxed) {
            let stored =
                self.scope.engine().call(Request::new(&ops::READ, key.clone()), Reply::bytes).await?;
            match stored.as_deref().map(|text| self.read_record(key, text, request)) {
                Some(Ok(Record { state: State::Done(json), .. })) => {
                    return Ok(Attempt::Admitted(Admission::Done(record::result(key, json)?)));
                }
                _ => self.replays.are_big.store(false, Relaxed),
            }
        }
        let offer = |stake: &Stake| match queue {
            true => stake.offer(&ops::QUEUE).batch_arg(self.scope.runtime().waiters.channel()),
            false => stake.offer(&ops::CLAIM).shortcut(Native::Insert),
        };
        let answer = bid.send_in_time(offer, Stake::is_won_by).await?;
        let text = match answer.reply {
            Reply::Int(_) => return Ok(Attempt::Admitted(Admission::Won(bid.begin(answer.sent)))),
            Reply::Bytes(text) => text,
            reply => return Ok(Attempt::InProgress(record_and_time(reply, key)?.1)),
        };
        let record = self.read_record(key, &text, request)?;
        Ok(Attempt::Admitted(match record.state {
            State::Done(json) => Admission::Done(record::result(key, json)?),
            _ if bid.terms.recognise(&record) => Admission::Won(bid.begin(answer.sent)),
            _ => return Err(Reply::unexpected(key)),
        }))
    }

    fn read_record<'a>(&self, key: &Key, text: &'a [u8], request: &[u8]) -> Result<Record<'a>> {
        let (record, is_big) = (Record::parse(key, text)?, text.len() >= BIG_RECORD);
        // Written only when it changes, as all threads share it.
        if self.replays.are_big.load(Relaxed) != is_big {
            self.replays.are_big.store(is_big, Relaxed);
        }
        if record.request != request && record.request != ANY_REQUEST && request != ANY_REQUEST {
            let cause = "this id was first used with a different request";
            return Err(Error::new(ErrorKind::Mismatch, cause).about(key));
        }
        Ok(record)
    }
}
