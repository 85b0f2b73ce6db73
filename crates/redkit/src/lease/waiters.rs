//! Waiting for someone else's lease to end.
//!
//! A script wakes a client by publishing the key on that client's own channel (`lua/line.lua`). That is
//! only a hint, so waiters also look again when the lease would end, after a reconnect, and twice a second.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Runtime;
use crate::engine::{Op, Request, lua};
use crate::error::{Error, ErrorKind};
use crate::key::Key;

const LOOK_AGAIN: Duration = Duration::from_millis(500);
/// How long a place in line lasts without a look, as `lua/line.lua` has it.
const PLACE_LASTS: Duration = Duration::from_millis(1500);

static LEAVE: Op =
    Op::script(lua!("../lua/clock.lua", "../lua/line.lua", "leave.lua")).slot_keys(&["line"]).clean_up();

type Rooms = Mutex<HashMap<Key, (Arc<Room>, usize)>>;

pub(crate) struct Waiters {
    channel: Key,
    /// The keys being waited for, each with its number of waiters.
    rooms: Arc<Rooms>,
    /// How many keys those are, so that uncontended calls need not take the lock.
    occupied: AtomicUsize,
    /// Started by the first waiter who looks.
    listener: OnceLock<AbortOnDropHandle<()>>,
    /// Where the listener runs: the client's own runtime, as a waiter's may end sooner.
    home: Handle,
}

/// What this client's waiters for one key share.
#[derive(Default)]
pub(crate) struct Room {
    /// Held by the one waiter who contends for the key; the others queue for it in order.
    pub(crate) front: tokio::sync::Mutex<()>,
    /// This client may have a place in the key's line in Redis, which its last waiter gives up.
    in_line: AtomicBool,
    notes: OnceLock<Arc<dyn Any + Send + Sync>>,
    bell: watch::Sender<()>,
    /// The last failure of the waiter at the front, and when it was.
    outage: Mutex<Option<(Instant, Error)>>,
}

impl Room {
    /// Has the waiters here look again.
    pub(crate) fn ring(&self) {
        self.bell.send_replace(());
    }

    /// What the key's pattern keeps here, for as long as the room lasts.
    pub(crate) fn notes<N: Any + Default + Send + Sync>(&self) -> Arc<N> {
        self.notes.get_or_init(|| Arc::new(N::default())).clone().downcast().unwrap_or_default()
    }

    /// Shares an outage with those queued behind, who would else each sit out a timeout in turn.
    pub(crate) fn note_outage(&self, error: &Error) {
        if error.is_outage() {
            *self.outage.lock() = Some((Instant::now(), error.clone().with_kind(ErrorKind::Unavailable)));
        }
    }

    pub(crate) fn outage_since(&self, moment: Instant) -> Option<Error> {
        self.outage.lock().as_ref().filter(|(when, _)| *when >= moment).map(|(_, error)| error.clone())
    }
}

impl Waiters {
    pub(super) fn new(channel: Key) -> Self {
        let (rooms, occupied, listener) = Default::default();
        Self { channel, rooms, occupied, listener, home: Handle::current() }
    }

    /// What this client is called in a line, and where it is woken.
    pub(crate) fn channel(&self) -> &Key {
        &self.channel
    }

    /// The room of `key`, if any task here waits for it.
    #[inline]
    pub(crate) fn room(&self, key: &Key) -> Option<Arc<Room>> {
        if self.occupied.load(SeqCst) == 0 {
            return None;
        }
        self.rooms.lock().get(key).map(|(room, _)| room.clone())
    }
}

/// One task's wait for one key. Make it before the call that joins the line, so that no push is missed.
pub(crate) struct Waiter<'a> {
    runtime: &'a Runtime,
    key: Key,
    room: Arc<Room>,
    bell: watch::Receiver<()>,
}

impl<'a> Waiter<'a> {
    pub(crate) fn new(runtime: &'a Runtime, key: Key) -> Self {
        let waiters = &runtime.waiters;
        let mut rooms = waiters.rooms.lock();
        let (room, count) = rooms.entry(key.clone()).or_default();
        *count += 1;
        let room = room.clone();
        waiters.occupied.store(rooms.len(), SeqCst);
        Self { runtime, key, bell: room.bell.subscribe(), room }
    }

    pub(crate) fn room(&self) -> &Arc<Room> {
        &self.room
    }

    /// How many other tasks of this client wait for the key.
    pub(crate) fn others(&self) -> usize {
        self.runtime.waiters.rooms.lock().get(&self.key).map_or(0, |(_, count)| count - 1)
    }

    /// Listens for wake-ups, and forgets the rings so far. Call it just before each look at Redis.
    pub(crate) fn about_to_look(&mut self) {
        let waiters = &self.runtime.waiters;
        waiters.listener.get_or_init(|| {
            let rooms = waiters.rooms.clone();
            let subscription = self.runtime.engine.subscribe(&waiters.channel, move |key| match key {
                Some(key) => rooms.lock().get(key).into_iter().for_each(|(room, _)| room.ring()),
                None => rooms.lock().values().for_each(|(room, _)| room.ring()),
            });
            AbortOnDropHandle::new(waiters.home.spawn(subscription))
        });
        self.bell.mark_unchanged();
    }

    /// Say so before a look that may give this client a place in the key's line, and after one that took it out.
    pub(crate) fn set_in_line(&self, in_line: bool) {
        self.room.in_line.store(in_line, SeqCst);
    }

    /// Waits until it is worth looking again: for a ring since the last look, but no longer than `hint`.
    pub(crate) async fn pause(&mut self, hint: Option<Duration>) {
        let limit = hint.map_or(LOOK_AGAIN, |hint| hint.min(LOOK_AGAIN));
        let _ = tokio::time::timeout(limit, self.bell.changed()).await;
    }
}

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let waiters = &self.runtime.waiters;
        let mut rooms = waiters.rooms.lock();
        let Some((_, count)) = rooms.get_mut(&self.key) else { return };
        *count -= 1;
        if *count > 0 {
            return;
        }
        rooms.remove(&self.key);
        waiters.occupied.store(rooms.len(), SeqCst);
        if self.room.in_line.load(SeqCst) {
            // Sent under the lock, so that it cannot overtake the next waiter's joining.
            let leave = Request::new(&LEAVE, self.key.clone()).batch_arg(&waiters.channel);
            self.runtime.engine.insist(leave, Instant::now() + PLACE_LASTS);
        }
    }
}
