//! cached's Redis store. It takes only a URL, so `TCP_NODELAY` cannot be set.

use anyhow::{Context, Result};
use cached::{AsyncRedisCache, ConcurrentCachedAsync};

use crate::item::Item;
use crate::trial::{Connect, Trial};
use crate::workloads::store::{MISSED, Store, TTL};

impl Connect for AsyncRedisCache<u64, Item> {
    async fn connect(trial: &Trial) -> Result<Self> {
        Ok(Self::builder("product").ttl(TTL).connection_string(&trial.url).build().await?)
    }
}

impl Store for AsyncRedisCache<u64, Item> {
    async fn write(&self, id: u64, item: &Item) -> Result<()> {
        Ok(self.async_cache_set(id, item.clone()).await.map(drop)?)
    }

    async fn read(&self, id: u64) -> Result<u64> {
        Ok(self.async_cache_get(&id).await?.context(MISSED)?.id)
    }
}
