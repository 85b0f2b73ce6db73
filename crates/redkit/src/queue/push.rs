//! Adding jobs.

use std::time::Duration;

use serde::Serialize;

use super::{JobId, Queue, ops};
use crate::engine::{Op, Reply, Request};
use crate::error::Result;
use crate::key::{Id, Key};
use crate::observe::Outcome;
use crate::span::Span;

/// A receipt outlasts the call's last resend by this much, for a first try that is held up on the way.
const RECEIPT_MARGIN_MS: u64 = 8000;

impl<T: Serialize> Queue<T> {
    /// Adds a job at the back. A lost reply does not add it twice.
    ///
    /// If the future is dropped, the job has been added once or not at all.
    pub async fn push(&self, job: &T) -> Result<JobId> {
        self.push_after(job, Duration::ZERO).await
    }

    /// Adds a job that joins the back of the queue after `delay`, by the server's clock.
    ///
    /// If the future is dropped, the job has been added once or not at all.
    pub async fn push_after(&self, job: &T, delay: Duration) -> Result<JobId> {
        self.scope.call(|| self.push_request(job, delay), JobId::read, |_| Outcome::Pushed).await
    }

    /// Adds any number of jobs, and gives their ids in the same order. If one cannot be encoded, none is sent.
    ///
    /// It is not atomic: after [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown), or if the future is
    /// dropped, some of the jobs may have been added.
    pub async fn push_many(&self, jobs: &[T]) -> Result<Vec<JobId>> {
        let requests = self
            .stream()
            .and_then(|_| jobs.iter().map(|job| self.push_request(job, Duration::ZERO)).collect());
        self.scope.call_built(requests, JobId::read, Outcome::Pushed).await
    }

    /// Adds a job unless one was added under this `id` in the last `ttl`, whether or not that one has run
    /// since. `None` always means that one was.
    ///
    /// If the future is dropped or the outcome is unknown, it is safe to call it again.
    ///
    /// ```no_run
    /// # async fn example(kit: &redkit::Redkit, order: u64) -> redkit::Result<()> {
    /// let a_day = std::time::Duration::from_secs(86_400);
    /// kit.queue::<u64>("invoice").push_once(order, &order, a_day).await?;
    /// # Ok(()) }
    /// ```
    pub async fn push_once(&self, id: impl Id, job: &T, ttl: Duration) -> Result<Option<JobId>> {
        let request = || {
            let stream = self.stream()?;
            Ok(Request::new(&ops::PUSH_ONCE, stream.clone())
                .item_key(&self.scope.key_under(&stream.helper("once"), &id)?)
                .payload(self.scope.encode(stream, job)?)
                .arg(self.scope.runtime().tokens.next())
                .arg(Span::positive("ttl", ttl).map_err(|error| error.about(stream))?))
        };
        let read = |reply: Reply, key: &Key| reply.is_yes().then(|| JobId::read(reply, key)).transpose();
        self.scope
            .call(request, read, |id| if id.is_some() { Outcome::Pushed } else { Outcome::Repeated })
            .await
    }

    #[inline]
    fn push_request(&self, job: &T, delay: Duration) -> Result<Request> {
        let stream = self.stream()?;
        let payload = self.scope.encode(stream, job)?;
        if delay.is_zero() {
            return Ok(self.receipted(&ops::PUSH, stream, payload).shortcut(ops::APPEND));
        }
        let delay = Span::or_none("delay", delay).map_err(|error| error.about(stream))?;
        let keys = &self.shared()?.keys;
        Ok(self
            .receipted(&ops::PUSH_AFTER, stream, payload)
            .batch_key(&keys.delayed)
            .batch_key(&keys.bell)
            .arg(delay))
    }

    #[inline]
    fn receipted(&self, op: &'static Op, stream: &Key, payload: Vec<u8>) -> Request {
        let receipt_lasts = self.scope.engine().timeout().as_millis() as u64 + RECEIPT_MARGIN_MS;
        Request::new(op, stream.clone()).batch_arg(receipt_lasts).payload(payload)
    }
}
