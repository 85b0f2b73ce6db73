//! Looking entries up, nearby or in Redis, with no load.

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::task::coop::consume_budget;

use super::entry::{self, Entry, Stamp};
use super::near::Near;
use super::{Cache, Value, ops};
use crate::engine::{PAGE, Reply, Request, Ticket, WINDOW};
use crate::error::Result;
use crate::key::Key;
use crate::observe::Outcome;

pub(super) enum Found<T> {
    /// A value, or that there is none.
    Fresh(Option<Arc<T>>),
    /// As `Fresh`, and Redis was not asked for it.
    Near(Option<Arc<T>>),
    Stale(Arc<T>),
    Nothing,
}

impl<T> Found<T> {
    pub(super) fn outcome(&self) -> Outcome {
        match self {
            Self::Fresh(Some(_)) => Outcome::Hit,
            Self::Fresh(None) => Outcome::Absent,
            Self::Near(_) => Outcome::NearHit,
            Self::Stale(_) => Outcome::Stale,
            Self::Nothing => Outcome::Miss,
        }
    }
}

/// Whether the caller can do without Redis.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fallback {
    Loader,
    None,
}

impl Fallback {
    pub(super) fn apply(self, request: Request) -> Request {
        if self == Self::Loader { request.impatient() } else { request }
    }

    fn get(self, key: Key) -> Request {
        self.apply(Request::new(if self == Self::Loader { &ops::GLANCE } else { &ops::GET }, key))
    }
}

impl<T: Value> Cache<T> {
    /// The answer for `key` if this process has it, and all that vouches for it.
    #[inline]
    pub(super) fn look_nearby(&self, key: &Key) -> Option<Option<Arc<T>>> {
        let near = self.near_cache()?;
        // Asked first, as a debt is settled only after its copy has gone.
        let entry = (!self.shared.owes(key)).then(|| near.get::<T>(key))??;
        let is_current = |(tag, version): &Stamp| {
            !self.shared.owes(tag) && near.get(tag).is_some_and(|now| is_version(&now, version))
        };
        let stamps = entry.stamps.as_deref().unwrap_or_default();
        (self.has_own_tags(stamps) && stamps.iter().all(is_current)).then_some(entry.value)
    }

    /// Asks Redis, with a single `GET` unless the entry's age or tags matter.
    #[inline]
    pub(super) async fn look(&self, key: &Key, began: Instant, fallback: Fallback) -> Result<Found<T>> {
        let engine = self.scope.engine();
        engine.mandate().check(key, began, fallback == Fallback::Loader).await?;
        if self.needs_ages() {
            return Box::pin(self.look_with_age(key, fallback)).await;
        }
        // Asked first, as a debt can be settled between a read and its reply.
        if self.tags.iter().any(|tag| self.shared.owes(tag)) {
            return Ok(Found::Nothing);
        }
        // This handle's own tags are sure to matter, so they travel with the entry.
        let own_tags: Vec<_> = self.tags.iter().map(|tag| engine.send(fallback.get(tag.clone()))).collect();
        let reply = engine.send(fallback.get(key.clone())).await?.reply;
        match self.judge_untagged(key, reply) {
            Ok(found) => Ok(found),
            Err(entry) => Box::pin(self.judge(entry, false, own_tags, fallback)).await,
        }
    }

    /// Looks for each of `keys`, for a caller with a loader.
    pub(super) async fn look_all(&self, keys: &[Key], began: Instant) -> Vec<Result<Found<T>>> {
        let by_pages = !self.needs_ages() && self.scope.engine().is_one_server();
        if by_pages && keys.len() <= PAGE {
            return self.look_at_page(keys, began).await;
        }
        let mut found = Vec::with_capacity(keys.len());
        for window in keys.chunks(WINDOW) {
            if by_pages {
                let pages = join_all(window.chunks(PAGE).map(|page| self.look_at_page(page, began)));
                found.extend(pages.await.into_iter().flatten());
            } else {
                found.extend(self.look_at_each(window, began).await);
            }
        }
        found
    }

    async fn look_at_each(&self, keys: &[Key], began: Instant) -> Vec<Result<Found<T>>> {
        consume_budget().await;
        let nearby: Vec<_> = keys.iter().map(|key| self.look_nearby(key)).collect();
        let far = keys.iter().zip(&nearby).filter(|(_, nearby)| nearby.is_none());
        let far = join_all(far.map(|(key, _)| self.look(key, began, Fallback::Loader)));
        let mut far = far.await.into_iter();
        nearby.into_iter().filter_map(|value| value.map(Found::Near).map(Ok).or_else(|| far.next())).collect()
    }

    async fn look_at_page(&self, keys: &[Key], began: Instant) -> Vec<Result<Found<T>>> {
        let Some((first, rest)) = keys.split_first() else { return Vec::new() };
        let engine = self.scope.engine();
        let replies = async {
            engine.mandate().check(first, began, true).await?;
            engine.call(Request::for_page(&ops::PAGE, first, rest).impatient(), Reply::list).await
        };
        let mut replies = match replies.await {
            Ok(replies) => replies.into_iter(),
            Err(error) => return keys.iter().map(|_| Err(error.clone())).collect(),
        };
        let (mut found, mut tagged) = (Vec::with_capacity(keys.len()), Vec::new());
        for (place, key) in keys.iter().enumerate() {
            let judged = self.judge_untagged(key, replies.next().unwrap_or(Reply::Nil));
            found.push(Ok(judged.unwrap_or_else(|entry| {
                tagged.push(
                    async move { (place, self.judge(entry, false, Vec::new(), Fallback::Loader).await) },
                );
                Found::Nothing
            })));
        }
        for (place, judged) in join_all(tagged).await {
            found[place] = judged;
        }
        found
    }

    fn needs_ages(&self) -> bool {
        self.near.entries > 0 || !self.durations.grace.is_zero()
    }

    async fn look_with_age(&self, key: &Key, fallback: Fallback) -> Result<Found<T>> {
        let decode = |stored: Vec<u8>| entry::decode(&self.scope, key, &stored);
        match self.read_with_age(key, fallback, self.durations.grace, decode).await? {
            Some((entry, is_stale)) => self.judge(entry, is_stale, Vec::new(), fallback).await,
            None => Ok(Found::Nothing),
        }
    }

    /// Reads a key with its lifetime, and keeps a near copy for as long as it is fresh. True if it is stale.
    async fn read_with_age<V: Any + Send + Sync>(
        &self,
        key: &Key,
        fallback: Fallback,
        grace: Duration,
        decode: impl FnOnce(Vec<u8>) -> Option<Entry<V>>,
    ) -> Result<Option<(Entry<V>, bool)>> {
        let place = match self.near_cache() {
            Some(near) => near.reserve(key).await,
            None => None,
        };
        let engine = self.scope.engine();
        let stored = engine.send(fallback.get(key.clone()));
        let left = (place.is_some() || !grace.is_zero())
            .then(|| engine.send(fallback.apply(Request::new(&ops::TIME_LEFT, key.clone()))));
        let Some(stored) = stored.await?.reply.bytes(key)? else { return Ok(None) };
        let bytes = key.as_bytes().len() + stored.len();
        let Some(entry) = decode(stored) else { return Ok(None) };
        let Some(left) = left else { return Ok(Some((entry, false))) };

        let left = left.await?;
        let grace = if entry.value.is_some() { grace } else { Duration::ZERO };
        let fresh_for = match left.reply.int(key)? {
            // Someone else has stored it with no expiry.
            -1 => self.durations.ttl,
            left => Duration::from_millis(left.try_into().unwrap_or(0)).saturating_sub(grace),
        };
        if let Some(place) = place.filter(|_| !fresh_for.is_zero()) {
            place.fill(entry.clone(), bytes, left.sent + fresh_for.min(self.durations.ttl.saturating_mul(2)));
        }
        Ok(Some((entry, fresh_for.is_zero() && !grace.is_zero())))
    }

    /// What a reply amounts to; or its entry, if tags have a say.
    #[inline]
    fn judge_untagged(&self, key: &Key, reply: Reply) -> Result<Found<T>, Entry<T>> {
        let Reply::Bytes(stored) = reply else { return Ok(Found::Nothing) };
        match entry::decode(&self.scope, key, &stored) {
            Some(Entry { value, stamps: None }) if self.tags.is_empty() => Ok(Found::Fresh(value)),
            Some(entry) => Err(entry),
            None => Ok(Found::Nothing),
        }
    }

    /// An entry counts only while each of its tags has the version that it was stamped with. `reads`
    /// are those of its tags that are already under way.
    pub(super) async fn judge(
        &self,
        entry: Entry<T>,
        is_stale: bool,
        mut reads: Vec<Ticket>,
        fallback: Fallback,
    ) -> Result<Found<T>> {
        let stamps = entry.stamps.as_deref().unwrap_or_default();
        if !self.has_own_tags(stamps) {
            return Ok(Found::Nothing);
        }
        let checks = join_all(stamps.iter().map(|stamp| {
            let read = reads.extract_if(.., |read| *read.key() == stamp.0).next();
            self.is_current(stamp, read, fallback)
        }));
        for is_current in checks.await {
            if !is_current? {
                return Ok(Found::Nothing);
            }
        }
        Ok(match entry.value {
            Some(value) if is_stale => Found::Stale(value),
            value => Found::Fresh(value),
        })
    }

    /// An entry that lacks one of this handle's tags may have outlived that tag's invalidation.
    #[inline]
    fn has_own_tags(&self, stamps: &[Stamp]) -> bool {
        self.tags.iter().all(|tag| stamps.iter().any(|(stamped, _)| stamped == tag))
    }

    async fn is_current(
        &self,
        (tag, version): &Stamp,
        read: Option<Ticket>,
        fallback: Fallback,
    ) -> Result<bool> {
        if self.shared.owes(tag) {
            return Ok(false);
        }
        if let Some(read) = read {
            return Ok(read.await?.reply.bytes(tag)?.is_some_and(|now| now == version.as_bytes()));
        }
        if self.near_cache().and_then(|near| near.get(tag)).is_some_and(|now| is_version(&now, version)) {
            return Ok(true);
        }
        let decode = |stored| Some(Entry { value: Some(Arc::new(stored)), stamps: None });
        let now = self.read_with_age(tag, fallback, Duration::ZERO, decode).await?;
        Ok(now.is_some_and(|(now, _)| is_version(&now, version)))
    }

    #[inline]
    fn near_cache(&self) -> Option<&Near> {
        let stem = self.scope.stem().ok().filter(|_| self.near.entries > 0)?;
        Some(self.shared.near.get_or_init(|| Near::new(self.scope.engine(), stem, self.near)))
    }
}

fn is_version(tag: &Entry<Vec<u8>>, version: &str) -> bool {
    tag.value.as_deref().is_some_and(|now| now == version.as_bytes())
}
