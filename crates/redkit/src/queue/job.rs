//! Taking one job at a time.

use std::fmt;

use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::fetch::{Look, Source};
use super::holding::{Settling, Taken};
use super::{JobId, Queue};
use crate::error::{BoxError, Result};
use crate::observe::Outcome;

impl<T: DeserializeOwned> Queue<T> {
    /// Waits for a job, for as long as it takes and through any outage. A payload that does not decode is
    /// passed over as a failed attempt. [`work`](Self::work) is the faster way to take many.
    ///
    /// Dropping the future hands back any job that it had just taken, with no attempt spent.
    ///
    /// ```no_run
    /// # async fn example(kit: &redkit::Redkit) -> redkit::Result<()> {
    /// let job = kit.queue::<String>("mail").next().await?;
    /// println!("attempt {} for {}", job.attempt(), job.payload());
    /// job.ack().await
    /// # }
    /// ```
    pub async fn next(&self) -> Result<Job<T>> {
        let timer = self.scope.meter().timer();
        let job = async {
            let (source, never) = (self.source()?, CancellationToken::new());
            loop {
                if let Some(job) = Job::open(source.take(1, 1, &never).await?) {
                    return Ok(job);
                }
            }
        };
        timer.finish(job.await, |_| Outcome::Delivered)
    }

    /// Takes a job if one is ready. `None` always means that none is, or that the queue is paused.
    ///
    /// Dropping the future hands back any job that it had just taken, with no attempt spent.
    pub async fn try_next(&self) -> Result<Option<Job<T>>> {
        let timer = self.scope.meter().timer();
        let job = async { Job::first_ready(&self.source()?).await };
        timer.finish(job.await, |job| if job.is_some() { Outcome::Delivered } else { Outcome::Miss })
    }
}

/// A job in hand. Its lease is renewed for as long as it is held.
///
/// Dropping it spends the attempt and hands it to another worker at once.
#[must_use = "a job that is dropped goes to another worker"]
pub struct Job<T> {
    payload: T,
    taken: Taken,
}

impl<T: DeserializeOwned> Job<T> {
    async fn first_ready(source: &Source<'_>) -> Result<Option<Self>> {
        while let Look::Jobs(jobs) = source.look(1, 1).await? {
            if let Some(job) = Self::open(jobs) {
                return Ok(Some(job));
            }
        }
        Ok(None)
    }

    fn open(mut jobs: Vec<Taken>) -> Option<Self> {
        let mut taken = jobs.pop()?;
        taken.start();
        match taken.decode() {
            Ok(payload) => Some(Self { payload, taken }),
            Err(error) => {
                taken.holding.scope.meter().count(taken.fail(&error.into()).0, 1);
                None
            }
        }
    }
}

impl<T> Job<T> {
    /// What was pushed.
    pub fn payload(&self) -> &T {
        &self.payload
    }

    /// The id that the push returned.
    pub fn id(&self) -> JobId {
        self.taken.delivery.id
    }

    /// 1 the first time.
    pub fn attempt(&self) -> u32 {
        self.taken.delivery.attempt
    }

    /// False once the lease can no longer be trusted, which is before another worker can get the job.
    pub fn is_held(&self) -> bool {
        self.taken.holding.lease.is_held()
    }

    /// Resolves once [`is_held`](Self::is_held) is false. The future can be dropped.
    pub async fn lost(&self) {
        self.taken.holding.lease.lost().await;
    }

    /// Deletes the job, as done. [`LeaseLost`](crate::ErrorKind::LeaseLost) if it had been handed on.
    ///
    /// Once the future has been polled the acknowledgement goes ahead, even if it is dropped or Redis is
    /// away, and is retried for as long as the lease could last.
    pub async fn ack(self) -> Result<()> {
        settle(self.taken, |taken| (Outcome::Done, taken.ack())).await
    }

    /// Ends this attempt as failed. The job comes again after the backoff; it becomes a dead letter if this
    /// was its last attempt or the error is [`NoRetry`](crate::NoRetry).
    ///
    /// It fails, and survives being dropped, as [`ack`](Self::ack) does.
    pub fn fail<E: Into<BoxError>>(self, error: E) -> impl Future<Output = Result<()>> + Send + use<T, E> {
        let error = error.into();
        settle(self.taken, move |taken| taken.fail(&error))
    }
}

async fn settle(mut taken: Taken, send: impl FnOnce(&mut Taken) -> (Outcome, Settling)) -> Result<()> {
    let scope = taken.holding.scope.clone();
    let timer = scope.meter().timer();
    let (outcome, settling) = send(&mut taken);
    drop(taken);
    timer.finish(settling.landed().await, |()| outcome)
}

impl<T> fmt::Debug for Job<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("id", &self.id())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
