//! One lane to one node: its queue, and the flights that carry it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Context;
use std::time::Duration;

use redis::Pipeline;

use super::batch::{Batch, MOST_ARGS, Sorter, Stationery};
use super::call::withdrawn;
use super::confirmation::{self, Confirmation, Mark};
use super::dialer::Dialer;
use super::entry::Entry;
use super::fates::Fates;
use super::flight::Flight;
use super::landing::Landing;
use super::op::Lane;
use super::overdue::Overdue;
use super::pace::Pace;
use super::rules::{Rules, eviction_refusal};
use super::shortcut::Shortcuts;
use crate::error::{Error, ErrorKind};
use crate::topology::{Eviction, Node};

const MOST_BYTES: usize = 256 * 1024;
/// How long a deposed primary has to answer what it was already sent.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub(super) struct Link {
    node: Arc<Node>,
    lane: Lane,
    dialer: Dialer,
    /// Clean-ups, then all other calls.
    queues: [VecDeque<Entry>; 2],
    flights: VecDeque<Flight>,
    overdue: Overdue,
    /// An impatient call was turned away, so a connection is wanted though nothing is queued.
    missed: bool,
    /// The slot in which the last confirmation's mark was written, or where to start looking for one.
    mark_slot: u16,
    has_been_full: bool,
    shortcuts: Shortcuts,
    pace: Pace,
}

impl Link {
    pub(super) fn new(node: Arc<Node>, lane: Lane) -> Self {
        let (dialer, queues, flights, overdue) = Default::default();
        Self {
            node,
            lane,
            dialer,
            queues,
            flights,
            overdue,
            missed: false,
            mark_slot: 0,
            has_been_full: false,
            shortcuts: Shortcuts::new(),
            pace: Pace::new(),
        }
    }

    #[inline]
    pub(super) fn enqueue(&mut self, entry: Entry, fates: &mut Fates) {
        match &self.dialer.trouble {
            Some(trouble) if entry.request().impatient && entry.insistence.is_none() => {
                self.missed = true;
                fates.fail(entry, trouble.clone());
            }
            _ => self.queues[usize::from(!entry.op().goes_first)].push_back(entry),
        }
    }

    pub(super) fn take_queued(&mut self) -> impl Iterator<Item = Entry> + use<> {
        std::mem::take(&mut self.queues).into_iter().flatten()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.queued() == 0 && self.flights.is_empty() && self.overdue.is_empty()
    }

    fn queued(&self) -> usize {
        self.queues.iter().map(VecDeque::len).sum()
    }

    /// Connects if need be, and sends what may leave now. `place` is this node's among the stations.
    pub(super) fn launch(
        &mut self,
        place: usize,
        rules: &mut Rules,
        fates: &mut Fates,
        cx: &mut Context<'_>,
    ) {
        let wanted = self.queued() > 0 || !self.overdue.is_empty() || std::mem::take(&mut self.missed);
        if wanted
            && self.flights.is_empty()
            && self.dialer.session().is_some_and(|up| !up.connection.is_open())
        {
            self.hang_up(fates);
        }
        if let Err(error) = self.dialer.poll(&self.node, wanted, fates, cx) {
            for entry in self.take_queued() {
                match error.kind() {
                    ErrorKind::Unavailable => self.enqueue(entry, fates),
                    _ => fates.fail(entry, error.clone()),
                }
            }
        }
        let Some(can_wait) = self.dialer.session().filter(|_| wanted).map(|session| session.can_wait) else {
            return;
        };
        let (replicas, eviction) = rules.for_node(&self.node);
        let replicas = if can_wait && self.lane != Lane::General { replicas } else { 0 };
        while let Some(size) = self.pace.next_size(self.queued(), &self.flights, replicas > 0) {
            let batches = self.board(size, eviction.as_ref(), fates);
            self.send(batches, replicas, place, rules, fates, cx);
        }
        if self.flights.is_empty() && self.overdue.take_turn(fates) {
            self.send(Vec::new(), replicas, place, rules, fates, cx);
        }
    }

    fn board(&mut self, size: usize, eviction: Option<&Eviction>, fates: &mut Fates) -> Vec<Batch> {
        let mut sorter = Sorter::default();
        let (mut seats, mut bytes) = (size, 0);
        while seats > 0
            && bytes < MOST_BYTES
            && let Some(entry) = self.queues.iter_mut().find_map(VecDeque::pop_front)
        {
            let size = entry.request().size();
            if entry.is_unwanted() {
                fates.give_up(entry, withdrawn());
            } else if entry.deadline <= fates.now {
                fates.expire(entry, None);
            } else if size.1 + entry.request().batch.count > MOST_ARGS {
                fates.give_up(entry, Error::invalid(format_args!("the call has over {MOST_ARGS} arguments")));
            } else if let Some(refusal) = eviction.and_then(|eviction| eviction_refusal(entry.op(), eviction))
            {
                fates.fail(entry, refusal);
            } else {
                sorter.add(entry, seats);
                seats -= 1;
                bytes += size.0;
            }
        }
        sorter.batches.iter_mut().for_each(|batch| batch.shortcut = self.shortcuts.choose(batch));
        sorter.batches
    }

    fn send(
        &mut self,
        mut batches: Vec<Batch>,
        replicas: u32,
        place: usize,
        rules: &mut Rules,
        fates: &mut Fates,
        cx: &mut Context<'_>,
    ) {
        let Some(session) = self.dialer.session() else { return };
        let mark_slot = if replicas > 0 { rules.slot_served_by(place, self.mark_slot) } else { None };
        let mut stationery = Stationery {
            is_cluster: rules.owners.is_some(),
            scripts: &mut session.scripts,
            tokens: &rules.tokens,
        };
        let mut commands = Pipeline::with_capacity(batches.len());
        batches.iter_mut().for_each(|batch| batch.write(&mut commands, &mut stationery));
        let confirmed = batches.iter().find(|batch| batch.op.confirmed).map(Batch::first);
        let confirmed = confirmed.or(self.overdue.first()).filter(|_| replicas > 0);
        if let Some(entry) = confirmed {
            self.mark_slot = mark_slot.unwrap_or(entry.slot);
            let mark = Mark {
                key: stationery.slot_key(&entry.request().key, confirmation::MARK_ROLE, self.mark_slot),
                importing: mark_slot.is_none() && entry.asking,
                has_been_full: self.has_been_full,
            };
            confirmation::write(&mut commands, &mark, replicas, rules.settings.timeout);
        }
        if commands.is_empty() {
            return;
        }
        let replicas = confirmed.map_or(0, |_| replicas);
        fates.wake_by(fates.now + rules.settings.timeout);
        self.flights.push_back(Flight::launch(
            &session.connection,
            commands,
            batches,
            replicas,
            fates.now,
            cx,
        ));
    }

    /// Hands out the replies of the oldest flight, if they are in. True if they were.
    pub(super) fn land(&mut self, rules: &mut Rules, fates: &mut Fates, cx: &mut Context<'_>) -> bool {
        let Some(replies) = self.flights.front_mut().and_then(|flight| flight.poll_replies(cx)) else {
            return false;
        };
        let mut replies = match replies {
            Ok(replies) => replies,
            Err(cause) => {
                self.retire(&cause, fates);
                return true;
            }
        };
        let Some(flight) = self.flights.pop_front() else { return true };
        self.pace.note(&flight, &replies);
        rules.warn_if_slow(&flight, &self.node, fates.now);
        let deposed = self.lane != Lane::General && self.node.health().deposed;
        let node = self.node.address();
        let (unconfirmed, may_come) = if deposed {
            let cause = Error::unavailable(format_args!("{node} is no longer the primary"));
            self.heed(Confirmation::Missing(cause), rules, fates)
        } else if flight.replicas > 0 {
            self.heed(confirmation::read(&mut replies, flight.replicas, node), rules, fates)
        } else {
            (None, false)
        };
        fates.doubts_layout |= unconfirmed.is_some();
        let node = self.node.address();
        let mut landing = Landing {
            fates,
            node,
            sent: flight.sent,
            unconfirmed,
            overdue: may_come.then_some(&mut self.overdue),
            deposed,
            scripts_gone: false,
            shortcuts: &mut self.shortcuts,
            stale: None,
        };
        let mut replies = replies.into_iter();
        flight.batches.into_iter().for_each(|batch| landing.unload(batch, &mut replies));
        if let Some(session) = self.dialer.session().filter(|_| landing.scripts_gone) {
            session.scripts.clear();
        }
        match landing.stale {
            Some(cause) => self.retire(&cause, fates),
            None => self.dialer.note_success(),
        }
        true
    }

    /// Why a flight's confirmed writes do not count, if they do not, and whether a later `WAIT` may mend that.
    fn heed(
        &mut self,
        confirmation: Confirmation,
        rules: &mut Rules,
        fates: &mut Fates,
    ) -> (Option<Error>, bool) {
        match confirmation {
            Confirmation::Given => {
                self.overdue.confirm(fates);
                (None, false)
            }
            Confirmation::Late(cause) => (Some(cause), true),
            Confirmation::Missing(cause) => {
                self.overdue.give_up(fates);
                (Some(cause), false)
            }
            Confirmation::MarkMisplaced(cause) => {
                self.mark_slot = fastrand::u16(..crate::topology::SLOTS as u16);
                (Some(cause), true)
            }
            Confirmation::NoRoomForMark(cause) => {
                self.has_been_full = true;
                (Some(cause), true)
            }
            Confirmation::NotOffered(words) => {
                rules.warn_of_wait(&words);
                self.dialer.session().into_iter().for_each(|session| session.can_wait = false);
                self.overdue.give_up(fates);
                (None, false)
            }
        }
    }

    /// Ends the calls whose time is up, and a connection that has stopped answering.
    pub(super) fn sweep(&mut self, timeout: Duration, fates: &mut Fates) {
        let node = self.node.clone();
        let patience = if node.health().deposed { LAST_WORDS.min(timeout) } else { timeout };
        let silence =
            || Error::unavailable(format_args!("no answer from {} within {timeout:?}", node.address()));
        match self.flights.front().map(|flight| flight.sent + patience) {
            Some(limit) if limit <= fates.now => {
                self.dialer.note_trouble(silence());
                self.retire(&silence(), fates);
            }
            Some(limit) => fates.wake_by(limit),
            None => {}
        }
        self.flights.iter_mut().for_each(|flight| flight.sweep(fates, silence));
        self.overdue.sweep(fates);
        if self.queued() > 0 {
            let cause = self.dialer.trouble.clone().unwrap_or_else(silence);
            self.queues.iter_mut().for_each(|queue| fates.sweep(queue, &cause));
        }
    }

    /// Closes the connection. What was in the air is lost.
    pub(super) fn retire(&mut self, cause: &Error, fates: &mut Fates) {
        self.hang_up(fates);
        self.flights
            .drain(..)
            .flat_map(Flight::into_entries)
            .for_each(|entry| fates.lose(entry, cause.clone()));
        // Requeued behind those, so that calls keep their order.
        fates.again.extend(self.take_queued());
    }

    fn hang_up(&mut self, fates: &mut Fates) {
        self.dialer.hang_up(fates);
        self.overdue.give_up(fates);
    }
}
