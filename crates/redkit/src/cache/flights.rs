//! The loads under way in this process, so that others can wait for their results.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::error::Result;
use crate::key::Key;

/// One call of a loader.
pub(super) struct Flight<T> {
    started: OnceLock<Instant>,
    /// Never set if the leader is dropped or its loader hangs, which says nothing of the next try.
    result: OnceLock<HashMap<Key, Result<Loaded<T>>>>,
    over: CancellationToken,
}

pub(super) struct Loaded<T> {
    pub(super) value: Option<Arc<T>>,
    /// A moment after the load at which Redis had seen no invalidation of it, if one is known.
    pub(super) confirmed: Option<Instant>,
}

impl<T> Flight<T> {
    pub(super) async fn over(&self) {
        self.over.cancelled().await;
    }

    /// What a caller who `began` then may take from this flight. A value is handed on only if it was known
    /// to be current at a later moment, so that no invalidation which came before the caller is undone.
    /// A confirmation says nothing of tags, so it is of no use to a caller who `has_tags`.
    pub(super) fn share(&self, key: &Key, began: Instant, has_tags: bool) -> Option<Result<Option<Arc<T>>>> {
        let loaded = match self.result.get()?.get(key)? {
            Ok(loaded) => loaded,
            Err(error) => return Some(Err(error.clone())),
        };
        let current_at = loaded.confirmed.filter(|_| !has_tags).or(self.started.get().copied())?;
        (began < current_at).then(|| Ok(loaded.value.clone()))
    }
}

/// Flights by name: the token of their leases, or without leases the key of each entry.
pub(super) struct Flights<T>(Mutex<HashMap<Key, Arc<Flight<T>>>>);

/// The leader's side of a flight, which ends when this is dropped.
pub(super) struct Lead<'a, T> {
    flights: &'a Flights<T>,
    flight: Arc<Flight<T>>,
    names: Vec<Key>,
}

impl<T> Flights<T> {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    pub(super) fn lead(&self) -> Lead<'_, T> {
        let flight =
            Flight { started: OnceLock::new(), result: OnceLock::new(), over: CancellationToken::new() };
        Lead { flights: self, flight: Arc::new(flight), names: Vec::new() }
    }

    pub(super) fn find(&self, name: &Key) -> Option<Arc<Flight<T>>> {
        self.0.lock().get(name).cloned()
    }
}

impl<T> Lead<'_, T> {
    /// Gives this flight `name`, unless one has it that had not started when the caller `began`.
    pub(super) fn take_or_join(&mut self, name: &Key, began: Instant) -> Option<Arc<Flight<T>>> {
        let mut flights = self.flights.0.lock();
        let joinable = |flight: &&Arc<Flight<T>>| flight.started.get().is_none_or(|&started| began < started);
        if let Some(flight) = flights.get(name).filter(joinable) {
            return Some(flight.clone());
        }
        flights.insert(name.clone(), self.flight.clone());
        self.names.push(name.clone());
        None
    }

    /// Call it just before the loader.
    pub(super) fn start(&self) {
        self.flight.started.get_or_init(Instant::now);
    }

    pub(super) fn publish(&self, result: HashMap<Key, Result<Loaded<T>>>) {
        self.flight.result.get_or_init(|| result);
        self.flight.over.cancel();
    }
}

impl<T> Drop for Lead<'_, T> {
    fn drop(&mut self) {
        let mut flights = self.flights.0.lock();
        for name in &self.names {
            if flights.get(name).is_some_and(|flight| Arc::ptr_eq(flight, &self.flight)) {
                flights.remove(name);
            }
        }
        drop(flights);
        self.flight.over.cancel();
    }
}
