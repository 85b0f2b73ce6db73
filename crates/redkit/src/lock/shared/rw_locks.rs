//! Read-write locks.

use std::time::Duration;

use super::ops::SHARED;
use crate::client::Redkit;
use crate::error::Result;
use crate::key::{Id, Kind};
use crate::lock::gate::Gate;
use crate::lock::grip::Want;
use crate::lock::{Guard, Holder};

/// The read-write locks of one name, one for each id: any number of readers, or one writer.
///
/// A waiting writer keeps new readers out, and readers who waited go before the next writer, so neither
/// side starves. It follows that a reader must not ask again for a lock that it holds.
///
/// ```no_run
/// # async fn rebuild(fence: u64) {}
/// # async fn example(kit: &redkit::Redkit) -> redkit::Result<()> {
/// let indexes = kit.rw_locks("index");
/// let reading = indexes.read("products").await?;
/// drop(reading);
///
/// let writing = indexes.write("products").await?;
/// rebuild(writing.fence()).await;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct RwLocks {
    gate: Gate,
}

impl Redkit {
    /// The read-write locks called `name`, at the keys `prefix:rwlock:name:id`.
    pub fn rw_locks(&self, name: &str) -> RwLocks {
        RwLocks { gate: Gate::new(self.scope(Kind::RwLock, name), &SHARED) }
    }
}

impl RwLocks {
    /// How long a dead reader or writer keeps others waiting. Default: 10 s; at least 10 ms.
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

    /// Waits until no writer holds the lock or came earlier; wrap it in a timeout. An outage is an error.
    ///
    /// Dropping the future gives up the place in line, and the lock if it had just been won.
    pub async fn read(&self, id: impl Id) -> Result<Guard> {
        self.gate.enter(Want::Read, id, None).await
    }

    /// Waits until nobody holds the lock or came earlier; wrap it in a timeout. An outage is an error.
    ///
    /// Dropping the future lets in the readers that it kept out, and releases the lock if it had just been won.
    pub async fn write(&self, id: impl Id) -> Result<Guard> {
        self.gate.enter(Want::Write, id, None).await
    }

    /// Joins the readers. `None` always means that a writer holds the lock or waits for it.
    ///
    /// Dropping the future releases the lock if it had been won.
    pub async fn try_read(&self, id: impl Id) -> Result<Option<Guard>> {
        self.gate.try_enter(Want::Read, id).await
    }

    /// Takes the lock alone if it is free, even ahead of waiters. `None` always means that someone holds it.
    ///
    /// Dropping the future releases the lock if it had been won.
    pub async fn try_write(&self, id: impl Id) -> Result<Option<Guard>> {
        self.gate.try_enter(Want::Write, id).await
    }

    /// The readers, or the writer, of this moment. It changes nothing, so the future can be dropped.
    pub async fn holders(&self, id: impl Id) -> Result<Vec<Holder>> {
        self.gate.holders(id).await
    }

    /// Takes the lock from all who hold it now, and tells who they were. It is for repairs, with the risk of
    /// [`Locks::force_unlock`](crate::Locks::force_unlock).
    ///
    /// If the future is dropped, some holders may have been removed.
    pub async fn force_unlock(&self, id: impl Id) -> Result<Vec<Holder>> {
        self.gate.evict(id).await
    }
}
