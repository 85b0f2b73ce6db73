//! rslock on one server, retrying for as long as it takes.

use std::time::Duration;

use anyhow::Result;
use rslock::LockManager;

use crate::link;
use crate::trial::{Connect, Trial};
use crate::workloads::lock::{LEASE, Lock};

impl Connect for LockManager {
    async fn connect(trial: &Trial) -> Result<Self> {
        let mut manager = Self::from_clients(vec![link::client(&trial.url)?]);
        // Each failed try also sends an unlock, so quicker retries slow it down.
        manager.set_retry(u32::MAX, Duration::from_millis(50));
        // It connects on first use, holding a fair mutex that every call takes. Callers who queue up behind
        // that never stop queueing, and their commands then go out a few at a time.
        manager.query_redis_for_key_value(b"order").await?;
        Ok(manager)
    }
}

impl Lock for LockManager {
    type Guard = rslock::Lock;

    async fn acquire(&self, id: u64, _: bool) -> Result<rslock::Lock> {
        Ok(self.lock(format!("order:{id}").as_bytes(), LEASE).await?)
    }

    /// rslock does not say whether the lock was still held.
    async fn release(&self, lock: rslock::Lock) -> Result<bool> {
        self.unlock(&lock).await;
        Ok(true)
    }
}
