//! De-duplication: which ids are seen for the first time.

mod marking;
mod ops;
mod orphans;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashSet, HashSetExt};
use orphans::Orphans;

use crate::client::{Redkit, Scope};
use crate::engine::Request;
use crate::error::Result;
use crate::key::{Id, Key, Kind};
use crate::observe::Outcome;

/// Tells the first sight of an id from its repeats, across every process.
///
/// An id is first **at most** once: if a process dies after it was told so, the mark stays. Give work
/// that must happen to [`Idempotency`](crate::Idempotency).
///
/// ```
/// # use std::time::Duration;
/// # #[tokio::main] async fn main() -> redkit::Result<()> {
/// # let kit = redkit::testing::kit().await?;
/// let serials = kit.dedup("serial", Duration::from_secs(3600));
/// assert!(serials.is_first("A1").await?);
///
/// let split = serials.split(vec!["A1", "B2", "C3", "B2"]).await?;
/// assert_eq!(split.fresh, ["B2", "C3"]);
/// assert_eq!(split.repeated, ["A1", "B2"]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Dedup {
    scope: Scope,
    ttl: Duration,
    orphans: Arc<Orphans>,
}

/// What [`Dedup::split`] made of a list. Each part keeps the order of the input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Split<I> {
    /// The ids that this call was the first to see.
    pub fresh: Vec<I>,
    /// The ids seen before, by another call or earlier in the list.
    pub repeated: Vec<I>,
}

impl Redkit {
    /// The marks called `name`, at the keys `prefix:dedup:name:id`. An id is remembered for `ttl` from its
    /// first sight; repeats do not prolong that.
    pub fn dedup(&self, name: &str, ttl: Duration) -> Dedup {
        let scope = self.scope(Kind::Dedup, name);
        Dedup { orphans: scope.state(Orphans::default), scope, ttl }
    }
}

impl Dedup {
    /// Puts a SHA-256 of each id into its key, for ids that are secrets.
    #[must_use]
    pub fn hashed_ids(self) -> Self {
        Self { scope: self.scope.hashed_ids(), ..self }
    }

    /// Marks `id`, and says whether it had no mark. `false` only ever means that it was seen before.
    ///
    /// If the call fails or the future is dropped, its mark is taken back, at the latest before this
    /// client asks about the id again.
    pub async fn is_first(&self, id: impl Id) -> Result<bool> {
        let timer = self.scope.meter().timer();
        let first = async { Ok(marking::mark(self, &[self.scope.key(&id)?]).await?.contains(&true)) };
        timer.finish(first.await, Outcome::first)
    }

    /// Marks any number of ids, and sorts them into fresh and repeated. Nothing is sent unless every id is
    /// acceptable.
    ///
    /// If the call fails or the future is dropped, all its marks are taken back, at the latest before this
    /// client asks about those ids again.
    pub async fn split<I: Id>(&self, ids: Vec<I>) -> Result<Split<I>> {
        let meter = self.scope.meter();
        let split = self.mark_all(ids).await.inspect_err(|error| meter.count(error.kind().into(), 1))?;
        meter.count(Outcome::First, split.fresh.len() as u64);
        meter.count(Outcome::Repeated, split.repeated.len() as u64);
        Ok(split)
    }

    /// Whether `id` has a mark, without making one. The future can be dropped.
    pub async fn contains(&self, id: impl Id) -> Result<bool> {
        let timer = self.scope.meter().timer();
        let marked = async {
            let (engine, key) = (self.scope.engine(), self.scope.key(&id)?);
            self.orphans.clear(engine, std::slice::from_ref(&key)).await?;
            engine.call(Request::new(&ops::LOOK, key), |reply, _| Ok(reply.is_yes())).await
        };
        timer.finish(marked.await, |_| Outcome::Done)
    }

    /// Removes the mark, whoever made it, so that `id` is first once more. Says whether there was one. If
    /// the future is dropped, it may or may not have been removed.
    pub async fn forget(&self, id: impl Id) -> Result<bool> {
        self.scope.write(|| Ok(Request::new(&ops::FORGET, self.scope.key(&id)?))).await
    }

    /// As [`forget`](Self::forget) for any number of ids, such as the fresh ones that could not be dealt
    /// with. Says how many had a mark. If Redis fails or the future is dropped, some may have been removed.
    pub async fn forget_many(&self, ids: &[impl Id]) -> Result<usize> {
        self.scope.delete_all(&ops::FORGET, ids).await
    }

    async fn mark_all<I: Id>(&self, ids: Vec<I>) -> Result<Split<I>> {
        let mut keys = self.scope.all_keys(&ids)?;
        let kept = drop_repeats(&mut keys);
        let mut verdicts = marking::mark(self, &keys).await?.into_iter();
        let mut split = Split { fresh: Vec::new(), repeated: Vec::new() };
        for (id, was_sent) in ids.into_iter().zip(kept) {
            let is_fresh = was_sent && verdicts.next() == Some(true);
            if is_fresh { split.fresh.push(id) } else { split.repeated.push(id) }
        }
        Ok(split)
    }
}

/// Keeps the first of each key, and says for each place whether it was kept. The ids of one call share
/// a token, so the server could not tell a repeat from a resend.
fn drop_repeats(keys: &mut Vec<Key>) -> Vec<bool> {
    let mut seen = HashSet::with_capacity(keys.len());
    let kept: Vec<bool> = keys.iter().map(|key| seen.insert(key.as_bytes())).collect();
    let mut places = kept.iter();
    keys.retain(|_| places.next() == Some(&true));
    kept
}

impl fmt::Debug for Dedup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Dedup").field("scope", &self.scope).field("ttl", &self.ttl).finish_non_exhaustive()
    }
}
