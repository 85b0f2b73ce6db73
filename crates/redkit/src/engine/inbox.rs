//! The bounded queue from callers to the dispatcher.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::call::{Call, Callback, Ticket};
use super::op::Lane;
use super::request::Request;
use crate::error::{Error, Result};

/// Room is counted in units of one call or one KiB: 65,536 small calls, or 64 MiB.
const ROOM: u32 = 1 << 16;
/// Calls that are insisted on cannot wait for room, so they have more, and their own.
const ROOM_TO_INSIST: u32 = 1 << 19;

pub(super) struct Inbox {
    mail: Mutex<Mail>,
    pub(super) room: Semaphore,
    pub(super) room_to_insist: Semaphore,
    /// Cancelled when the dispatcher has ended.
    pub(super) ended: CancellationToken,
}

#[derive(Default)]
struct Mail {
    arrivals: Vec<Arrival>,
    dispatcher: Option<Waker>,
    phase: Phase,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    Open,
    /// The last handle is gone. The dispatcher ends when it runs out of work.
    Orphaned,
    /// Only clean-ups are taken. The dispatcher ends when it runs out of work, or at this time.
    Closing(Instant),
    Closed,
}

pub(super) struct Arrival {
    pub(super) call: Arc<Call>,
    pub(super) units: u32,
    /// Set if some of the timeout has gone in waiting for room.
    pub(super) deadline: Option<Instant>,
    pub(super) insistence: Option<Insistence>,
}

pub(super) struct Insistence {
    pub(super) until: Instant,
    pub(super) then: Option<Callback>,
}

impl Inbox {
    pub(super) fn new() -> Self {
        Self {
            mail: Mutex::default(),
            room: Semaphore::new(ROOM as usize),
            room_to_insist: Semaphore::new(ROOM_TO_INSIST as usize),
            ended: CancellationToken::new(),
        }
    }

    #[inline]
    pub(super) fn send(self: &Arc<Self>, request: Request, timeout: Duration) -> Ticket {
        // Renewals are as many as the leases held, and must not wait behind other calls.
        let units = if request.op.lane == Lane::Renewal { 0 } else { units(&request) };
        let call = Call::new(request);
        let mut arrival = Arrival { call: call.clone(), units, deadline: None, insistence: None };
        if let Ok(room) = self.room.try_acquire_many(units) {
            room.forget();
            self.deliver(arrival);
            return Ticket::new(call, None);
        }
        let (inbox, deadline) = (self.clone(), Instant::now() + timeout);
        arrival.deadline = Some(deadline);
        let admission = async move {
            match tokio::time::timeout_at(deadline.into(), inbox.room.acquire_many(units)).await {
                Ok(Ok(room)) => {
                    room.forget();
                    inbox.deliver(arrival);
                }
                Ok(Err(_)) => arrival.refuse(closed()),
                Err(_) => arrival.refuse(Error::unavailable(format_args!(
                    "the client's queue stayed full for {timeout:?}, as Redis is away or cannot keep up"
                ))),
            }
        };
        Ticket::new(call, Some(admission.boxed()))
    }

    pub(super) fn insist(&self, request: Request, insistence: Insistence) -> Ticket {
        let units = units(&request);
        let call = Call::new(request);
        let arrival = Arrival { call: call.clone(), units, deadline: None, insistence: Some(insistence) };
        match self.room_to_insist.try_acquire_many(units) {
            Ok(room) => {
                room.forget();
                self.deliver(arrival);
            }
            Err(_) => {
                tracing::warn!(key = %call.request.key, "a clean-up was dropped: too many wait for Redis");
                arrival.refuse(Error::unavailable("too many clean-ups wait for Redis"));
            }
        }
        Ticket::new(call, None)
    }

    #[inline]
    fn deliver(&self, arrival: Arrival) {
        let mut mail = self.mail.lock();
        let is_taken = match mail.phase {
            Phase::Open | Phase::Orphaned => true,
            Phase::Closing(_) => arrival.insistence.is_some(),
            Phase::Closed => false,
        };
        if !is_taken {
            drop(mail);
            return arrival.refuse(closed());
        }
        mail.arrivals.push(arrival);
        let dispatcher = mail.dispatcher.take();
        drop(mail);
        dispatcher.into_iter().for_each(Waker::wake);
    }

    /// Swaps the arrivals into the empty `into`, and has the next one wake `dispatcher`.
    pub(super) fn collect(&self, into: &mut Vec<Arrival>, dispatcher: &Waker) -> Phase {
        let mut mail = self.mail.lock();
        std::mem::swap(&mut mail.arrivals, into);
        mail.dispatcher.get_or_insert_with(|| dispatcher.clone());
        mail.phase
    }

    /// Moves on from `Open`; any later phase stands.
    pub(super) fn wind_down(&self, phase: Phase) {
        let mut mail = self.mail.lock();
        if mail.phase == Phase::Open {
            mail.phase = phase;
        }
        mail.dispatcher.take().into_iter().for_each(Waker::wake);
    }

    pub(super) fn check_open(&self) -> Result<()> {
        if self.mail.lock().phase == Phase::Open { Ok(()) } else { Err(closed()) }
    }

    /// Closes, unless a call has arrived since the last collection.
    pub(super) fn close_if_empty(&self) -> bool {
        let mut mail = self.mail.lock();
        if mail.arrivals.is_empty() {
            mail.phase = Phase::Closed;
        }
        mail.arrivals.is_empty()
    }

    pub(super) fn close(&self) -> Vec<Arrival> {
        self.room.close();
        let mut mail = self.mail.lock();
        mail.phase = Phase::Closed;
        std::mem::take(&mut mail.arrivals)
    }
}

impl Arrival {
    fn refuse(self, error: Error) {
        self.call.fail(error.clone());
        if let Some(Insistence { then: Some(then), .. }) = self.insistence {
            then(Err(error.about(&self.call.request.key)));
        }
    }
}

fn units(request: &Request) -> u32 {
    u32::try_from(request.size().0 / 1024 + 1).map_or(ROOM, |units| units.min(ROOM))
}

pub(super) fn closed() -> Error {
    Error::unavailable("the client is closed")
}
