//! A cache that knows nothing of Redis, to show what a lookup alone costs.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::item::Item;
use crate::trial::{Connect, Trial};
use crate::workloads::near::ENTRIES;
use crate::workloads::store::{MISSED, Store, TTL};

pub type Bare = moka::sync::Cache<u64, Arc<Item>>;

impl Connect for Bare {
    async fn connect(_: &Trial) -> Result<Self> {
        Ok(Self::builder().max_capacity(ENTRIES).time_to_live(TTL).build())
    }
}

impl Store for Bare {
    async fn write(&self, id: u64, item: &Item) -> Result<()> {
        self.insert(id, Arc::new(item.clone()));
        Ok(())
    }

    async fn read(&self, id: u64) -> Result<u64> {
        Ok(self.get(&id).context(MISSED)?.id)
    }
}
