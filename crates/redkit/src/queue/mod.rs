//! A job queue on a stream: every job ends acknowledged or as a dead letter.

mod crew;
mod dead;
mod fetch;
mod holding;
mod id;
mod job;
mod ops;
mod policy;
mod push;
mod worker;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

pub use dead::DeadLetter;
use fetch::Source;
pub use id::JobId;
pub use job::Job;
use ops::QueueKeys;
pub use policy::NoRetry;
use policy::{Policy, Settings};

use crate::client::{Redkit, Scope};
use crate::engine::{Lookout, Reply};
use crate::error::Result;
use crate::key::{Key, Kind};
use crate::observe::Outcome;

/// Jobs that run at least once: retried when they fail, and handed on when their worker dies.
///
/// The settings are those of the handle that takes a job, not of the one that pushed it.
///
/// ```
/// # #[tokio::main] async fn main() -> redkit::Result<()> {
/// # let kit = redkit::testing::kit().await?;
/// let thumbnails = kit.queue::<u64>("thumbnail");
/// thumbnails.push(&42).await?;
///
/// let job = thumbnails.next().await?;
/// assert_eq!((*job.payload(), job.attempt()), (42, 1));
/// job.ack().await?;
/// # Ok(()) }
/// ```
pub struct Queue<T> {
    scope: Scope,
    settings: Settings,
    jobs: PhantomData<fn() -> T>,
}

/// What a handler is told about the job in hand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Delivery {
    /// The id that the push returned.
    pub id: JobId,
    /// 1 the first time.
    pub attempt: u32,
}

/// How many jobs a queue has in each state, all at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Depth {
    /// Waiting for a worker.
    pub ready: u64,
    /// Waiting for their time, or for their next attempt.
    pub delayed: u64,
    /// In a worker's hands.
    pub running: u64,
    /// Out of attempts.
    pub dead: u64,
    /// Whether the queue is [paused](Queue::pause).
    pub paused: bool,
}

/// What all of a client's handles for one queue share.
struct Shared {
    keys: QueueKeys,
    lookout: Lookout,
}

impl Redkit {
    /// The job queue called `name`, at the key `prefix:queue:name`.
    pub fn queue<T>(&self, name: &str) -> Queue<T> {
        Queue { scope: self.scope(Kind::Queue, name), settings: Settings::DEFAULT, jobs: PhantomData }
    }
}

impl<T> Queue<T> {
    /// How long a dead worker keeps its jobs from the others. A live one may take any time. Default: 30 s.
    #[must_use]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// The pause before a failed job comes again: `first`, doubling each time, plus up to a quarter of jitter
    /// and never above `max`. Default: 1 s to 5 min.
    #[must_use]
    pub fn backoff(mut self, first: Duration, max: Duration) -> Self {
        self.settings.backoff = (first, max);
        self
    }

    /// How many attempts a job gets before it becomes a [`DeadLetter`]. Default: 5.
    #[must_use]
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.settings.max_attempts = attempts;
        self
    }

    /// How long [`work`](Self::work) lets a handler run before it drops it, as a failed attempt. Default: no
    /// limit.
    #[must_use]
    pub fn job_timeout(mut self, limit: Duration) -> Self {
        self.settings.job_timeout = Some(limit);
        self
    }

    /// Stores a SHA-256 of each id given to [`push_once`](Self::push_once), for ids that are secrets.
    #[must_use]
    pub fn hashed_ids(mut self) -> Self {
        self.scope = self.scope.hashed_ids();
        self
    }

    /// Counts the jobs, however many there are. It changes nothing, so the future can be dropped.
    pub async fn depth(&self) -> Result<Depth> {
        let timer = self.scope.meter().timer();
        timer.finish(self.read_depth().await, |_| Outcome::Hit)
    }

    /// Stops handing out jobs, to every worker, until [`resume`](Self::resume). Pushes go on, and workers
    /// finish what they have. If the future is dropped, the queue may be paused.
    pub async fn pause(&self) -> Result<()> {
        self.switch("pause", Outcome::Held).await
    }

    /// Ends a [`pause`](Self::pause). If the future is dropped, the queue may still be paused.
    pub async fn resume(&self) -> Result<()> {
        self.switch("resume", Outcome::Released).await
    }

    /// Removes the queue with all its jobs and dead letters, and tells whether there was anything. Jobs
    /// that are running lose their leases. If the future is dropped, the queue may be gone.
    pub async fn delete(&self) -> Result<bool> {
        self.scope.write(|| Ok(self.shared()?.keys.request(&ops::DELETE).arg(""))).await
    }

    async fn switch(&self, to: &str, outcome: Outcome) -> Result<()> {
        let request = || Ok(self.shared()?.keys.request(&ops::PAUSE).arg(to));
        self.scope.call(request, |_, _| Ok(()), |()| outcome).await
    }

    async fn read_depth(&self) -> Result<Depth> {
        let read = |reply: Reply, key: &Key| {
            let counts = reply.list(key)?.into_iter().map(|count| count.int(key).map(i64::unsigned_abs));
            match counts.collect::<Result<Vec<_>>>()?[..] {
                [ready, delayed, running, dead, paused] => {
                    Ok(Depth { ready, delayed, running, dead, paused: paused == 1 })
                }
                _ => Err(Reply::unexpected(key)),
            }
        };
        self.scope.engine().call(self.shared()?.keys.request(&ops::DEPTH).arg(""), read).await
    }

    #[inline]
    fn policy(&self) -> Result<Policy> {
        let stream = self.scope.stem()?;
        self.settings.check().map_err(|error| error.about(stream))
    }

    /// The main key, or the error of a bad name or setting.
    #[inline]
    fn stream(&self) -> Result<&Key> {
        self.policy().and(self.scope.stem())
    }

    fn shared(&self) -> Result<Arc<Shared>> {
        let stream = self.stream()?;
        Ok(self.scope.state(|| Shared { keys: QueueKeys::new(stream), lookout: Lookout::default() }))
    }

    fn source(&self) -> Result<Source<'_>> {
        Ok(Source::new(&self.scope, self.shared()?, self.policy()?))
    }
}

impl<T> Clone for Queue<T> {
    fn clone(&self) -> Self {
        Self { scope: self.scope.clone(), settings: self.settings, jobs: PhantomData }
    }
}

impl<T> fmt::Debug for Queue<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("key", &self.scope).field("settings", &self.settings).finish()
    }
}
