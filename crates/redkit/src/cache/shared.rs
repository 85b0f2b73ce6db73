//! What all handles of one name share, whatever their type and settings.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::Semaphore;

use super::near::Near;
use crate::engine::{Engine, Request, Ticket};
use crate::error::Result;
use crate::key::Key;

/// Loaders that run at once while Redis cannot tell them to take turns.
const MOST_DIRECT_LOADS: usize = 32;
/// Invalidations that are being retried. One beyond these is tried for a single timeout.
const MOST_DEBTS: usize = 65_536;
const RETRY_FOR_AT_LEAST: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Shared {
    /// Made by the first read that asks for one.
    pub(super) near: OnceLock<Near>,
    pub(super) direct_loads: Semaphore,
    /// The keys with invalidations that nobody waits for and that have not landed, and how many each has.
    debts: Mutex<HashMap<Key, usize>>,
    /// Their sum, so that reads need not take the lock while there are none.
    debt_count: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Awaited,
    Owed,
    Over,
}

/// An invalidation under way. Dropped before it has landed, it becomes a debt.
pub(super) struct Invalidation {
    shared: Arc<Shared>,
    ticket: Ticket,
    removal: Arc<Removal>,
}

struct Removal {
    keys: SmallVec<[Key; 1]>,
    progress: Mutex<Progress>,
}

impl Shared {
    pub(super) fn new() -> Self {
        Self {
            near: OnceLock::new(),
            direct_loads: Semaphore::new(MOST_DIRECT_LOADS),
            debts: Mutex::default(),
            debt_count: AtomicUsize::new(0),
        }
    }

    /// Whether Redis may still hold something at `key` that this client has invalidated.
    #[inline]
    pub(super) fn owes(&self, key: &Key) -> bool {
        self.owes_any() && self.debts.lock().contains_key(key)
    }

    #[inline]
    pub(super) fn owes_any(&self) -> bool {
        self.debt_count.load(SeqCst) > 0
    }

    /// Call it when a write to `key` has landed: Redis tells of the change only after its reply.
    pub(super) fn forget_copy(&self, key: &Key) {
        self.near.get().into_iter().for_each(|near| near.forget(key));
    }

    pub(super) fn forget_copies(&self) {
        self.near.get().into_iter().for_each(Near::forget_all);
    }

    /// Sends `request`, which removes `keys`, and retries it at least until an entry of `lifetime` has expired.
    pub(super) fn invalidate(
        self: &Arc<Self>,
        engine: &Engine,
        keys: &[Key],
        request: Request,
        lifetime: Duration,
    ) -> Invalidation {
        let has_room = self.debt_count.load(SeqCst) < MOST_DEBTS;
        let until = Instant::now() + if has_room { lifetime.max(RETRY_FOR_AT_LEAST) } else { Duration::ZERO };
        let removal = Arc::new(Removal { keys: keys.into(), progress: Mutex::new(Progress::Awaited) });
        let (shared, ending) = (self.clone(), removal.clone());
        let ticket = engine.insist_then(request, until, move |_| {
            ending.keys.iter().for_each(|key| shared.forget_copy(key));
            if std::mem::replace(&mut *ending.progress.lock(), Progress::Over) == Progress::Owed {
                ending.keys.iter().for_each(|key| shared.settle(key));
            }
        });
        Invalidation { shared: self.clone(), ticket, removal }
    }

    fn settle(&self, key: &Key) {
        let mut debts = self.debts.lock();
        match debts.get_mut(key) {
            Some(count @ 2..) => *count -= 1,
            _ => _ = debts.remove(key),
        }
        self.debt_count.fetch_sub(1, SeqCst);
    }
}

impl Invalidation {
    pub(super) async fn landed(mut self) -> Result<()> {
        (&mut self.ticket).await.map(drop)
    }
}

impl Drop for Invalidation {
    fn drop(&mut self) {
        let mut progress = self.removal.progress.lock();
        if *progress == Progress::Awaited {
            *progress = Progress::Owed;
            let mut debts = self.shared.debts.lock();
            self.removal.keys.iter().for_each(|key| *debts.entry(key.clone()).or_default() += 1);
            self.shared.debt_count.fetch_add(self.removal.keys.len(), SeqCst);
        }
    }
}
