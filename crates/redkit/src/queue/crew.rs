//! The tasks that run a worker's handlers.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::{TryFuture, TryFutureExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use super::Delivery;
use super::holding::{Holding, Settling, Taken};
use crate::error::BoxError;
use crate::failure::caught;
use crate::observe::Outcome;
use crate::span::Span;

/// What a worker shares with its tasks. A task runs one job after another until none is waiting.
#[derive(Default)]
pub(super) struct Crew {
    pub(super) floor: Mutex<Floor>,
    /// Rung whenever the floor has changed.
    pub(super) news: Notify,
}

#[derive(Default)]
pub(super) struct Floor {
    /// Fetched and not started.
    pub(super) waiting: VecDeque<Taken>,
    pub(super) tasks: usize,
    /// Jobs that have started and not ended.
    pub(super) running: usize,
    /// Jobs that have ended since the worker last measured its pace.
    pub(super) ended: usize,
    /// How long those took in all.
    pub(super) busy: Duration,
    /// Holdings that may have something to report.
    pub(super) touched: Vec<Arc<Holding>>,
    pub(super) failures: Vec<Settling>,
}

struct Ended {
    job: Taken,
    took: Duration,
    failure: Option<Settling>,
}

impl Floor {
    fn touch(&mut self, job: &Taken) {
        if !self.touched.last().is_some_and(|last| Arc::ptr_eq(last, &job.holding)) {
            self.touched.push(job.holding.clone());
        }
    }
}

impl Crew {
    pub(super) async fn serve<T, F, Fut>(self: Arc<Self>, handle: F)
    where
        T: DeserializeOwned,
        F: FnOnce(T, Delivery) -> Fut + Clone,
        Fut: TryFuture<Ok = (), Error: Into<BoxError>>,
    {
        let mut ended = None;
        while let Some(mut job) = self.exchange(ended.take()) {
            // Handlers that never wait would else keep the thread for as long as there are jobs.
            tokio::task::coop::consume_budget().await;
            let began = Instant::now();
            let failure = attempt(&mut job, began, handle.clone()).await;
            ended = Some(Ended { job, took: began.elapsed(), failure });
        }
    }

    /// Frees the place of a task that panicked outside a handler, as in an error's `Display`. Its job goes
    /// back when the holding ends.
    pub(super) fn write_off_task(&self) {
        let mut floor = self.floor.lock();
        (floor.tasks, floor.running) = (floor.tasks.saturating_sub(1), floor.running.saturating_sub(1));
    }

    /// Hands in the job that has ended, and starts the next or retires the task.
    fn exchange(&self, ended: Option<Ended>) -> Option<Taken> {
        let mut floor = self.floor.lock();
        if let Some(Ended { job, took, failure }) = ended {
            floor.touch(&job);
            floor.failures.extend(failure);
            floor.running -= 1;
            floor.ended += 1;
            floor.busy += took;
        }
        let next = std::iter::from_fn(|| floor.waiting.pop_front()).find(|job| job.holding.lease.is_held());
        match &next {
            // Under the lock, so that the worker cannot hand it back as well.
            Some(job) => {
                job.start();
                floor.touch(job);
                floor.running += 1;
            }
            None => floor.tasks -= 1,
        }
        drop(floor);
        self.news.notify_one();
        next
    }
}

/// Runs a job. Gives the report of its failure, if it failed.
async fn attempt<T, F, Fut>(job: &mut Taken, began: Instant, handle: F) -> Option<Settling>
where
    T: DeserializeOwned,
    F: FnOnce(T, Delivery) -> Fut,
    Fut: TryFuture<Ok = (), Error: Into<BoxError>>,
{
    let holding = job.holding.clone();
    let meter = holding.scope.meter();
    meter.count(Outcome::Delivered, 1);
    let timer = meter.timer_from(began);
    let run = async {
        let handling = handle(job.decode()?, job.delivery).err_into::<BoxError>();
        let Some(limit) = holding.lease.terms().policy.job_timeout.map(Span::duration) else {
            return handling.await;
        };
        let overrun = |_| Err(format!("the handler ran past its limit of {limit:?}").into());
        tokio::time::timeout(limit, handling).await.unwrap_or_else(overrun)
    };
    let (outcome, failure) = match holding.lease.protect(caught(run)).await {
        Ok(Ok(())) => {
            job.finish();
            (Outcome::Done, None)
        }
        Ok(Err(error)) => {
            let (outcome, settling) = job.fail(&error);
            (outcome, Some(settling))
        }
        Err(error) => {
            tracing::warn!(%error, id = %job.delivery.id, "a running job was stopped");
            (error.kind().into(), None)
        }
    };
    timer.record(outcome);
    failure
}
