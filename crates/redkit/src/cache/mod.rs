//! A cache in front of a database: one load for each miss across all processes, and no stale store.

mod claim;
mod entry;
mod fill;
mod flights;
mod get;
mod load;
mod near;
mod ops;
mod policy;
mod read;
mod shared;
mod write;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use near::Bounds;
use policy::{Durations, Policy};
use serde::Serialize;
use serde::de::DeserializeOwned;
use shared::Shared;

use crate::bloom::Bloom;
use crate::client::{Redkit, Scope};
use crate::error::{Error, Result};
use crate::key::{Id, Key, Kind};

const MOST_TAGS: usize = 32;

/// What a cache can hold. Not exported: public signatures spell it out.
pub trait Value: Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Value for T {}

/// Values of one kind, cached in Redis for every process, and loaded once when they are missing.
///
/// ```
/// # async fn price_in_database(product: u64) -> std::io::Result<Option<u32>> { Ok(Some(250)) }
/// # async fn set_price_in_database(product: u64, price: u32) {}
/// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
/// # let kit = redkit::testing::kit().await?;
/// let prices = kit.cache::<u32>("price");
/// let price = prices.get_or_load(7, || price_in_database(7)).await?;
/// assert_eq!(price.as_deref(), Some(&250));
///
/// set_price_in_database(7, 199).await;
/// prices.invalidate(7).await?;
/// # Ok(()) }
/// ```
pub struct Cache<T> {
    scope: Scope,
    shared: Arc<Shared>,
    durations: Durations,
    /// Checked by the setters, so that a near hit does not pay for it.
    policy: Result<Policy>,
    near: Bounds,
    /// The keys of this handle's tags.
    tags: Vec<Key>,
    bad_tag: Option<Error>,
    guard: Option<Bloom>,
    value: PhantomData<fn() -> T>,
}

/// What a cache knows of an id.
#[derive(PartialEq, Eq)]
#[must_use]
pub enum Lookup<T> {
    /// Its value.
    Hit(Arc<T>),
    /// That it does not exist.
    Absent,
    /// Nothing.
    Miss,
}

impl Redkit {
    /// The cache called `name`, at the keys `prefix:cache:name:id`.
    pub fn cache<T>(&self, name: &str) -> Cache<T> {
        let (scope, durations) = (self.scope(Kind::Cache, name), Durations::default());
        Cache {
            shared: scope.state(Shared::new),
            scope,
            durations,
            policy: Policy::new(durations),
            near: Bounds { entries: 0, bytes: 256 << 20 },
            tags: Vec::new(),
            bad_tag: None,
            guard: None,
            value: PhantomData,
        }
    }
}

impl<T> Cache<T> {
    /// How long a value is cached. Each gets up to a tenth more, 300 s at most, so that those loaded
    /// together do not expire together. Default: 30 min.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        self.with(|durations| durations.ttl = ttl)
    }

    /// How long "there is no such thing" is cached; never longer than the [`ttl`](Self::ttl). Default: 30 s.
    #[must_use]
    pub fn absent_ttl(self, ttl: Duration) -> Self {
        self.with(|durations| durations.absent_ttl = ttl)
    }

    /// Keeps each value for this long past its [`ttl`](Self::ttl). Meanwhile one caller loads and the
    /// others get the old value at once; so does that caller, if its load fails. A value that was
    /// invalidated is never served. Default: none.
    #[must_use]
    pub fn stale_for(self, grace: Duration) -> Self {
        self.with(|durations| durations.grace = grace)
    }

    /// How long a loader may run before it is dropped. Default: 10 s.
    #[must_use]
    pub fn load_timeout(self, limit: Duration) -> Self {
        self.with(|durations| durations.load_timeout = limit)
    }

    /// Keeps up to this many decoded values in the process, where a hit costs no round trip. Default: none.
    ///
    /// This client sees its own writes at once, and any other's within a round trip. If Redis cannot be
    /// heard, the copies go out of use within 1 s. All handles of one name share the copies, and the
    /// first to read sets their bounds.
    #[must_use]
    pub fn near(mut self, entries: u64) -> Self {
        self.near.entries = entries;
        self
    }

    /// Bounds the [`near`](Self::near) cache by the size of its keys and their JSON too. Default: 256 MiB.
    #[must_use]
    pub fn near_bytes(mut self, bytes: u64) -> Self {
        self.near.bytes = bytes;
        self
    }

    /// A handle that also puts `tag` on what it stores, for [`invalidate_tag`](Self::invalidate_tag), and
    /// counts an entry without it as a miss. A handle takes up to 32 tags.
    ///
    /// ```
    /// # async fn render(id: u64) -> std::io::Result<String> { Ok("<h1>Tea</h1>".into()) }
    /// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
    /// # let kit = redkit::testing::kit().await?;
    /// let pages = kit.cache::<String>("page");
    /// pages.tagged(("brand", 3)).get_or_compute(7, || render(7)).await?;
    ///
    /// pages.invalidate_tag(("brand", 3)).await?;
    /// assert_eq!(pages.get(7).await?, redkit::Lookup::Miss);
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn tagged(&self, tag: impl Id) -> Self {
        let mut cache = self.clone();
        match self.tag_key(&tag) {
            Ok(key) if self.tags.contains(&key) => {}
            Ok(key) if self.tags.len() < MOST_TAGS => cache.tags.push(key),
            Ok(key) => cache.bad_tag = Some(Error::invalid(format_args!("over {MOST_TAGS} tags")).about(key)),
            Err(error) => cache.bad_tag = Some(error),
        }
        cache
    }

    /// Asks `bloom` about each miss, and answers `None` without a load for an id that it rules out. That
    /// answer is not cached, so unknown ids take no memory, and an id counts as soon as it is inserted.
    /// [`get_or_compute`](Self::get_or_compute) does not ask.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
    /// # let kit = redkit::testing::kit().await?;
    /// let known = kit.bloom("product", 1_000_000, 0.01);
    /// known.insert_many(&[1, 2, 3]).await?;
    /// known.mark_ready().await?;
    ///
    /// let prices = kit.cache::<u32>("price").guarded_by(known);
    /// assert_eq!(prices.get_or_load(404, async || Err("the database is not asked")).await?, None);
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn guarded_by(mut self, bloom: Bloom) -> Self {
        self.guard = Some(bloom);
        self
    }

    /// Puts a SHA-256 of each id into its key, for ids that are secrets. Tags stay as they are.
    #[must_use]
    pub fn hashed_ids(mut self) -> Self {
        self.scope = self.scope.hashed_ids();
        self
    }

    fn with(mut self, change: impl FnOnce(&mut Durations)) -> Self {
        change(&mut self.durations);
        self.policy =
            self.scope.stem().and_then(|stem| Policy::new(self.durations).map_err(|error| error.about(stem)));
        self
    }

    /// Fails if any setting is invalid.
    #[inline]
    fn policy(&self) -> Result<&Policy> {
        self.bad_tag.as_ref().map_or(self.policy.as_ref(), Err).map_err(Clone::clone)
    }

    fn tag_key(&self, tag: &impl Id) -> Result<Key> {
        Ok(entry::tag_key(&self.scope.stem()?.with_id(tag, false)?))
    }
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        Self {
            scope: self.scope.clone(),
            shared: self.shared.clone(),
            policy: self.policy.clone(),
            tags: self.tags.clone(),
            bad_tag: self.bad_tag.clone(),
            guard: self.guard.clone(),
            ..*self
        }
    }
}

impl<T> fmt::Debug for Cache<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cache")
            .field("scope", &self.scope)
            .field("durations", &self.durations)
            .field("near", &self.near)
            .field("tags", &self.tags)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Lookup<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Hit(_) => "Hit(..)",
            Self::Absent => "Absent",
            Self::Miss => "Miss",
        })
    }
}

impl<T> Clone for Lookup<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Hit(value) => Self::Hit(value.clone()),
            Self::Absent => Self::Absent,
            Self::Miss => Self::Miss,
        }
    }
}
