//! Calls that have run, and whose `WAIT` ended before a replica had them.
//!
//! A repeatable call is simply sent again. These cannot be, so they keep their replies until a later `WAIT`
//! on the same connection covers them, or their time is up.

use std::time::{Duration, Instant};

use super::entry::Entry;
use super::fates::Fates;
use super::reply::Reply;
use crate::error::Error;

/// The least time between two `WAIT`s of their own, since one can fail at once, and again and again.
const TURN_GAP: Duration = Duration::from_millis(10);

#[derive(Default)]
pub(super) struct Overdue {
    /// Each with its reply, and when it was sent.
    calls: Vec<(Entry, Reply, Instant)>,
    next_turn: Option<Instant>,
}

impl Overdue {
    pub(super) fn first(&self) -> Option<&Entry> {
        self.calls.first().map(|(entry, ..)| entry)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub(super) fn keep(&mut self, entry: Entry, reply: Reply, sent: Instant, cause: Error) {
        self.calls.push((Entry { setback: Some(cause), in_doubt: true, ..entry }, reply, sent));
    }

    /// Whether a `WAIT` is to leave for them alone now. If it is too early, this sets the alarm.
    pub(super) fn take_turn(&mut self, fates: &mut Fates) -> bool {
        if self.is_empty() {
            return false;
        }
        if let Some(turn) = self.next_turn.filter(|&turn| turn > fates.now) {
            fates.wake_by(turn);
            return false;
        }
        self.next_turn = Some(fates.now + TURN_GAP);
        true
    }

    pub(super) fn confirm(&mut self, fates: &mut Fates) {
        for (entry, reply, sent) in self.calls.drain(..) {
            fates.succeed(Entry { in_doubt: false, ..entry }, reply, sent);
        }
    }

    /// No later `WAIT` could vouch for them: the connection has ended, or the node can confirm no more.
    pub(super) fn give_up(&mut self, fates: &mut Fates) {
        self.calls.drain(..).for_each(|(entry, ..)| fates.expire(entry, None));
    }

    pub(super) fn sweep(&mut self, fates: &mut Fates) {
        let now = fates.now;
        self.calls.extract_if(.., |call| call.0.deadline <= now).for_each(|call| fates.expire(call.0, None));
        self.calls.iter().for_each(|(entry, ..)| fates.wake_by(entry.deadline));
    }
}
