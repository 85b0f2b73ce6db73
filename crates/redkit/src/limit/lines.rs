//! Callers that wait for a turn on one id, lined up so that only the first asks Redis.

use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::{Mutex as FairMutex, MutexGuard};

use crate::error::Error;
use crate::key::Key;

/// The last error at the front of a line. It ends the wait of all who stood there at the time, who would
/// otherwise wait out one timeout after another.
pub(super) struct Setback {
    pub(super) at: Instant,
    pub(super) error: Error,
}

/// Holds a line only while someone is in it.
#[derive(Default)]
pub(super) struct Lines(Mutex<HashMap<Key, Line>>);

#[derive(Default)]
struct Line {
    front: Arc<FairMutex<Option<Setback>>>,
    length: usize,
}

impl Lines {
    pub(super) fn has_waiters(&self, key: &Key) -> bool {
        self.0.lock().contains_key(key)
    }

    pub(super) fn join<'a>(&'a self, key: &'a Key) -> Place<'a> {
        let mut lines = self.0.lock();
        let line = lines.entry(key.clone()).or_default();
        line.length += 1;
        Place { lines: self, key, front: line.front.clone() }
    }
}

pub(super) struct Place<'a> {
    lines: &'a Lines,
    key: &'a Key,
    front: Arc<FairMutex<Option<Setback>>>,
}

impl Place<'_> {
    pub(super) async fn reach_front(&self) -> MutexGuard<'_, Option<Setback>> {
        self.front.lock().await
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut lines = self.lines.0.lock();
        match lines.get_mut(self.key) {
            Some(line) if line.length > 1 => line.length -= 1,
            _ => _ = lines.remove(self.key),
        }
    }
}
