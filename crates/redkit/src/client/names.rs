//! What a client keeps for each name, so that a handle made per request shares it with all the others.

use std::any::Any;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use crate::error::Result;
use crate::key::{Key, Kind};
use crate::observe::{CallStats, Meter};

/// Past this many names of one kind, those not in use are forgotten, counts and all. A program gets here
/// only by putting ids into its names.
const MOST_NAMES: usize = 4096;

pub(super) struct Name {
    pub(super) stem: Result<Key>,
    pub(super) meter: Meter,
    states: RwLock<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Name {
    pub(super) fn state<S: Any + Send + Sync>(&self, make: impl FnOnce() -> S) -> Arc<S> {
        let find = |states: &[Arc<dyn Any + Send + Sync>]| {
            states.iter().find(|state| state.is::<S>()).and_then(|state| state.clone().downcast().ok())
        };
        if let Some(state) = find(&self.states.read()) {
            return state;
        }
        let mut states = self.states.write();
        find(&states).unwrap_or_else(|| {
            let state = Arc::new(make());
            states.push(state.clone());
            state
        })
    }

    fn is_in_use(self: &Arc<Self>) -> bool {
        Arc::strong_count(self) > 1 || self.states.read().iter().any(|state| Arc::strong_count(state) > 1)
    }
}

pub(super) struct Names {
    prefix: String,
    kinds: RwLock<HashMap<Kind, HashMap<String, Arc<Name>>>>,
}

impl Names {
    pub(super) fn new(prefix: String) -> Self {
        Self { prefix, kinds: RwLock::default() }
    }

    pub(super) fn prefix(&self) -> &str {
        &self.prefix
    }

    pub(super) fn call_stats(&self) -> Vec<CallStats> {
        let names: Vec<_> = self.kinds.read().values().flat_map(HashMap::values).cloned().collect();
        let mut calls: Vec<_> = names.iter().flat_map(|name| name.meter.read()).collect();
        calls.sort_by(|a, b| (&a.pattern, &a.name).cmp(&(&b.pattern, &b.name)));
        calls
    }

    pub(super) fn get(&self, kind: Kind, name: &str) -> Arc<Name> {
        if let Some(known) = self.kinds.read().get(&kind).and_then(|names| names.get(name)) {
            return known.clone();
        }
        let stem = Key::stem(&self.prefix, kind, name);
        let new = Arc::new(Name { stem, meter: Meter::new(kind, name), states: RwLock::default() });
        if new.stem.is_err() {
            return new;
        }
        let mut kinds = self.kinds.write();
        let names = kinds.entry(kind).or_default();
        // Only when the table is about to grow, so that the cost is spread.
        if names.len() >= MOST_NAMES && names.len() == names.capacity() {
            names.retain(|_, name| name.is_in_use());
        }
        names.entry(name.to_owned()).or_insert(new).clone()
    }
}
