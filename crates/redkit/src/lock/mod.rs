//! Locks, semaphores and read-write locks: renewed while held, released on drop, fenced.

mod gate;
mod grip;
mod guard;
mod hold;
mod holder;
mod ops;
mod relay;
mod shared;
mod turn;
mod wait;

use std::time::Duration;

use gate::Gate;
use grip::Want;
pub use guard::Guard;
pub use hold::Hold;
pub use holder::Holder;
pub use shared::{RwLocks, Semaphores};

use crate::client::Redkit;
use crate::error::{Error, Result};
use crate::key::{Id, Kind};

/// The locks of one name, one for each id, shared by every process.
///
/// A lock is not re-entrant: a task that asks for one that it holds waits like any other.
///
/// ```
/// # use std::time::Duration;
/// # async fn debit(account: u64, fence: u64) -> Result<u64, redkit::BoxError> { Ok(90) }
/// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
/// # let kit = redkit::testing::kit().await?;
/// let accounts = kit.locks("account");
/// let balance = accounts.run(7, Duration::from_secs(5), |fence| debit(7, fence)).await?;
/// # assert_eq!(balance, 90);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Locks {
    gate: Gate,
}

impl Redkit {
    /// The locks called `name`, at the keys `prefix:lock:name:id`.
    pub fn locks(&self, name: &str) -> Locks {
        Locks { gate: Gate::new(self.scope(Kind::Lock, name), &ops::LOCK) }
    }
}

impl Locks {
    /// How long a dead holder keeps others waiting. A live one may hold on for any time. Default: 10 s;
    /// at least 10 ms.
    #[must_use]
    pub fn lease(mut self, lease: Duration) -> Self {
        self.gate.lease = lease;
        self
    }

    /// Puts a SHA-256 of each id into its key, for ids that are secrets.
    #[must_use]
    pub fn hashed_ids(mut self) -> Self {
        self.gate.scope = self.gate.scope.hashed_ids();
        self
    }

    /// Runs `work` under the lock and gives it the [fence](Guard::fence).
    ///
    /// It is [`Busy`](crate::ErrorKind::Busy) if the lock is not free within `wait`. If the lock is lost,
    /// the work is dropped and the error is [`LeaseLost`](crate::ErrorKind::LeaseLost). Work that has
    /// ended keeps its result, even if the release then fails.
    ///
    /// Dropping the future drops the work and releases the lock.
    pub async fn run<R, F, Fut, E>(&self, id: impl Id, wait: Duration, work: F) -> Result<R, E>
    where
        F: FnOnce(u64) -> Fut + Send,
        Fut: Future<Output = Result<R, E>> + Send,
        E: From<Error> + Send,
        R: Send,
    {
        let guard = self.gate.enter(Want::Lock, id, Some(wait)).await?;
        let result = guard.held.lease.protect(async { work(guard.fence()).await }).await?;
        // Awaited so that whoever is told of the result finds the lock free. A failure is retried and
        // logged in the background.
        let _released = guard.unlock().await;
        result
    }

    /// Waits for the lock, for as long as it takes; wrap it in a timeout, or use [`run`](Self::run).
    /// Waiters go in order within a process, and processes take turns. An outage is an error.
    ///
    /// Dropping the future gives up the place in line, and the lock if it had just been won.
    pub async fn lock(&self, id: impl Id) -> Result<Guard> {
        self.gate.enter(Want::Lock, id, None).await
    }

    /// Takes the lock if it is free, even ahead of waiters. `None` always means that someone holds it.
    ///
    /// Dropping the future releases the lock if it had been won.
    pub async fn try_lock(&self, id: impl Id) -> Result<Option<Guard>> {
        self.gate.try_enter(Want::Lock, id).await
    }

    /// Who holds the lock now, if anyone. It changes nothing, so the future can be dropped.
    pub async fn holder(&self, id: impl Id) -> Result<Option<Holder>> {
        Ok(self.gate.holders(id).await?.pop())
    }

    /// Takes the lock from whoever holds it now, wakes the next waiter, and tells who it was.
    ///
    /// This is for repairs. A live holder finds out only at its next renewal, so until then two can believe
    /// that they hold the lock, and only the [fence](Guard::fence) tells them apart.
    ///
    /// If the future is dropped, the lock may or may not have been freed.
    pub async fn force_unlock(&self, id: impl Id) -> Result<Option<Holder>> {
        Ok(self.gate.evict(id).await?.pop())
    }
}
