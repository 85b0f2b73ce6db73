//! Keeping a crew of handlers supplied with jobs, and Redis informed of their progress.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{iter, mem};

use futures_util::future::{BoxFuture, OptionFuture};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use serde::de::DeserializeOwned;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::crew::Crew;
use super::fetch::{Look, Source};
use super::holding::{Settling, Taken};
use super::{Delivery, Queue};
use crate::error::{BoxError, Error, Result};

/// The most jobs that one fetch asks for.
const MOST_PER_FETCH: usize = 256;
const MOST_AHEAD: usize = 2 * MOST_PER_FETCH;
/// A worker fetches ahead what its handlers get through in this time, so one with slow jobs fetches nothing ahead.
const LEAD: Duration = Duration::from_millis(5);
/// Jobs fetched ahead go back if they have not started by then, as another worker may be idle.
const LONGEST_LEAD: Duration = Duration::from_millis(250);
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);

impl<T: DeserializeOwned + Send + 'static> Queue<T> {
    /// Runs `handle` on each job, up to `concurrency` at once on tasks of their own, until `stop` resolves.
    ///
    /// `Ok` acknowledges the job. An error, a panic, a payload that does not decode and a run past the
    /// [`job_timeout`](Self::job_timeout) are failed attempts. A handler whose lease is lost is dropped,
    /// before the job can start elsewhere.
    ///
    /// On `stop`, jobs fetched ahead go back at once and running ones finish; the result is an error if
    /// Redis could not be told of that. Outages do not end the work. It ends early only for a bad setting, a
    /// refusal of its first fetch, or the closing of the client.
    ///
    /// Dropping the future drops the running handlers and hands their jobs to other workers.
    ///
    /// ```no_run
    /// # async fn send(address: &str) -> std::io::Result<()> { Ok(()) }
    /// # async fn example(kit: &redkit::Redkit, shutdown: impl Future<Output = ()> + Send) -> redkit::Result<()> {
    /// kit.queue::<String>("mail").work(16, shutdown, |address, _| async move { send(&address).await }).await
    /// # }
    /// ```
    pub async fn work<F, Fut, E>(
        self,
        concurrency: usize,
        stop: impl Future<Output = ()> + Send,
        handle: F,
    ) -> Result<()>
    where
        F: FnOnce(T, Delivery) -> Fut + Clone + Send + 'static,
        Fut: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<BoxError>,
    {
        let source = self.source()?;
        if concurrency == 0 {
            return Err(Error::invalid("the concurrency is zero").about(&source.queue.keys.stream));
        }
        let stopping = CancellationToken::new();
        let worker = Worker {
            source: &source,
            stopping: &stopping,
            concurrency,
            crew: Arc::default(),
            ahead: 0,
            asked: 0,
            was_refused: false,
        };
        worker.run(stop, move |crew| crew.serve(handle.clone()).boxed()).await
    }
}

struct Worker<'a> {
    source: &'a Source<'a>,
    stopping: &'a CancellationToken,
    concurrency: usize,
    crew: Arc<Crew>,
    /// How many jobs it wants in hand beyond those that run.
    ahead: usize,
    /// How many the last fetch asked for.
    asked: usize,
    was_refused: bool,
}

impl<'a> Worker<'a> {
    async fn run(
        mut self,
        stop: impl Future<Output = ()>,
        mut new_task: impl FnMut(Arc<Crew>) -> BoxFuture<'static, ()>,
    ) -> Result<()> {
        let (mut stop, mut stale) = (pin!(stop), pin!(tokio::time::sleep(LONGEST_LEAD)));
        let (mut tasks, mut reports) = (JoinSet::new(), FuturesUnordered::new());
        let (mut fetch, mut result) = (None, Ok(()));
        loop {
            let is_stopping = self.stopping.is_cancelled();
            if is_stopping {
                reports.extend(self.hand_back().map(Settling::landed));
            } else if fetch.is_none() {
                fetch = self.next_fetch();
            }
            // Read first: a task that has ended has left its news on the floor.
            let is_idle = tasks.is_empty() && fetch.is_none();
            reports.extend(self.report().map(Settling::landed));
            if is_stopping && is_idle && reports.is_empty() {
                return result;
            }
            let may_go_stale = fetch.is_none() && !self.crew.floor.lock().waiting.is_empty();
            tokio::select! {
                biased;
                () = &mut stop, if !is_stopping => self.stopping.cancel(),
                Some(landed) = reports.next() => if let Err(error) = landed {
                    tracing::warn!(%error, "a job's outcome is not recorded, so it may run again");
                    result = if is_stopping { result.and(Err(error)) } else { result };
                },
                Some(fetched) = OptionFuture::from(fetch.as_mut()) => {
                    fetch = None;
                    match self.receive(fetched) {
                        Ok(wanted) => (0..wanted).for_each(|_| _ = tasks.spawn(new_task(self.crew.clone()))),
                        Err(error) => {
                            result = Err(error);
                            self.stopping.cancel();
                        }
                    }
                    stale.as_mut().reset((Instant::now() + LONGEST_LEAD).into());
                }
                Some(first) = tasks.join_next() => {
                    let ended = iter::once(first).chain(iter::from_fn(|| tasks.try_join_next()));
                    ended.filter(Result::is_err).for_each(|_| self.crew.write_off_task());
                }
                () = &mut stale, if may_go_stale => {
                    self.ahead = 0;
                    reports.extend(self.hand_back().map(Settling::landed));
                }
                () = self.crew.news.notified() => {}
            }
        }
    }

    fn next_fetch(&mut self) -> Option<BoxFuture<'a, Result<Vec<Taken>>>> {
        let mut floor = self.crew.floor.lock();
        let (ended, busy) = (mem::take(&mut floor.ended), mem::take(&mut floor.busy));
        if ended > 0 {
            // It grows with the jobs that have proved quick, so one quick job does not fetch hundreds.
            let within_lead = LEAD.div_duration_f64(busy) * ended as f64 * self.concurrency as f64;
            self.ahead = (within_lead as usize).min(self.ahead + ended).min(MOST_AHEAD);
        }
        let (in_hand, ahead) = (floor.running + floor.waiting.len(), self.ahead);
        let wanted = self.concurrency.saturating_add(ahead).saturating_sub(in_hand).min(MOST_PER_FETCH);
        let free = self.concurrency.saturating_sub(in_hand).min(wanted);
        if free == 0 && (wanted == 0 || wanted < ahead / 2) {
            return None;
        }
        self.asked = wanted;
        let (source, stopping, was_refused) = (self.source, self.stopping, self.was_refused);
        Some(Box::pin(async move {
            if was_refused {
                stopping.run_until_cancelled(tokio::time::sleep(PAUSE_AFTER_REFUSAL)).await;
            }
            if free > 0 {
                return source.take(free, wanted, stopping).await;
            }
            // Whatever is wrong is met again by the fetch for the next free handler.
            match source.look(0, wanted).await {
                Ok(Look::Jobs(jobs)) => Ok(jobs),
                Ok(Look::Nothing(_)) | Err(_) => Ok(Vec::new()),
            }
        }))
    }

    /// Puts jobs on the floor, and says how many more tasks they need. An error ends the work.
    fn receive(&mut self, fetched: Result<Vec<Taken>>) -> Result<usize> {
        self.was_refused = fetched.is_err();
        let jobs = match fetched {
            Ok(jobs) => jobs,
            Err(error) if self.source.scope.engine().is_closed() || !self.source.has_answered() => {
                return Err(error);
            }
            Err(error) => {
                tracing::warn!(%error, "a worker cannot fetch jobs, and keeps trying");
                return Ok(0);
            }
        };
        let mut floor = self.crew.floor.lock();
        if jobs.len() < self.asked {
            // The queue has run dry, or its jobs are big.
            (self.ahead, floor.ended, floor.busy) = (self.ahead.min(jobs.len()), 0, Duration::ZERO);
        }
        floor.waiting.extend(jobs);
        if self.stopping.is_cancelled() {
            return Ok(0);
        }
        let wanted = (floor.running + floor.waiting.len()).min(self.concurrency).saturating_sub(floor.tasks);
        floor.tasks += wanted;
        Ok(wanted)
    }

    fn report(&self) -> impl Iterator<Item = Settling> + use<> {
        let mut floor = self.crew.floor.lock();
        let (touched, failures) = (mem::take(&mut floor.touched), mem::take(&mut floor.failures));
        touched.into_iter().filter_map(|holding| holding.report()).chain(failures)
    }

    fn hand_back(&self) -> impl Iterator<Item = Settling> + use<> {
        let mut holdings: Vec<_> = self.crew.floor.lock().waiting.drain(..).map(|job| job.holding).collect();
        holdings.dedup_by(|one, other| Arc::ptr_eq(one, other));
        holdings.into_iter().map(|holding| holding.hand_back())
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        // A task that is being aborted may be between two jobs, and must not start another.
        self.hand_back().for_each(drop);
    }
}
