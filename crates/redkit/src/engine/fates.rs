//! Where calls go when they leave a link: to their callers, or round again. The resend rule is here.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::entry::Entry;
use super::inbox::{Inbox, Insistence};
use super::op::Effect;
use super::reply::{Answer, Reply};
use crate::error::Error;
use crate::topology::Address;

const LONGEST_PAUSE: Duration = Duration::from_millis(200);

pub(super) struct Fates {
    /// The time of the dispatcher's current round.
    pub(super) now: Instant,
    /// To be routed in this round or the next.
    pub(super) again: Vec<Entry>,
    /// To be sent to the node that an `ASK` named.
    pub(super) asked: Vec<(Address, Entry)>,
    /// Slots that a `MOVED` gave a new owner.
    pub(super) moved: Vec<(u16, Address)>,
    /// Something suggests that the layout has changed.
    pub(super) doubts_layout: bool,
    /// When the dispatcher must look at its clocks again.
    pub(super) alarm: Option<Instant>,
    /// Calls taken in and not yet finished.
    pub(super) unfinished: usize,
    paused: Vec<(Instant, Entry)>,
    /// Room to hand back, in bulk: ordinary, and for calls that were insisted on.
    freed: [usize; 2],
}

impl Fates {
    pub(super) fn new() -> Self {
        Self {
            now: Instant::now(),
            again: Vec::new(),
            asked: Vec::new(),
            moved: Vec::new(),
            doubts_layout: false,
            alarm: None,
            unfinished: 0,
            paused: Vec::new(),
            freed: [0; 2],
        }
    }

    pub(super) fn wake_by(&mut self, moment: Instant) {
        self.alarm = Some(self.alarm.map_or(moment, |alarm| alarm.min(moment)));
    }

    pub(super) fn succeed(&mut self, mut entry: Entry, reply: Reply, sent: Instant) {
        let resent = entry.in_doubt;
        if let Some(then) = self.finish(&mut entry).and_then(|insistence| insistence.then) {
            then(Ok(Answer { reply: reply.clone(), sent, resent }));
        }
        entry.call.answer(Ok(Answer { reply, sent, resent }));
    }

    /// Tells the caller. A call that is insisted on carries on regardless, while its time lasts.
    pub(super) fn fail(&mut self, mut entry: Entry, cause: Error) {
        match &entry.insistence {
            Some(insistence) if insistence.until > self.now => {
                entry.deadline = insistence.until;
                entry.call.answer(Err(entry.error(cause.clone())));
                entry.setback = Some(cause);
                self.pause(entry, LONGEST_PAUSE);
            }
            _ => self.give_up(entry, cause),
        }
    }

    pub(super) fn give_up(&mut self, mut entry: Entry, cause: Error) {
        let error = entry.error(cause);
        if let Some(insistence) = self.finish(&mut entry) {
            tracing::warn!(%error, "a background write was abandoned");
            insistence.then.into_iter().for_each(|then| then(Err(error.clone())));
        }
        entry.call.answer(Err(error));
    }

    /// The call certainly did not run this time. The first tries follow at once.
    pub(super) fn retry(&mut self, mut entry: Entry, cause: Error) {
        entry.setback = Some(cause);
        entry.tries = entry.tries.saturating_add(1);
        match entry.tries {
            _ if entry.deadline <= self.now => self.expire(entry, None),
            ..=2 => self.again.push(entry),
            tries => self.pause(entry, Duration::from_millis(1 << tries.min(8)).min(LONGEST_PAUSE)),
        }
    }

    /// The call may have run. It goes again only if running twice does no harm.
    pub(super) fn lose(&mut self, mut entry: Entry, cause: Error) {
        entry.lose_reply();
        match entry.op().effect {
            Effect::Once => self.give_up(entry, cause),
            Effect::Read | Effect::Repeatable => self.retry(entry, cause),
        }
    }

    /// Ends a call whose deadline has passed, with the most telling cause that is known.
    pub(super) fn expire(&mut self, mut entry: Entry, trouble: Option<&Error>) {
        let cause = entry.setback.take().or_else(|| trouble.cloned());
        self.fail(entry, cause.unwrap_or_else(|| Error::unavailable("timed out before it could be sent")));
    }

    /// Ends those of `waiting` whose deadline has passed, and sets the alarm for the others.
    pub(super) fn sweep(&mut self, waiting: &mut VecDeque<Entry>, trouble: &Error) {
        if waiting.iter().any(|entry| entry.deadline <= self.now) {
            for entry in std::mem::take(waiting) {
                if entry.deadline <= self.now {
                    self.expire(entry, Some(trouble))
                } else {
                    waiting.push_back(entry)
                }
            }
        }
        waiting.iter().map(|entry| entry.deadline).min().into_iter().for_each(|next| self.wake_by(next));
    }

    pub(super) fn resume_paused(&mut self) {
        for (until, entry) in std::mem::take(&mut self.paused) {
            if entry.deadline <= self.now {
                self.expire(entry, None);
            } else if until <= self.now {
                self.again.push(entry);
            } else {
                self.pause(entry, until - self.now);
            }
        }
    }

    /// Whether the router has something to act on.
    pub(super) fn has_news(&self) -> bool {
        self.doubts_layout || !(self.again.is_empty() && self.asked.is_empty() && self.moved.is_empty())
    }

    pub(super) fn give_up_all(&mut self, cause: &Error) {
        let mut entries = std::mem::take(&mut self.again);
        entries.extend(self.asked.drain(..).map(|(_, entry)| entry));
        entries.extend(self.paused.drain(..).map(|(_, entry)| entry));
        entries.into_iter().for_each(|entry| self.give_up(entry, cause.clone()));
    }

    pub(super) fn hand_back_room(&mut self, inbox: &Inbox) {
        for (room, freed) in [&inbox.room, &inbox.room_to_insist].into_iter().zip(&mut self.freed) {
            room.add_permits(std::mem::take(freed));
        }
    }

    fn pause(&mut self, entry: Entry, length: Duration) {
        let until = self.now + length;
        self.wake_by(until.min(entry.deadline));
        self.paused.push((until, entry));
    }

    fn finish(&mut self, entry: &mut Entry) -> Option<Insistence> {
        self.unfinished -= 1;
        self.freed[usize::from(entry.insistence.is_some())] += entry.units as usize;
        entry.insistence.take()
    }
}
