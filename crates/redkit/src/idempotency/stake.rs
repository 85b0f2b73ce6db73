//! One attempt's terms, from its offer to its result.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::ops;
use super::record::{self, Record, State, Text};
use crate::client::Scope;
use crate::codec;
use crate::engine::{Native, Op, Reply, Request};
use crate::error::{Error, ErrorKind};
use crate::key::Key;
use crate::lease::{Bid, Lease, Terms};
use crate::observe::Outcome;
use crate::span::Span;

/// How long past its lease a result waits in memory for Redis to come back.
const RESULT_WAITS: Duration = Duration::from_secs(3600);

pub(crate) struct Stake {
    key: Key,
    lease: Span,
    ttl: Span,
    /// The running record: as offered, and once it has won, as stored.
    running: Text,
    attempt: u32,
    /// What a release does to the count of attempts, in the words of `release.lua`.
    ending: &'static str,
}

impl Stake {
    /// A bid for a first attempt, which leaves no record if it is withdrawn.
    #[inline]
    pub(super) fn bid<'a>(scope: &'a Scope, key: Key, request: &[u8], spans: (Span, Span)) -> Bid<'a, Self> {
        let mut bid = Self::bid_to_follow(scope, key, 1, request, spans);
        bid.terms.ending = "erase";
        bid
    }

    /// A bid to replace an earlier record. If it is withdrawn, the record stays, with one attempt fewer.
    #[inline]
    pub(crate) fn bid_to_follow<'a>(
        scope: &'a Scope,
        key: Key,
        attempt: u32,
        request: &[u8],
        (lease, ttl): (Span, Span),
    ) -> Bid<'a, Self> {
        let running = record::running(attempt, request, ttl, scope.runtime().tokens.next().as_bytes());
        Bid::new(scope.runtime(), Self { key, lease, ttl, running, attempt, ending: "refund" })
    }

    /// A call of a script that takes the running record's lifetime and then the record itself.
    #[inline]
    pub(crate) fn offer(&self, op: &'static Op) -> Request {
        let lifetime = self.lease.millis() + self.ttl.millis();
        Request::new(op, self.key.clone()).batch_arg(lifetime).arg(&self.running[..])
    }

    /// Whether a reply of `contend.lua` says that this offer has won.
    pub(super) fn is_won_by(&self, reply: &Reply) -> bool {
        match reply {
            Reply::Bytes(text) => Record::parse(&self.key, text).is_ok_and(|record| self.is_in(&record)),
            reply => matches!(reply, Reply::Int(_)),
        }
    }

    /// True if `record` is what the script has made of this offer.
    fn is_in(&self, record: &Record<'_>) -> bool {
        Record::parse(&self.key, &self.running).is_ok_and(|offer| offer.state == record.state)
    }

    /// Takes on the attempt and request of `record`, if it is this offer's.
    pub(super) fn recognise(&mut self, record: &Record<'_>) -> bool {
        let State::Running { token, .. } = record.state else { return false };
        let is_ours = self.is_in(record);
        if is_ours {
            self.attempt = record.attempt;
            self.running = record::running(record.attempt, record.request, self.ttl, token);
        }
        is_ours
    }

    pub(super) fn attempt(&self) -> u32 {
        self.attempt
    }
}

impl Bid<'_, Stake> {
    /// As [`won`](Self::won), and from here on the attempt counts.
    pub(crate) fn begin(mut self, sent: Instant) -> Lease<Stake> {
        self.terms.ending = "spend";
        self.won(sent)
    }
}

impl Terms for Stake {
    fn key(&self) -> &Key {
        &self.key
    }

    fn length(&self) -> Span {
        self.lease
    }

    fn renew(&self) -> Request {
        self.offer(&ops::RENEW)
    }

    fn release(&self) -> Request {
        Request::new(&ops::RELEASE, self.key.clone()).batch_arg(self.ending).arg(&self.running[..])
    }
}

impl Lease<Stake> {
    /// Hands `result` to the background writer at once; the future tells how its first try went.
    ///
    /// A result that cannot be stored is an error, and still ends the work for good: a repeat must not
    /// do again what has been done.
    pub(crate) fn complete<T: Serialize>(
        mut self,
        scope: &Scope,
        result: &T,
    ) -> impl Future<Output = Completion> + use<T> {
        self.detach();
        let (stake, now) = (self.terms(), Instant::now());
        let mut done = record::done_header(&stake.running);
        let header = done.len();
        let encoded = codec::encode_onto(&mut done, &stake.key, result);
        let unfit = encoded.and_then(|()| scope.check_size(&stake.key, done.len() - header)).err();
        if unfit.is_some() {
            done.truncate(header);
            done.shrink_to_fit();
        }
        let request = Request::new(&ops::COMPLETE, stake.key.clone())
            .shortcut(Native::Swap)
            .batch_arg(stake.ttl)
            .payload(done)
            .arg(&stake.running[..]);
        let until = now + stake.lease.duration() + stake.ttl.duration().min(RESULT_WAITS);
        let mut ticket = scope.engine().insist(request, until);
        async move {
            match ((&mut ticket).await, unfit) {
                (_, Some(error)) => Completion::Rejected(error),
                (Ok(answer), None) if answer.reply.is_yes() => Completion::Stored,
                (Ok(_), None) => {
                    let cause = "the result was not stored: another attempt has claimed this id";
                    Completion::Rejected(Error::new(ErrorKind::LeaseLost, cause).about(ticket.key()))
                }
                (Err(error), None) => Completion::Unconfirmed(error),
            }
        }
    }

    /// Ends the attempt as failed. Awaited so that whoever is told of the failure can retry at once; a
    /// release that fails is retried and logged in the background.
    pub(crate) async fn fail(mut self, scope: &Scope) {
        scope.meter().count(Outcome::Failed, 1);
        if let Some(release) = self.release(Instant::now()) {
            let _released = release.await;
        }
    }
}

/// How the first try at storing a result went.
pub(crate) enum Completion {
    Stored,
    /// Redis has not said that it has the result. The background writer carries on.
    Unconfirmed(Error),
    /// Repeats will never get this result.
    Rejected(Error),
}

impl Completion {
    pub(crate) fn counted(self, scope: &Scope) -> Self {
        let outcome = match &self {
            Self::Stored => Outcome::Done,
            Self::Unconfirmed(error) | Self::Rejected(error) => error.kind().into(),
        };
        scope.meter().count(outcome, 1);
        self
    }
}
