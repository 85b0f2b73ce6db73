//! Calls that have run, and whose `WAIT` ended before a replica had them.
//!
//! A repeatable call is simply sent again. These cannot be, so they keep their replies until a later `WAIT`
//! on the same connection covers them, or their time is up.

use std::time::Instant;

use super::entry::Entry;
use super::fates::Fates;
use super::reply::Reply;
use crate::error::Error;

#[derive(Default)]
pub(super) struct Overdue(Vec<(Entry, Reply, Instant)>);

impl Overdue {
    pub(super) fn first(&self) -> Option<&Entry> {
        self.0.first().map(|(entry, ..)| entry)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn keep(&mut self, entry: Entry, reply: Reply, sent: Instant, cause: Error) {
        self.0.push((Entry { setback: Some(cause), in_doubt: true, ..entry }, reply, sent));
    }

    pub(super) fn confirm(&mut self, fates: &mut Fates) {
        for (entry, reply, sent) in self.0.drain(..) {
            fates.succeed(Entry { in_doubt: false, ..entry }, reply, sent);
        }
    }

    /// No later `WAIT` could vouch for them: the connection has ended, or the node is no longer the primary.
    pub(super) fn give_up(&mut self, fates: &mut Fates) {
        self.0.drain(..).for_each(|(entry, ..)| fates.expire(entry, None));
    }

    pub(super) fn sweep(&mut self, fates: &mut Fates) {
        let now = fates.now;
        self.0.extract_if(.., |call| call.0.deadline <= now).for_each(|call| fates.expire(call.0, None));
        self.0.iter().for_each(|(entry, ..)| fates.wake_by(entry.deadline));
    }
}
