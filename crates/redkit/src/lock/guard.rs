//! The proof that a lock is held.

use std::fmt;
use std::time::Instant;

use super::relay::Baton;
use super::turn::Turn;
use crate::client::Scope;
use crate::engine::Ticket;
use crate::error::Result;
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
    pub(super) held: Baton,
}

impl Guard {
    pub(super) fn new(scope: Scope, held: Baton) -> Self {
        Self { scope, held }
    }

    /// A number above that of every earlier holder. It fits an SQL `BIGINT`.
    ///
    /// Store it with each write and refuse lower ones (`WHERE fence <= $1`): nothing else stops a holder
    /// that was paused for longer than its lease.
    pub fn fence(&self) -> u64 {
        self.held.fence
    }

    /// Whether the lock can still be trusted. This turns false before anyone else can take the lock over,
    /// and never turns true again. It reads the clock, and asks Redis nothing.
    pub fn is_held(&self) -> bool {
        self.held.lease.is_held()
    }

    /// Resolves once the lock can no longer be trusted. Dropping the future changes nothing.
    pub async fn lost(&self) {
        self.held.lease.lost().await;
    }

    /// Releases the lock, and tells whether it was held to the end: `false` means that it had been lost.
    ///
    /// If the future is dropped or fails, the release goes on in the background.
    pub async fn unlock(mut self) -> Result<bool> {
        let now = Instant::now();
        let was_held = self.held.lease.is_held_at(now);
        let released = match self.release(now) {
            // A resend finds the lock gone if its first try freed it.
            Some(release) => release.await.map(|answer| was_held && (answer.reply.is_yes() || answer.resent)),
            None => Ok(was_held),
        };
        let outcome = |&released: &bool| if released { Outcome::Released } else { Outcome::Lost };
        self.scope.meter().timer_from(now).finish(released, outcome)
    }

    /// `None` if a waiter in this process has it now, and Redis need not be told.
    fn release(&mut self, now: Instant) -> Option<Ticket> {
        let Some(room) = self.held.lease.runtime().waiters.room(&self.held.lease.terms().key) else {
            return self.held.lease.release(now);
        };
        // The turn stays locked until the release is queued, so the waiter that is rung cannot overtake it;
        // rung first, it runs before the dispatcher, and its call leaves in the same flight.
        let turn = Turn::of(&room);
        let mut turn = turn.lock();
        room.ring();
        if let Some(baton) = self.held.pass_on(now) {
            turn.batons.push_back(baton);
            return None;
        }
        turn.held_here = None;
        self.held.lease.release(now)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        if self.held.lease.is_attached() {
            let now = Instant::now();
            self.scope
                .meter()
                .count(if self.held.lease.is_held_at(now) { Outcome::Released } else { Outcome::Lost }, 1);
            self.release(now);
        }
    }
}

impl fmt::Debug for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Guard")
            .field("key", &self.held.lease.terms().key)
            .field("fence", &self.held.fence)
            .field("is_held", &self.is_held())
            .finish()
    }
}
