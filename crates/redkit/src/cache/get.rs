//! The calls that read.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::task::coop::consume_budget;

use super::fill::{Fill, Miss};
use super::load::failed;
use super::read::{Fallback, Found};
use super::{Cache, Lookup};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::key::{Id, Key};
use crate::observe::Outcome;

type Answer<T> = (Option<Arc<T>>, Outcome);

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Cache<T> {
    /// The cached value of `id`, or else what `load` gives. `None` means that there is no such thing,
    /// and is cached too.
    ///
    /// Of all callers in all processes who miss, one loads and the others wait for it. If `load` fails or
    /// outlasts the [`load_timeout`](Self::load_timeout), the error is [`Load`](ErrorKind::Load) and
    /// nothing is cached. While Redis is away, the value comes from `load`.
    ///
    /// Dropping the future drops the load, and one of those who wait takes over.
    pub async fn get_or_load<F, Fut, E>(&self, id: impl Id, load: F) -> Result<Option<Arc<T>>>
    where
        F: FnOnce() -> Fut + Send,
        Fut: Future<Output = Result<Option<T>, E>> + Send,
        E: Into<BoxError>,
    {
        self.one(id, false, load).await
    }

    /// As [`get_or_load`](Self::get_or_load), for values that always exist. A cached absence is a miss.
    ///
    /// ```
    /// # async fn count_orders() -> std::io::Result<u64> { Ok(12) }
    /// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
    /// # let kit = redkit::testing::kit().await?;
    /// let orders = kit.cache::<u64>("total").get_or_compute("orders", count_orders).await?;
    /// assert_eq!(*orders, 12);
    /// # Ok(()) }
    /// ```
    ///
    /// Dropping the future drops the load, and one of those who wait takes over.
    pub async fn get_or_compute<F, Fut, E>(&self, id: impl Id, compute: F) -> Result<Arc<T>>
    where
        F: FnOnce() -> Fut + Send,
        Fut: Future<Output = Result<T, E>> + Send,
        E: Into<BoxError>,
    {
        let value = self.one(id, true, || async { compute().await.map(Some) }).await?;
        value.ok_or_else(|| Error::new(ErrorKind::Load, "the loader gave no value"))
    }

    /// As [`get_or_load`](Self::get_or_load), for a page of ids; the values come in the order asked.
    ///
    /// `load` gets the misses that nobody else is loading, each once, and leaves out those that do not
    /// exist. It is called again only for ids whose load by someone else came to nothing.
    ///
    /// ```
    /// # use std::collections::HashMap;
    /// # async fn names(ids: Vec<u64>) -> std::io::Result<HashMap<u64, String>> { Ok([(1, "tea".into())].into()) }
    /// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
    /// # let kit = redkit::testing::kit().await?;
    /// let page = kit.cache::<String>("name").get_or_load_many(&[1, 2], names).await?;
    /// assert!(page[0].is_some() && page[1].is_none());
    /// # Ok(()) }
    /// ```
    ///
    /// Dropping the future drops the load, and those who wait for any of its ids take over.
    pub async fn get_or_load_many<I, F, Fut, E>(&self, ids: &[I], load: F) -> Result<Vec<Option<Arc<T>>>>
    where
        I: Id + Clone + Eq + Hash,
        F: Fn(Vec<I>) -> Fut + Send + Sync,
        Fut: Future<Output = Result<HashMap<I, T>, E>> + Send,
        E: Into<BoxError>,
    {
        let meter = self.scope.meter();
        let answers = self.many(ids, load).await.inspect_err(|error| meter.count(error.kind().into(), 1))?;
        answers.chunk_by(|a, b| a.1 == b.1).for_each(|run| meter.count(run[0].1, run.len() as u64));
        Ok(answers.into_iter().map(|(value, _)| value).collect())
    }

    /// What is cached for `id`, without loading. A [stale](Self::stale_for) value is a hit, and an outage
    /// is an error. It changes nothing, so the future can be dropped.
    pub async fn get(&self, id: impl Id) -> Result<Lookup<T>> {
        let key = self.key(&id)?;
        let found = match self.look_nearby(&key) {
            Some(value) => {
                self.scope.meter().count(Outcome::NearHit, 1);
                consume_budget().await;
                Found::Near(value)
            }
            None => {
                let (began, is_owed) = (Instant::now(), self.shared.owes(&key));
                let found = self.look(&key, began, Fallback::None).await;
                let timer = self.scope.meter().timer_from(began);
                timer
                    .finish(found.map(|found| if is_owed { Found::Nothing } else { found }), Found::outcome)?
            }
        };
        Ok(match found {
            Found::Fresh(value) | Found::Near(value) => value.map_or(Lookup::Absent, Lookup::Hit),
            Found::Stale(value) => Lookup::Hit(value),
            Found::Nothing => Lookup::Miss,
        })
    }

    /// The key of `id`, if it and the settings are valid; if not, the call is counted.
    #[inline]
    fn key(&self, id: &impl Id) -> Result<Key> {
        let key = self.policy().and_then(|_| self.scope.key(id));
        key.inspect_err(|_| self.scope.meter().count(Outcome::Invalid, 1))
    }

    #[inline]
    async fn one<F, Fut, E>(&self, id: impl Id, needs_value: bool, load: F) -> Result<Option<Arc<T>>>
    where
        F: FnOnce() -> Fut + Send,
        Fut: Future<Output = Result<Option<T>, E>> + Send,
        E: Into<BoxError>,
    {
        let key = self.key(&id)?;
        if let Some(value) = self.look_nearby(&key).filter(|value| value.is_some() || !needs_value) {
            self.scope.meter().count(Outcome::NearHit, 1);
            // A loop of hits would else never yield, and starve the renewals of its own runtime.
            consume_budget().await;
            return Ok(value);
        }
        let began = Instant::now();
        let miss = if self.shared.owes(&key) {
            Ok(Miss::direct(key))
        } else {
            match self.look(&key, began, Fallback::Loader).await {
                Ok(Found::Fresh(value)) if value.is_some() || !needs_value => {
                    let outcome = if value.is_some() { Outcome::Hit } else { Outcome::Absent };
                    return self.scope.meter().timer_from(began).finish(Ok(value), |_| outcome);
                }
                found => Miss::after(key, found),
            }
        };
        // Boxed, so that a hit does not carry the state of a load.
        let answer = Box::pin(async move {
            let mut load = Some(load);
            let loader = move |_| {
                let load = load.take().ok_or_else(|| failed("it was asked twice"));
                async move { load?().await.map(|value| vec![value]).map_err(failed) }
            };
            let mut answers = self.fill(vec![miss?], &[&id], began, needs_value, loader).await?;
            Ok(answers.pop().unwrap_or((None, Outcome::Miss)))
        });
        let answer = self.scope.meter().timer_from(began).finish(answer.await, |(_, outcome)| *outcome);
        Ok(answer?.0)
    }

    async fn many<I, F, Fut, E>(&self, ids: &[I], load: F) -> Result<Vec<Answer<T>>>
    where
        I: Id + Clone + Eq + Hash,
        F: Fn(Vec<I>) -> Fut + Send + Sync,
        Fut: Future<Output = Result<HashMap<I, T>, E>> + Send,
        E: Into<BoxError>,
    {
        let (_, keys, began) = (self.policy()?, self.scope.all_keys(ids)?, Instant::now());
        let owed: Vec<_> =
            keys.iter().take_while(|_| self.shared.owes_any()).map(|key| self.shared.owes(key)).collect();
        let mut answers = Vec::with_capacity(ids.len());
        let (mut misses, mut missed_ids, mut gaps) = (Vec::new(), Vec::new(), Vec::new());
        let mut known = foldhash::HashMap::default();
        for (place, ((found, key), id)) in
            self.look_all(&keys, began).await.into_iter().zip(&keys).zip(ids).enumerate()
        {
            let is_owed = owed.get(place) == Some(&true);
            let outcome = found.as_ref().map_or(Outcome::Miss, Found::outcome);
            match found {
                Ok(Found::Fresh(value) | Found::Near(value)) if !is_owed => answers.push((value, outcome)),
                found => {
                    let miss = *known.entry(key).or_insert(misses.len());
                    if miss == misses.len() {
                        misses.push(if is_owed {
                            Miss::direct(key.clone())
                        } else {
                            Miss::after(key.clone(), found)?
                        });
                        missed_ids.push(id);
                    }
                    gaps.push((place, miss));
                    answers.push((None, Outcome::Miss));
                }
            }
        }
        if !misses.is_empty() {
            let (load, missed_ids) = (&load, &missed_ids);
            let loader = |places: Vec<usize>| async move {
                let ids = places.iter().map(|&place| missed_ids[place].clone()).collect();
                let mut values = load(ids).await.map_err(failed)?;
                Ok(places.into_iter().map(|place| values.remove(missed_ids[place])).collect())
            };
            let filled = Box::pin(self.fill(misses, missed_ids, began, false, loader)).await?;
            gaps.into_iter().for_each(|(place, miss)| answers[place] = filled[miss].clone());
        }
        Ok(answers)
    }

    /// An answer for each of `misses`, whose ids are `ids`.
    async fn fill<F, Fut>(
        &self,
        misses: Vec<Miss<T>>,
        ids: &[&impl Id],
        began: Instant,
        needs_value: bool,
        mut loader: F,
    ) -> Result<Vec<Answer<T>>>
    where
        F: FnMut(Vec<usize>) -> Fut + Send,
        Fut: Future<Output = Result<Vec<Option<T>>>> + Send,
    {
        let mut fill = Fill { cache: self, policy: self.policy()?, began, needs_value, misses };
        fill.rule_out(ids).await?;
        fill.run(&mut loader).await?;
        Ok(fill.misses.into_iter().filter_map(|miss| miss.answer).collect())
    }
}
