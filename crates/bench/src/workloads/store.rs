//! Read and write values by id: in a cache, as plain values, or in hashes.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use redkit::{Cache, Hashes, Values};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::SPARE_ID;
use crate::driver::{Turn, Workload};
use crate::item::Item;
use crate::link::Link;
use crate::race::Contender;
#[cfg(feature = "peers")]
use crate::race::Role;
use crate::trial::{Connect, Handle, Trial, for_each};

pub const TTL: Duration = Duration::from_secs(3_600);
pub const MISSED: &str = "a stored value was not found";
pub const FIELD: &str = "product";

pub fn cache_hits() -> Vec<Contender> {
    vec![
        Contender::redkit::<Reading<Handle<Cache<Item>>>>(),
        Contender::hand::<Reading<HandStrings>>(),
        #[cfg(feature = "peers")]
        Contender::new::<Reading<cached::AsyncRedisCache<u64, Item>>>("cached", Role::Crate),
    ]
}

pub fn cache_pages() -> Vec<Contender> {
    Contender::pair::<Paging<Handle<Cache<Item>>>, Paging<HandStrings>>()
}

pub fn cache_sets() -> Vec<Contender> {
    Contender::pair::<Writing<Handle<Cache<Item>>>, Writing<HandStrings>>()
}

pub fn value_gets() -> Vec<Contender> {
    Contender::pair::<Reading<Handle<Values<Item>>>, Reading<HandStrings>>()
}

pub fn value_pages() -> Vec<Contender> {
    Contender::pair::<Paging<Handle<Values<Item>>>, Paging<HandStrings>>()
}

pub fn value_sets() -> Vec<Contender> {
    Contender::pair::<Writing<Handle<Values<Item>>>, Writing<HandStrings>>()
}

pub fn hash_gets() -> Vec<Contender> {
    Contender::pair::<Reading<Handle<Hashes<Item>>>, Reading<HandHashes>>()
}

pub fn hash_puts() -> Vec<Contender> {
    Contender::pair::<Writing<Handle<Hashes<Item>>>, Writing<HandHashes>>()
}

/// Reads give the id inside the item that they found.
pub trait Store: Connect {
    fn write(&self, id: u64, item: &Item) -> impl Future<Output = Result<()>> + Send;
    fn read(&self, id: u64) -> impl Future<Output = Result<u64>> + Send;
}

trait Pages: Store {
    fn read_many(&self, ids: &[u64]) -> impl Future<Output = Result<Vec<u64>>> + Send;
}

pub struct Reading<S>(S);

impl<S: Store> Connect for Reading<S> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let (store, ids) = (S::connect(trial).await?, trial.load.ids.recurring());
        for_each(ids, async |id| store.write(id, &trial.item(id)).await).await?;
        // Fills any near cache.
        for_each(ids, |id| store.read(id)).await?;
        Ok(Self(store))
    }
}

impl<S: Store> Workload for Reading<S> {
    async fn call(&self, turn: Turn) -> Result<()> {
        ensure!(self.0.read(turn.id).await? == turn.id, "read another id's value");
        Ok(())
    }
}

struct Paging<S> {
    store: S,
    page: u64,
    ids: u64,
}

impl<S: Pages> Connect for Paging<S> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let Reading(store) = Reading::connect(trial).await?;
        Ok(Self { store, page: trial.load.batch, ids: trial.load.ids.recurring() })
    }
}

impl<S: Pages> Workload for Paging<S> {
    async fn call(&self, turn: Turn) -> Result<()> {
        let ids: Vec<_> = (turn.id..turn.id + self.page).map(|id| id % self.ids).collect();
        ensure!(self.store.read_many(&ids).await? == ids, "a page was short or out of order");
        Ok(())
    }
}

pub struct Writing<S> {
    store: S,
    item: Item,
}

impl<S: Store> Connect for Writing<S> {
    async fn connect(trial: &Trial) -> Result<Self> {
        Ok(Self { store: S::connect(trial).await?, item: trial.item(1_000_000) })
    }
}

impl<S: Store> Workload for Writing<S> {
    async fn call(&self, turn: Turn) -> Result<()> {
        // Stays clear of the ids that a mixed workload reads.
        self.store.write(self.item.id + turn.id, &self.item).await
    }

    async fn check(&self) -> Result<()> {
        self.store.write(SPARE_ID, &self.item).await?;
        ensure!(self.store.read(SPARE_ID).await? == self.item.id, "read back another value");
        Ok(())
    }
}

impl Connect for Handle<Cache<Item>> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, _| kit.cache("product").ttl(TTL)).await
    }
}

impl Store for Handle<Cache<Item>> {
    async fn write(&self, id: u64, item: &Item) -> Result<()> {
        Ok(self.get().set(id, item).await?)
    }

    async fn read(&self, id: u64) -> Result<u64> {
        let item = self.get().get_or_load(id, || async { Err(MISSED) }).await?;
        Ok(item.context(MISSED)?.id)
    }
}

impl Pages for Handle<Cache<Item>> {
    async fn read_many(&self, ids: &[u64]) -> Result<Vec<u64>> {
        let load = |_| async { Err::<HashMap<u64, Item>, _>(MISSED) };
        Ok(self.get().get_or_load_many(ids, load).await?.iter().flatten().map(|item| item.id).collect())
    }
}

impl Connect for Handle<Values<Item>> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, _| kit.values("session")).await
    }
}

impl Store for Handle<Values<Item>> {
    async fn write(&self, id: u64, item: &Item) -> Result<()> {
        Ok(self.get().set(id, item, TTL).await?)
    }

    async fn read(&self, id: u64) -> Result<u64> {
        Ok(self.get().get(id).await?.context(MISSED)?.id)
    }
}

impl Pages for Handle<Values<Item>> {
    async fn read_many(&self, ids: &[u64]) -> Result<Vec<u64>> {
        Ok(self.get().get_many(ids).await?.iter().flatten().map(|item| item.id).collect())
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Connect for Handle<Hashes<T>> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, _| kit.hashes("cart").ttl(TTL)).await
    }
}

impl Store for Handle<Hashes<Item>> {
    async fn write(&self, id: u64, item: &Item) -> Result<()> {
        Ok(self.get().put(id, FIELD, item).await?)
    }

    async fn read(&self, id: u64) -> Result<u64> {
        Ok(self.get().get(id, FIELD).await?.context(MISSED)?.id)
    }
}

pub fn key(id: u64) -> String {
    format!("bench:cache:product:{id}")
}

fn id_in(json: Option<Vec<u8>>) -> Result<u64> {
    Ok(Item::from_json(&json.context(MISSED)?)?.id)
}

pub struct HandStrings(Link);

impl Connect for HandStrings {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.link().await.map(Self)
    }
}

impl Store for HandStrings {
    async fn write(&self, id: u64, item: &Item) -> Result<()> {
        self.0.query(&redis::Cmd::set_ex(key(id), item.to_json()?, TTL.as_secs())).await
    }

    async fn read(&self, id: u64) -> Result<u64> {
        id_in(self.0.query(&redis::Cmd::get(key(id))).await?)
    }
}

impl Pages for HandStrings {
    async fn read_many(&self, ids: &[u64]) -> Result<Vec<u64>> {
        let keys: Vec<_> = ids.iter().map(|&id| key(id)).collect();
        self.0.query::<Vec<_>>(&redis::Cmd::mget(keys)).await?.into_iter().map(id_in).collect()
    }
}

struct HandHashes(Link);

impl Connect for HandHashes {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.link().await.map(Self)
    }
}

impl Store for HandHashes {
    async fn write(&self, id: u64, item: &Item) -> Result<()> {
        let (key, mut put) = (key(id), redis::pipe());
        put.atomic().hset(&key, FIELD, item.to_json()?).expire(&key, TTL.as_secs() as i64);
        self.0.pipeline(&put).await
    }

    async fn read(&self, id: u64) -> Result<u64> {
        id_in(self.0.query(&redis::Cmd::hget(key(id), FIELD)).await?)
    }
}
