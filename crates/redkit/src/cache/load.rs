//! Running a loader, and what becomes of its values or its failure.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use tokio::time::timeout;

use super::claim::{self, Claim};
use super::fill::Fill;
use super::flights::{Lead, Loaded};
use super::read::Fallback;
use super::{Value, entry};
use crate::engine::WINDOW;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::lease::Lease;

/// Given places among a call's misses, gives a value or `None` for each. No place is asked for twice.
pub(super) trait Loader<T>: Send {
    fn load(&mut self, places: Vec<usize>) -> impl Future<Output = Result<Vec<Option<T>>>> + Send;
}

impl<T, F, Fut> Loader<T> for F
where
    F: FnMut(Vec<usize>) -> Fut + Send,
    Fut: Future<Output = Result<Vec<Option<T>>>> + Send,
{
    fn load(&mut self, places: Vec<usize>) -> impl Future<Output = Result<Vec<Option<T>>>> + Send {
        self(places)
    }
}

/// The error for one that a user's loader gave.
pub(super) fn failed(source: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Load, "the loader failed").with_source(source.into())
}

type Values<T> = Vec<Option<Arc<T>>>;

impl<T: Value> Fill<'_, T> {
    /// Loads the misses at `places`, and stores each under its lease.
    pub(super) async fn load_and_store(
        &mut self,
        lead: &Lead<'_, T>,
        loader: &mut impl Loader<T>,
        places: Vec<usize>,
        mut leases: Vec<Lease<Claim>>,
    ) -> Result<()> {
        // Before the load, so that a tag which is invalidated during it voids what is stored.
        let header = self.cache.stamp(self.policy, Fallback::Loader).await;
        let header = header.inspect_err(|error| tracing::debug!(%error, "a load will not be cached")).ok();
        let values = match self.call(lead, loader, &places).await {
            Ok(values) => values,
            Err(error) => {
                // The flight outlasts its leases, so that all who have met them share its error.
                let releases: Vec<_> =
                    leases.iter_mut().filter_map(|lease| lease.release(Instant::now())).collect();
                join_all(releases).await;
                return self.fall_back(&places, error);
            }
        };
        let (mut confirmed, mut unstorable) = (Vec::with_capacity(places.len()), None);
        let mut leases = leases.into_iter();
        for (places, values) in places.chunks(WINDOW).zip(values.chunks(WINDOW)) {
            let mut stores = Vec::with_capacity(places.len());
            for ((&place, value), lease) in places.iter().zip(values).zip(&mut leases) {
                let key = &self.misses[place].key;
                let stored = header.as_ref().and_then(|header| {
                    let stored = entry::encode(&self.cache.scope, key, header, value.as_deref());
                    stored.map_err(|error| unstorable = Some(error)).ok()
                });
                let (lifetime, cache) = (self.policy.lifetime(value.is_some()), self.cache);
                stores.push(async move {
                    let confirmed = claim::store(lease, stored?, lifetime).await;
                    cache.shared.forget_copy(key);
                    confirmed.filter(|_| cache.tags.is_empty())
                });
            }
            confirmed.extend(join_all(stores).await);
        }
        if let Some(error) = unstorable {
            lead.publish(Err(error.clone()));
            return Err(error);
        }
        self.hand_out(lead, &places, values, confirmed);
        Ok(())
    }

    /// Loads the misses at `places` once few enough others are loading, and stores nothing.
    pub(super) async fn load_only(
        &mut self,
        lead: &Lead<'_, T>,
        loader: &mut impl Loader<T>,
        places: Vec<usize>,
    ) -> Result<()> {
        let (shared, limit) = (&self.cache.shared, self.policy.load_timeout);
        let values = match timeout(limit, shared.direct_loads.acquire()).await {
            Ok(_turn) => self.call(lead, loader, &places).await,
            Err(_) => {
                Err(self.failure(&places, format!("without Redis, the loader had no turn within {limit:?}")))
            }
        };
        match values {
            Ok(values) => self.hand_out(lead, &places, values, vec![None; places.len()]),
            Err(error) => self.fall_back(&places, error)?,
        }
        Ok(())
    }

    /// A loader's error is shared with those who wait. After one that hangs, another of them has a try.
    async fn call(
        &self,
        lead: &Lead<'_, T>,
        loader: &mut impl Loader<T>,
        places: &[usize],
    ) -> Result<Values<T>> {
        let limit = self.policy.load_timeout;
        lead.start();
        match timeout(limit, loader.load(places.to_vec())).await {
            Ok(Ok(values)) => Ok(values.into_iter().map(|value| value.map(Arc::new)).collect()),
            Ok(Err(error)) => {
                let error = self.about(places, error);
                lead.publish(Err(error.clone()));
                Err(error)
            }
            Err(_) => {
                Err(self.failure(places, format!("the loader did not end within {limit:?} (`load_timeout`)")))
            }
        }
    }

    fn failure(&self, places: &[usize], cause: impl std::fmt::Display) -> Error {
        self.about(places, Error::new(ErrorKind::Load, cause))
    }

    fn about(&self, places: &[usize], error: Error) -> Error {
        places.first().into_iter().fold(error, |error, &place| error.about(&self.misses[place].key))
    }

    fn fall_back(&mut self, places: &[usize], error: Error) -> Result<()> {
        if !places.iter().all(|&place| self.misses[place].settle_for_stale()) {
            return Err(error);
        }
        tracing::warn!(%error, "a stale value was served");
        Ok(())
    }

    fn hand_out(
        &mut self,
        lead: &Lead<'_, T>,
        places: &[usize],
        values: Values<T>,
        confirmed: Vec<Option<Instant>>,
    ) {
        let loaded = places.iter().zip(values).zip(confirmed).map(|((&place, value), confirmed)| {
            let miss = &mut self.misses[place];
            miss.settle(value.clone());
            (miss.key.clone(), Loaded { value, confirmed })
        });
        lead.publish(Ok(loaded.collect()));
    }
}
