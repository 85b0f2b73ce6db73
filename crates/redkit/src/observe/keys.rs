//! The hottest keys and the biggest values, in bounded memory.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{BigValue, HotKey};
use crate::key::Key;

const LISTED: usize = 16;
const COUNTED: usize = 256;
/// Under load, one call in this many is looked at, and stands for them all.
const SAMPLE: usize = 32;
const HALF_LIFE: Duration = Duration::from_secs(10);
const WORTH_LISTING: usize = 64 * 1024;
const WORTH_A_WARNING: usize = 1024 * 1024;

pub(crate) struct Observer {
    heat: Mutex<Heat>,
    /// Biggest first.
    big_values: Mutex<Vec<BigValue>>,
}

struct Heat {
    calls: HashMap<Key, u64>,
    halved: Instant,
}

impl Heat {
    fn cool(&mut self, now: Instant) {
        let halvings = now.saturating_duration_since(self.halved).as_secs() / HALF_LIFE.as_secs();
        if halvings > 0 {
            self.halved = now;
            self.shrink(|calls| calls >> halvings.min(63));
        }
    }

    /// Misra and Gries' count: when the table is full, all keys lose the median, and half of them go.
    fn add(&mut self, key: &Key, calls: u64) {
        if let Some(count) = self.calls.get_mut(key) {
            return *count += calls;
        }
        if self.calls.len() >= COUNTED {
            let mut counts: Vec<_> = self.calls.values().copied().collect();
            let median = *counts.select_nth_unstable(COUNTED / 2).1;
            self.shrink(|calls| calls.saturating_sub(median));
        }
        self.calls.insert(key.clone(), calls);
    }

    fn shrink(&mut self, to: impl Fn(u64) -> u64) {
        self.calls.retain(|_, calls| {
            *calls = to(*calls);
            *calls > 0
        });
    }
}

impl Observer {
    pub(crate) fn new() -> Self {
        let heat = Heat { calls: HashMap::default(), halved: Instant::now() };
        Self { heat: Mutex::new(heat), big_values: Mutex::default() }
    }

    /// Notes calls that are on their way to Redis.
    pub(crate) fn saw_calls<C>(&self, calls: &[C], key: impl Fn(&C) -> &Key, now: Instant) {
        if calls.is_empty() {
            return;
        }
        let mut heat = self.heat.lock();
        heat.cool(now);
        for group in calls.chunks(SAMPLE) {
            fastrand::choice(group).into_iter().for_each(|call| heat.add(key(call), group.len() as u64));
        }
    }

    /// Notes a value that is about to be written.
    #[inline]
    pub(crate) fn saw_value(&self, key: &Key, bytes: usize) {
        if bytes < WORTH_LISTING {
            return;
        }
        if bytes >= WORTH_A_WARNING {
            tracing::warn!(%key, bytes, "a big value holds up every other client of its server");
        }
        let value = BigValue { key: key.to_string(), bytes: bytes as u64 };
        let mut biggest = self.big_values.lock();
        biggest.retain(|listed| listed.key != value.key);
        let place = biggest.partition_point(|listed| listed.bytes >= value.bytes);
        biggest.insert(place, value);
        biggest.truncate(LISTED);
    }

    pub(crate) fn hot_keys(&self) -> Vec<HotKey> {
        let mut heat = self.heat.lock();
        heat.cool(Instant::now());
        let mut keys: Vec<_> = heat.calls.iter().collect();
        keys.sort_unstable_by_key(|(_, calls)| Reverse(**calls));
        keys.iter().take(LISTED).map(|(key, calls)| HotKey { key: key.to_string(), calls: **calls }).collect()
    }

    pub(crate) fn big_values(&self) -> Vec<BigValue> {
        self.big_values.lock().clone()
    }
}
