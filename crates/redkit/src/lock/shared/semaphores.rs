//! Semaphores.

use std::time::Duration;

use super::ops::SHARED;
use crate::client::Redkit;
use crate::error::Result;
use crate::key::{Id, Kind};
use crate::lock::gate::Gate;
use crate::lock::grip::Want;
use crate::lock::{Guard, Holder};

/// The semaphores of one name, one for each id: at most so many holders at a time, across every process.
///
/// ```no_run
/// # async fn export(tenant: &str) {}
/// # async fn example(kit: &redkit::Redkit) -> redkit::Result<()> {
/// let permit = kit.semaphores("export", 3).acquire("acme").await?;
/// export("acme").await;
/// drop(permit);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Semaphores {
    gate: Gate,
    permits: u32,
}

impl Redkit {
    /// The semaphores called `name`, with `permits` each, at the keys `prefix:semaphore:name:id`.
    ///
    /// The number is not stored: a caller is let in while there are fewer holders than its own `permits`,
    /// so a new limit takes hold as it is deployed.
    pub fn semaphores(&self, name: &str, permits: u32) -> Semaphores {
        Semaphores { gate: Gate::new(self.scope(Kind::Semaphore, name), &SHARED), permits }
    }
}

impl Semaphores {
    /// How long a dead holder keeps its permit from others. Default: 10 s; at least 10 ms.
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

    /// Waits for a permit, for as long as it takes; wrap it in a timeout. Waiters go in order within a
    /// process, and processes take turns. An outage is an error.
    ///
    /// Dropping the future gives up the place in line, and the permit if it had just been won.
    pub async fn acquire(&self, id: impl Id) -> Result<Guard> {
        self.gate.enter(Want::Permit(self.permits), id, None).await
    }

    /// Takes a permit if one is free, even ahead of waiters. `None` always means that all are held.
    ///
    /// Dropping the future releases the permit if it had been won.
    pub async fn try_acquire(&self, id: impl Id) -> Result<Option<Guard>> {
        self.gate.try_enter(Want::Permit(self.permits), id).await
    }

    /// Who holds a permit now. It changes nothing, so the future can be dropped.
    pub async fn holders(&self, id: impl Id) -> Result<Vec<Holder>> {
        self.gate.holders(id).await
    }

    /// Takes the permits from all who hold one now, and tells who they were. It is for repairs, with the
    /// risk of [`Locks::force_unlock`](crate::Locks::force_unlock).
    ///
    /// If the future is dropped, some permits may have been freed.
    pub async fn force_unlock(&self, id: impl Id) -> Result<Vec<Holder>> {
        self.gate.evict(id).await
    }
}
