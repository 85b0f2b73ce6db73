//! The proof that a lock is held.

use std::fmt;
use std::time::Instant;

use super::grip::Grip;
use crate::client::Scope;
use crate::engine::Ticket;
use crate::error::Result;
use crate::lease::Lease;
use crate::observe::Outcome;

/// Holds a lock, a permit or one side of a read-write lock. It is renewed in the background for as long
/// as the guard lives, and released when the guard is dropped.
///
/// ```
/// # async fn update_order(id: u64, fence: u64) {}
/// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
/// # let kit = redkit::testing::kit().await?;
/// let guard = kit.locks("order").lock(42).await?;
/// tokio::select! {
///     () = guard.lost() => eprintln!("stopped: someone else may have the order now"),
///     () = update_order(42, guard.fence()) => {}
/// }
/// assert!(guard.unlock().await?);
/// # Ok(()) }
/// ```
#[must_use = "the lock is released when the guard is dropped"]
pub struct Guard {
    scope: Scope,
    pub(super) lease: Lease<Grip>,
    fence: u64,
}

impl Guard {
    pub(super) fn new(scope: Scope, lease: Lease<Grip>, fence: u64) -> Self {
        Self { scope, lease, fence }
    }

    /// A number above that of every earlier holder. It fits an SQL `BIGINT`.
    ///
    /// Store it with each write and refuse lower ones (`WHERE fence <= $1`): nothing else stops a holder
    /// that was paused for longer than its lease.
    pub fn fence(&self) -> u64 {
        self.fence
    }

    /// Whether the lock can still be trusted. This turns false before anyone else can take the lock over,
    /// and never turns true again. It reads the clock, and asks Redis nothing.
    pub fn is_held(&self) -> bool {
        self.lease.is_held()
    }

    /// Resolves once the lock can no longer be trusted. Dropping the future changes nothing.
    pub async fn lost(&self) {
        self.lease.lost().await;
    }

    /// Releases the lock, and tells whether it was held to the end: `false` means that it had been lost.
    ///
    /// If the future is dropped or fails, the release goes on in the background.
    pub async fn unlock(mut self) -> Result<bool> {
        let now = Instant::now();
        let was_held = self.lease.is_held_at(now);
        let Some(release) = self.release(now) else { return Ok(false) };
        // A resend finds the lock gone if its first try freed it.
        let released = release.await.map(|answer| was_held && (answer.reply.is_yes() || answer.resent));
        let outcome = |&released: &bool| if released { Outcome::Released } else { Outcome::Lost };
        self.scope.meter().timer_from(now).finish(released, outcome)
    }

    fn release(&mut self, now: Instant) -> Option<Ticket> {
        let Some(room) = self.lease.runtime().waiters.room(&self.lease.terms().key) else {
            return self.lease.release(now);
        };
        let grip = self.lease.detach().then(|| self.lease.terms())?;
        // The turn stays locked until the release is queued, so the waiter that is rung cannot overtake it;
        // rung first, it runs before the dispatcher, and its call leaves in the same flight.
        let mut turn = room.turn.lock();
        let wake_others = !turn.pass_on(now);
        room.ring();
        Some(self.scope.engine().insist(grip.release_and(wake_others), now + grip.length.duration()))
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if self.lease.is_attached() {
            let now = Instant::now();
            self.scope
                .meter()
                .count(if self.lease.is_held_at(now) { Outcome::Released } else { Outcome::Lost }, 1);
            self.release(now);
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("key", &self.lease.terms().key)
            .field("fence", &self.fence)
            .field("is_held", &self.is_held())
            .finish()
    }
}
