//! idempotency-kit through its store, which spares a first run the executor's copy and a decode.

use std::time::Duration;

use anyhow::{Result, bail};
use idempotency_kit::{Claim, IdempotencyKey, IdempotencyStore, RedisStore};

use crate::item::Item;
use crate::trial::{Connect, Trial};
use crate::workloads::idempotency::Once;

pub struct Records {
    store: RedisStore,
    ttl: Duration,
}

impl Connect for Records {
    async fn connect(trial: &Trial) -> Result<Self> {
        let connection = redis_0_27::Client::open(&*trial.url)?.get_connection_manager().await?;
        Ok(Self { store: RedisStore::new(connection), ttl: trial.load.ttl })
    }
}

impl Once for Records {
    async fn run(&self, id: u64, work: impl FnOnce() -> Item + Send) -> Result<Item> {
        let key = IdempotencyKey::derive("payment", &id.to_le_bytes())?;
        match self.store.claim(&key, self.ttl).await? {
            Claim::First => {
                let result = work();
                self.store.complete(&key, result.to_json()?).await?;
                Ok(result)
            }
            Claim::Replay(json) => Ok(Item::from_json(&json)?),
            Claim::InFlight => bail!("called finished work unfinished"),
        }
    }
}
