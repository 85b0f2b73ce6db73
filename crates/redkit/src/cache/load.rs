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
use crate::lease::{Lease, Terms};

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
        let header = match self.cache.stamp(self.policy, Fallback::Loader).await {
            Err(error) if error.is_outage() => None,
            header => header?,
        };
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
        let (mut results, mut loaded) = (Vec::with_capacity(places.len()), leases.into_iter().zip(values));
        while loaded.len() > 0 {
            let window = loaded.by_ref().take(WINDOW);
            let stores = join_all(window.map(|(lease, value)| self.store(lease, header.as_deref(), value)));
            results.extend(stores.await);
        }
        self.hand_out(lead, &places, results)
    }

    /// Fails only for a value that can never be stored. Without a `header` its tags are not known.
    async fn store(&self, lease: Lease<Claim>, header: Option<&[u8]>, value: Option<T>) -> Result<Loaded<T>> {
        let (key, mut confirmed) = (lease.terms().key().clone(), None);
        if let Some(header) = header {
            let stored = entry::encode(&self.cache.scope, &key, header, value.as_ref())?;
            confirmed = claim::store(lease, stored, self.policy.lifetime(value.is_some())).await;
            self.cache.shared.forget_copy(&key);
        }
        Ok(Loaded { value: value.map(Arc::new), confirmed: confirmed.filter(|_| self.cache.tags.is_empty()) })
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
            Err(_) => Err(out_of_time(format!("without Redis, the loader had no turn within {limit:?}"))),
        };
        let unconfirmed = |value: Option<T>| Ok(Loaded { value: value.map(Arc::new), confirmed: None });
        match values {
            Ok(values) => self.hand_out(lead, &places, values.into_iter().map(unconfirmed).collect()),
            Err(error) => self.fall_back(&places, error),
        }
    }

    /// A loader's error is shared with those who wait. After one that hangs, another of them has a try.
    async fn call(
        &self,
        lead: &Lead<'_, T>,
        loader: &mut impl Loader<T>,
        places: &[usize],
    ) -> Result<Vec<Option<T>>> {
        let limit = self.policy.load_timeout;
        lead.start();
        let Ok(values) = timeout(limit, loader.load(places.to_vec())).await else {
            return Err(out_of_time(format!("the loader did not end within {limit:?} (`load_timeout`)")));
        };
        values.inspect_err(|error| {
            let keys = places.iter().map(|&place| &self.misses[place].key);
            lead.publish(keys.map(|key| (key.clone(), Err(error.clone().about(key)))).collect());
        })
    }

    fn fall_back(&mut self, places: &[usize], error: Error) -> Result<()> {
        for &place in places {
            let miss = &mut self.misses[place];
            if !miss.settle_for_stale() {
                return Err(error.about(&miss.key));
            }
        }
        tracing::warn!(cache = ?self.cache.scope, %error, "a stale value was served");
        Ok(())
    }

    fn hand_out(
        &mut self,
        lead: &Lead<'_, T>,
        places: &[usize],
        results: Vec<Result<Loaded<T>>>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        let results = places.iter().zip(results).map(|(&place, result)| {
            let miss = &mut self.misses[place];
            match &result {
                Ok(loaded) => miss.settle(loaded.value.clone()),
                Err(error) => outcome = Err(error.clone()),
            }
            (miss.key.clone(), result)
        });
        lead.publish(results.collect());
        outcome
    }
}

fn out_of_time(cause: String) -> Error {
    Error::new(ErrorKind::Load, cause)
}
