//! The jobs that one fetch took. They share a lease, which ends when the last of them is let go.

use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::id::JobId;
use super::policy::Policy;
use super::{Delivery, Shared, ops};
use crate::client::Scope;
use crate::codec;
use crate::engine::{Answer, Reply, Request, Ticket};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::failure::describe;
use crate::key::Key;
use crate::lease::{Lease, Terms};
use crate::observe::Outcome;
use crate::span::Span;
use crate::token::Token;

pub(super) struct Tenancy {
    queue: Arc<Shared>,
    token: Token,
    pub(super) policy: Policy,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// Jobs start in order, so a count says which of them have spent an attempt.
    started: usize,
    /// The entries of the jobs that are done, each followed by a space.
    done: String,
    /// How much of each Redis has been told.
    told_started: usize,
    told_done: usize,
}

impl Tenancy {
    /// `free` of the jobs will start at once, which the fetch itself tells Redis.
    pub(super) fn new(queue: Arc<Shared>, token: Token, policy: Policy, free: usize) -> Self {
        Self {
            queue,
            token,
            policy,
            progress: Mutex::new(Progress { told_started: free, ..Progress::default() }),
        }
    }

    fn settle(&self, progress: &Progress, step: &str, jobs: &str, detail: &str) -> Request {
        let request = self.queue.keys.request(&ops::SETTLE).arg(&self.token);
        request.arg(progress.started).arg(step).arg(jobs).arg(detail)
    }
}

impl Terms for Tenancy {
    fn key(&self) -> &Key {
        &self.queue.keys.stream
    }

    fn length(&self) -> Span {
        self.policy.lease
    }

    fn renew(&self) -> Request {
        self.queue.keys.holder_request(&ops::RENEW).arg(&self.token).arg(self.length())
    }

    fn release(&self) -> Request {
        // Names every job that is done, since after an outage it can overtake their acknowledgements.
        let progress = self.progress.lock();
        self.settle(&progress, "end", &progress.done, "")
    }
}

pub(super) struct Holding {
    pub(super) lease: Lease<Tenancy>,
    pub(super) scope: Scope,
    /// The jobs as `fetch.lua` lists them.
    list: String,
}

impl Holding {
    /// The jobs of a fetch, or `None` if their list cannot be read.
    pub(super) fn unpack(
        lease: Lease<Tenancy>,
        scope: Scope,
        list: String,
        payloads: impl Iterator<Item = Reply>,
    ) -> Option<Vec<Taken>> {
        let holding = Arc::new(Self { lease, scope, list });
        let (mut jobs, mut next_starts) = (Vec::with_capacity(payloads.size_hint().0), 0);
        for (place, (job, payload)) in holding.list.split(' ').zip(payloads).enumerate() {
            let listed = next_starts..next_starts + job.len();
            next_starts = listed.end + 1;
            let mut parts = job.split('/');
            let entry = parts.next()?;
            let spent: u64 = parts.next().map_or(Some(0), |spent| spent.parse().ok())?;
            let id = JobId::parse(parts.next().unwrap_or(entry))?;
            let attempt = u32::try_from(spent).unwrap_or(u32::MAX).saturating_add(1);
            // An entry that was deleted from outside has no payload, and is reported when the holding ends.
            if let Reply::Bytes(payload) = payload {
                let (holding, delivery) = (holding.clone(), Delivery { id, attempt });
                jobs.push(Taken { holding, place, listed, entry_length: entry.len(), delivery, payload });
            }
        }
        Some(jobs)
    }

    /// Tells Redis of the jobs that have started or finished since last time, if there are any.
    pub(super) fn report(&self) -> Option<Settling> {
        let terms = self.lease.terms();
        let mut progress = terms.progress.lock();
        let untold = progress.done.get(progress.told_done..).unwrap_or_default();
        if untold.is_empty() && progress.started <= progress.told_started {
            return None;
        }
        let request = terms.settle(&progress, "ack", untold, "");
        progress.told_started = progress.told_started.max(progress.started);
        progress.told_done = progress.done.len();
        drop(progress);
        Some(self.insist(request))
    }

    /// Hands back the jobs that have not started. None of them may start afterwards.
    pub(super) fn hand_back(&self) -> Settling {
        self.insist(self.step("back", "", ""))
    }

    /// Reports a failure, and keeps the holding until that has landed: an end that overtook it would hand
    /// the job back with no pause, even one that is not to be retried.
    fn report_failure(self: &Arc<Self>, step: &str, job: &str, detail: &str) -> Settling {
        let (request, kept) = (self.step(step, job, detail), self.clone());
        Settling(self.scope.engine().insist_then(request, self.lease_from_now(), move |_| drop(kept)))
    }

    fn step(&self, step: &str, jobs: &str, detail: &str) -> Request {
        let terms = self.lease.terms();
        terms.settle(&terms.progress.lock(), step, jobs, detail)
    }

    fn insist(&self, request: Request) -> Settling {
        Settling(self.scope.engine().insist(request, self.lease_from_now()))
    }

    fn lease_from_now(&self) -> Instant {
        Instant::now() + self.lease.terms().length().duration()
    }
}

/// A report on its way. It goes ahead whether or not it is awaited.
pub(super) struct Settling(Ticket);

impl Settling {
    pub(super) async fn landed(mut self) -> Result<()> {
        match (&mut self.0).await? {
            Answer { reply: Reply::Int(1), .. } | Answer { reply: Reply::Int(2), resent: true, .. } => Ok(()),
            _ => {
                let cause = "the job's lease had lapsed, so it was handed to another worker";
                Err(Error::new(ErrorKind::LeaseLost, cause).about(self.0.key()))
            }
        }
    }
}

/// One job of a holding.
pub(super) struct Taken {
    pub(super) holding: Arc<Holding>,
    place: usize,
    /// Where it stands in the holding's list, starting with its stream entry.
    listed: Range<usize>,
    entry_length: usize,
    pub(super) delivery: Delivery,
    payload: Vec<u8>,
}

impl Taken {
    /// From here on the job has spent an attempt.
    pub(super) fn start(&self) {
        self.holding.lease.terms().progress.lock().started = self.place + 1;
    }

    pub(super) fn decode<T: DeserializeOwned>(&mut self) -> Result<T> {
        codec::decode(self.holding.lease.terms().key(), &std::mem::take(&mut self.payload))
    }

    /// Notes the job as done, for the holding's next report.
    pub(super) fn finish(&self) {
        let done = &mut self.holding.lease.terms().progress.lock().done;
        done.push_str(self.entry());
        done.push(' ');
    }

    /// For the only job of a holding, which this ends.
    pub(super) fn ack(&mut self) -> Settling {
        self.finish();
        // Its drop would end it again.
        if let Some(holding) = Arc::get_mut(&mut self.holding) {
            holding.lease.detach();
        }
        let terms = self.holding.lease.terms();
        self.holding.insist(terms.queue.keys.holder_request(&ops::ACK).arg(&terms.token).arg(self.entry()))
    }

    /// Delays the job for another attempt, or makes it a dead letter.
    pub(super) fn fail(&self, error: &BoxError) -> (Outcome, Settling) {
        let (holding, Delivery { id, attempt }) = (&self.holding, self.delivery);
        let (terms, words) = (holding.lease.terms(), describe(error));
        let key = terms.key();
        match terms.policy.pause_after(attempt, error) {
            Some(pause) => {
                tracing::warn!(%key, %id, attempt, error = words, "a job failed, and is retried in {pause} ms");
                (Outcome::Failed, holding.report_failure("retry", self.as_listed(), &pause.to_string()))
            }
            None => {
                tracing::warn!(%key, %id, attempt, error = words, "a job failed, and is now a dead letter");
                (Outcome::Dead, holding.report_failure("bury", self.as_listed(), &words))
            }
        }
    }

    fn as_listed(&self) -> &str {
        self.holding.list.get(self.listed.clone()).unwrap_or_default()
    }

    fn entry(&self) -> &str {
        self.as_listed().get(..self.entry_length).unwrap_or_default()
    }
}
