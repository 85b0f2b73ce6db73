//! Decoded entries in this process, dropped when Redis says that their keys have changed.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::sync::{DefaultLifecycle, GuardResult, PlaceholderGuard};
use quick_cache::{DefaultHashBuilder, Weighter};

use super::entry::{self, Entry};
use crate::engine::{Engine, Tracked, Tracking};
use crate::key::Key;

/// What an entry costs beyond its key and JSON.
const OVERHEAD: u64 = 192;

#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    /// 0: no near cache.
    pub(super) entries: u64,
    pub(super) bytes: u64,
}

#[derive(Clone)]
struct Kept {
    /// Of any type, since handles of several may share a name.
    entry: Entry<dyn Any + Send + Sync>,
    /// Redis tells of an expiry only when it gets round to deleting the key.
    until: Instant,
    weight: u64,
}

#[derive(Clone)]
struct Scales;

impl Weighter<Key, Kept> for Scales {
    fn weight(&self, _: &Key, kept: &Kept) -> u64 {
        kept.weight
    }
}

type Copies = quick_cache::sync::Cache<Key, Kept, Scales>;

impl Tracked for Copies {
    fn changed(&self, key: &[u8]) {
        self.remove(key);
    }

    fn all_changed(&self) {
        self.clear();
    }
}

pub(super) struct Near {
    copies: Arc<Copies>,
    tracking: Arc<Tracking>,
    /// No entry weighs less than this, which makes the bound on bytes one on entries too.
    least_weight: u64,
}

/// A place kept for what a read will bring. An invalidation that overtakes the reply takes it away.
pub(super) struct Place<'a> {
    guard: PlaceholderGuard<'a, Key, Kept, Scales, DefaultHashBuilder, DefaultLifecycle<Key, Kept>>,
    least_weight: u64,
}

impl Near {
    pub(super) fn new(engine: &Engine, stem: &Key, bounds: Bounds) -> Self {
        let bytes = bounds.bytes.clamp(1, u64::MAX >> 8);
        // The least at which one entry too many does not fit. A lone entry that weighed all of `bytes`
        // would never be let in.
        let least_weight = bytes / bounds.entries.saturating_add(1) + 1;
        let expected = usize::try_from(bounds.entries.min(bytes / OVERHEAD)).unwrap_or(usize::MAX);
        let copies = Arc::new(Copies::with_weighter(expected, bytes, Scales));
        let prefixes = vec![stem.clone().and("").as_bytes().to_vec(), entry::tag_prefix(stem)];
        Self { tracking: engine.track(prefixes, copies.clone()), copies, least_weight }
    }

    #[inline]
    pub(super) fn get<T: Any + Send + Sync>(&self, key: &Key) -> Option<Entry<T>> {
        let now = Instant::now();
        // In this order: trust that is given again is given to a cache that has been emptied.
        let kept = self.tracking.is_current_at(now).then(|| self.copies.get(key))??;
        let value = kept.entry.value.map(Arc::downcast).transpose().ok()?;
        (now < kept.until).then_some(Entry { value, stamps: kept.entry.stamps })
    }

    /// Call it before the read is sent. `None` if another read has the place, or changes may go unheard.
    pub(super) async fn reserve(&self, key: &Key) -> Option<Place<'_>> {
        self.tracking.started().await;
        self.copies.remove_if(key, |_| true);
        let GuardResult::Guard(guard) = self.copies.get_value_or_guard(key, Some(Duration::ZERO)) else {
            return None;
        };
        // Asked once the place exists, so that the end of this very tracking takes it away.
        self.tracking
            .is_current_at(Instant::now())
            .then_some(Place { guard, least_weight: self.least_weight })
    }

    pub(super) fn forget(&self, key: &Key) {
        self.copies.remove(key);
    }

    pub(super) fn forget_all(&self) {
        self.copies.clear();
    }
}

impl Place<'_> {
    /// `bytes`: those of the key and of what is stored there.
    pub(super) fn fill<T: Any + Send + Sync>(self, entry: Entry<T>, bytes: usize, until: Instant) {
        let entry = Entry { value: entry.value.map(|value| value as _), stamps: entry.stamps };
        let weight = (bytes as u64 + OVERHEAD).max(self.least_weight);
        let _overtaken = self.guard.insert(Kept { entry, until, weight });
    }
}
