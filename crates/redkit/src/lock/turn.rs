//! What one client's waiters and holders of a key know of each other.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::grip::Want;
use super::relay::{Baton, TURN};
use crate::lease::Room;
use crate::span::Span;

/// How long the next waiter leaves it to a holder in this process to ring, before it joins the line.
const LOCAL_HOLD: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(super) struct Turn {
    /// A task here holds the key and will ring when it lets go. For this long, the next waiter leaves it at
    /// that and does not ask Redis.
    pub(super) held_here: Option<Duration>,
    /// When the last to try here was let in to share the key. Others who can share it need not queue.
    pub(super) opened: Option<Instant>,
    /// Left by holders for the next waiters. They are released with the room, if nobody takes them.
    pub(super) batons: VecDeque<Baton>,
    /// That of the latest holder here who had to wait.
    last_fence: u64,
}

impl Turn {
    pub(super) fn of(room: &Room) -> Arc<Mutex<Self>> {
        room.notes()
    }

    /// Notes a win through the line.
    pub(super) fn won(&mut self, want: Want, fence: u64) {
        self.last_fence = fence;
        self.held_here = (want == Want::Lock).then_some(LOCAL_HOLD);
        self.opened = (want == Want::Read).then(Instant::now);
    }

    /// A baton that suits a waiter who `queued` then. Those that do not are released.
    pub(super) fn take_baton(&mut self, want: Want, length: Span, queued: Instant) -> Option<Baton> {
        while let Some(baton) = self.batons.pop_front() {
            if baton.fence <= self.last_fence {
                // Another permit has been won since. Its fences are the next in order, and it will come by.
                self.held_here = Some(TURN);
            } else if baton.is_for(want, length, queued) && baton.lease.take_over() {
                // Holders here are quick, so even a permit will come sooner from them than from Redis.
                self.held_here = Some(if want == Want::Lock { LOCAL_HOLD } else { TURN });
                self.last_fence = baton.fence;
                return Some(baton);
            } else {
                self.held_here = None;
            }
        }
        None
    }
}
