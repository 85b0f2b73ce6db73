//! Taking turns between processes.
//!
//! Handing a lock to a waiter in the same process takes one round trip, as the release and the next
//! acquisition travel together. So a process keeps it among its own waiters for a short turn, and then
//! goes to the back of the line.

use std::time::{Duration, Instant};

use super::grip::{Manner, Want};
use crate::lease::Turn;

const TURN: Duration = Duration::from_micros(1500);

impl Turn {
    pub(super) fn next_manner(&mut self) -> Manner {
        self.opened = None;
        if self.passed_on {
            return Manner::Barge;
        }
        self.in_line = true;
        Manner::Queue
    }

    pub(super) fn won(&mut self, manner: Manner, want: Want) {
        // A writer takes no turns: the next waiter here may be a reader, who must not pass those in line.
        let takes_turns = want == Want::Lock;
        if manner == Manner::Queue {
            self.in_line = false;
            self.began = takes_turns.then(Instant::now);
        }
        self.passed_on = false;
        self.held_here = takes_turns;
        self.opened = (want == Want::Read).then(Instant::now);
    }

    /// Notes that a holder here lets go. True if the next waiter here is to have the lock.
    pub(super) fn pass_on(&mut self, now: Instant) -> bool {
        let in_turn = self.held_here && !self.in_line && self.began.is_some_and(|began| now < began + TURN);
        self.held_here = false;
        self.passed_on = in_turn;
        in_turn
    }
}
