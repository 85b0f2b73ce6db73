//! Idempotency: work that is done once for each id, and whose result every repeat gets.

mod admission;
mod claim;
mod fingerprint;
mod ops;
mod record;
mod stake;
mod status;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use admission::{Admission, Attempt, Replays};
pub use claim::{Begin, Claim};
use fingerprint::Fingerprint;
pub(crate) use record::Record;
use serde::Serialize;
use serde::de::DeserializeOwned;
pub(crate) use stake::{Completion, Stake};
pub use status::{WorkState, WorkStatus};

use crate::client::{Redkit, Scope};
use crate::engine::Request;
use crate::error::{Error, Result};
use crate::key::{Id, Kind};
use crate::observe::Outcome;

/// Work that is done once for each id, however often and wherever it is asked for. `T` is its result.
///
/// Work that dies between its side effect and its record runs again, so keep a unique constraint in the
/// database as the backstop.
///
/// ```
/// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
/// # let kit = redkit::testing::kit().await?;
/// let payments = kit.idempotency::<u64>("payment");
/// let book = |receipt| async move { Ok::<_, redkit::Error>(receipt) };
///
/// assert_eq!(payments.run("callback-7", || book(1001)).await?, 1001);
/// assert_eq!(payments.run("callback-7", || book(1002)).await?, 1001); // not booked again
/// # Ok(()) }
/// ```
pub struct Idempotency<T> {
    scope: Scope,
    ttl: Duration,
    lease: Duration,
    wait: Duration,
    request: Result<Option<Fingerprint>>,
    replays: Arc<Replays>,
    result: PhantomData<fn(T) -> T>,
}

impl Redkit {
    /// The idempotent work called `name`, with its records at the keys `prefix:idempotency:name:id`.
    pub fn idempotency<T>(&self, name: &str) -> Idempotency<T> {
        let scope = self.scope(Kind::Idempotency, name);
        Idempotency {
            replays: scope.state(Replays::default),
            scope,
            ttl: Duration::from_secs(72 * 3600),
            lease: Duration::from_secs(10),
            wait: Duration::from_secs(30),
            request: Ok(None),
            result: PhantomData,
        }
    }
}

impl<T> Idempotency<T> {
    /// How long a result is replayed, from the end of the work. Default: 72 hours.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// How long a dead runner keeps others waiting. A live one may take any time. Default: 10 s.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// How long [`run`](Self::run) waits for another runner; zero means not at all. Default: 30 s.
    #[must_use]
    pub fn wait(self, limit: Duration) -> Self {
        Self { wait: limit, ..self }
    }

    /// Ties the id to this request: a different one under the same id is
    /// [`Mismatch`](crate::ErrorKind::Mismatch), during the work and after it, also if it failed.
    ///
    /// Only a hash of its JSON is kept. The order of a map's keys does not matter, but that of a sequence
    /// does, so use a `BTreeSet` rather than a `HashSet`.
    #[must_use]
    pub fn request(self, request: &(impl Serialize + ?Sized)) -> Self {
        Self { request: Fingerprint::of(request).map(Some), ..self }
    }

    /// Puts a SHA-256 of each id into its key, for ids that are secrets.
    #[must_use]
    pub fn hashed_ids(self) -> Self {
        Self { scope: self.scope.hashed_ids(), ..self }
    }

    /// Forgets `id`, so that its work can run again, and tells whether there was a record. Whoever is
    /// running it loses their claim. If the future is dropped, the record may or may not be gone.
    pub async fn forget(&self, id: impl Id) -> Result<bool> {
        let timer = self.scope.meter().timer();
        let forgotten = async {
            let request = Request::new(&ops::FORGET, self.scope.key(&id)?);
            self.scope.engine().call(request, |reply, _| Ok(reply.is_yes())).await
        };
        timer.finish(forgotten.await, |_| Outcome::Released)
    }
}

impl<T: Serialize + DeserializeOwned + Send> Idempotency<T> {
    /// Runs `work` unless it has been done for `id`, and gives the one result either way.
    ///
    /// While someone else runs it, this waits for their result, and takes over if they fail or die; at
    /// the end of the [wait](Self::wait) it is [`Busy`](crate::ErrorKind::Busy). An `Err` of the work is
    /// not replayed: the next call tries again.
    ///
    /// If the lease is lost, the work is dropped and the error is
    /// [`LeaseLost`](crate::ErrorKind::LeaseLost). Work that has ended is recorded as by
    /// [`Claim::complete`], except that its result is returned even while Redis is away.
    ///
    /// Dropping the future drops unfinished work and lets a retry run. Finished work is still recorded.
    pub async fn run<F, Fut, E>(&self, id: impl Id, work: F) -> Result<T, E>
    where
        F: FnOnce() -> Fut + Send,
        Fut: Future<Output = Result<T, E>> + Send,
        E: From<Error> + Send,
    {
        let timer = self.scope.meter().timer();
        let admission = async { self.admit(&self.scope.key(&id)?).await };
        let lease = match timer.finish(admission.await, Admission::outcome)? {
            Admission::Won(lease) => lease,
            Admission::Done(result) => return Ok(result),
        };
        let ended = lease.protect(async { work().await }).await;
        match ended.inspect_err(|_| self.scope.meter().count(Outcome::Lost, 1))? {
            Ok(result) => match lease.complete(&self.scope, &result).await.counted(&self.scope) {
                Completion::Stored | Completion::Unconfirmed(_) => Ok(result),
                Completion::Rejected(error) => Err(error.into()),
            },
            Err(error) => {
                lease.fail(&self.scope).await;
                Err(error)
            }
        }
    }

    /// Claims `id`, or tells what has become of it. It never waits for another runner.
    ///
    /// Dropping the future withdraws the claim if it had been won, and spends no attempt.
    ///
    /// ```
    /// use redkit::Begin;
    ///
    /// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
    /// # let kit = redkit::testing::kit().await?;
    /// match kit.idempotency::<u64>("payment").begin("callback-7").await? {
    ///     Begin::First(claim) => claim.complete(&1001).await?,
    ///     Begin::Done(receipt) => println!("booked before, as {receipt}"),
    ///     Begin::InProgress => println!("ask again later"),
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn begin(&self, id: impl Id) -> Result<Begin<T>> {
        let timer = self.scope.meter().timer();
        let attempt = async { self.attempt(&self.scope.key(&id)?, false).await };
        let attempt = timer.finish(attempt.await, |attempt| match attempt {
            Attempt::Admitted(admission) => admission.outcome(),
            Attempt::InProgress(_) => Outcome::InProgress,
        });
        Ok(match attempt? {
            Attempt::Admitted(Admission::Won(lease)) => Begin::First(Claim::new(self.scope.clone(), lease)),
            Attempt::Admitted(Admission::Done(result)) => Begin::Done(result),
            Attempt::InProgress(_) => Begin::InProgress,
        })
    }

    /// Looks `id` up without claiming it: `None` if it has no record. With `serde_json::Value` for `T`,
    /// it reads any result. It changes nothing, so the future can be dropped.
    pub async fn status(&self, id: impl Id) -> Result<Option<WorkStatus<T>>> {
        let timer = self.scope.meter().timer();
        let status = async {
            let request = Request::new(&ops::LOOK, self.scope.key(&id)?);
            self.scope.engine().call(request, WorkStatus::read).await
        };
        timer.finish(status.await, |status| if status.is_some() { Outcome::Hit } else { Outcome::Miss })
    }
}

impl<T> Clone for Idempotency<T> {
    fn clone(&self) -> Self {
        Self {
            scope: self.scope.clone(),
            request: self.request.clone(),
            replays: self.replays.clone(),
            ..*self
        }
    }
}

impl<T> fmt::Debug for Idempotency<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Idempotency")
            .field("scope", &self.scope)
            .field("ttl", &self.ttl)
            .field("lease", &self.lease)
            .field("wait", &self.wait)
            .finish_non_exhaustive()
    }
}
