//! amalgam-cache over Redis, with the backplane that tells it of other clients' writes. Its values
//! are shared, not copied, and its keys are made beforehand.

use std::sync::Arc;

use amalgam::provider::{JsonSerializer, RedisBackplane, RedisDistributedCache};
use amalgam::{Cache, EntryOptions};
use anyhow::{Context, Result};

use crate::item::Item;
use crate::trial::{Connect, Trial};
use crate::workloads::near::ENTRIES;
use crate::workloads::store::{MISSED, Store, TTL};

pub struct Hybrid {
    cache: Cache<Arc<Item>>,
    keys: Vec<String>,
}

impl Connect for Hybrid {
    async fn connect(trial: &Trial) -> Result<Self> {
        let cache = Cache::builder()
            .distributed(Arc::new(RedisDistributedCache::connect(trial.url.clone()).await?))
            .backplane(Arc::new(RedisBackplane::connect(trial.url.clone()).await?))
            .serializer(Arc::new(JsonSerializer))
            .default_options(EntryOptions::new(TTL))
            .max_capacity(ENTRIES)
            .try_build()?;
        Ok(Self { cache, keys: (0..trial.load.ids.recurring()).map(|id| id.to_string()).collect() })
    }
}

impl Store for Hybrid {
    async fn write(&self, id: u64, item: &Item) -> Result<()> {
        Ok(self.cache.set(&self.keys[id as usize], Arc::new(item.clone())).await?)
    }

    async fn read(&self, id: u64) -> Result<u64> {
        Ok(self.cache.try_get(&self.keys[id as usize]).await?.context(MISSED)?.id)
    }
}
