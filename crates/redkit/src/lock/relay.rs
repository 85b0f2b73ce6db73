//! Passing a lock or a permit among the waiters of one process, with no round trip.
//!
//! The first waiter wins it for all who wait behind it at that moment, with a fence for each. To them that
//! is the same as a reply of their own that came late. After a short turn it goes back to Redis, and the
//! process to the back of the line.

use std::time::{Duration, Instant};

use super::grip::{Grip, Want};
use crate::lease::Lease;
use crate::span::Span;

pub(super) const TURN: Duration = Duration::from_micros(1500);
/// As many as a turn has time for. Their fences lie that many microseconds before the win, at most.
const MOST_FOLLOWERS: u64 = 512;

/// What a win through the line is good for beyond its first holder.
pub(super) struct Relay {
    want: Want,
    last_fence: u64,
    /// When the winning call left. Whoever came later must not get a fence from before its time.
    asked: Instant,
    ends: Instant,
}

/// A lease on its way from one holder to the next.
pub(super) struct Baton {
    pub(super) lease: Lease<Grip>,
    pub(super) fence: u64,
    pub(super) relay: Option<Box<Relay>>,
}

impl Baton {
    /// The first holder's, for a win that may use any of `fences` and has `followers` waiting behind it.
    pub(super) fn first(
        lease: Lease<Grip>,
        fences: (u64, u64),
        followers: u64,
        want: Want,
        asked: Instant,
    ) -> Self {
        let (lowest, last_fence) = fences;
        // Behind a reader or a writer may wait the other kind, who must not pass those in line.
        let followers =
            if matches!(want, Want::Lock | Want::Permit(_)) { followers.min(MOST_FOLLOWERS) } else { 0 };
        let fence = last_fence.saturating_sub(followers).max(lowest).min(last_fence);
        let relay = || Box::new(Relay { want, last_fence, asked, ends: Instant::now() + TURN });
        Self { lease, fence, relay: (fence < last_fence).then(relay) }
    }

    /// The next holder's, unless the turn is over.
    pub(super) fn pass_on(&mut self, now: Instant) -> Option<Self> {
        let relay = self.relay.take_if(|relay| self.fence < relay.last_fence && now < relay.ends)?;
        Some(Self { lease: self.lease.hand_over(), fence: self.fence + 1, relay: Some(relay) })
    }

    /// Whether it is what a waiter who `queued` then could have won itself.
    pub(super) fn is_for(&self, want: Want, length: Span, queued: Instant) -> bool {
        self.lease.terms().length == length
            && self.relay.as_ref().is_some_and(|relay| relay.want == want && queued <= relay.asked)
    }
}
