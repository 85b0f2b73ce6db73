//! distkit's waiting calls start with a timer tick, so each lock is first tried without waiting.

use std::sync::Arc;

use anyhow::Result;
use distkit::lock::{
    LockGuardState, LockOptions, Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard,
};
use distkit::trypema::hybrid::HybridRateLimiterProvider;
use distkit::trypema::redis::RedisKey;
use distkit::trypema::{RateLimit, RateLimitDecision, RateLimiterBuilder, WindowSize};
use futures_util::TryFutureExt;
use redis::aio::ConnectionManager;

use super::connection_manager;
use crate::trial::{Connect, Trial};
use crate::workloads::limiter::{Limit, WINDOW};
use crate::workloads::lock::{ANY_READERS, Lock, RETRY};

fn options(connection: &ConnectionManager, id: u64) -> Result<LockOptions> {
    Ok(LockOptions::builder(id.to_string().try_into()?, connection.clone()).retry_interval(RETRY).build())
}

pub struct Mutexes(ConnectionManager);

impl Connect for Mutexes {
    async fn connect(trial: &Trial) -> Result<Self> {
        connection_manager(&trial.url).await.map(Self)
    }
}

impl Lock for Mutexes {
    type Guard = MutexGuard;

    async fn acquire(&self, id: u64, _: bool) -> Result<MutexGuard> {
        let mutex = Mutex::new(options(&self.0, id)?);
        Ok(mutex.try_lock().or_else(|_| mutex.lock()).await?)
    }

    async fn release(&self, guard: MutexGuard) -> Result<bool> {
        Ok(guard.release().await? == LockGuardState::Released)
    }
}

pub struct RwLocks(ConnectionManager);

pub enum RwGuard {
    Read(RwLockReadGuard),
    Write(RwLockWriteGuard),
}

impl Connect for RwLocks {
    async fn connect(trial: &Trial) -> Result<Self> {
        connection_manager(&trial.url).await.map(Self)
    }
}

impl Lock for RwLocks {
    const SHARERS: u32 = ANY_READERS;
    type Guard = RwGuard;

    async fn acquire(&self, id: u64, alone: bool) -> Result<RwGuard> {
        let lock = RwLock::new(options(&self.0, id)?);
        Ok(if alone {
            RwGuard::Write(lock.try_write().or_else(|_| lock.write()).await?)
        } else {
            RwGuard::Read(lock.try_read().or_else(|_| lock.read()).await?)
        })
    }

    async fn release(&self, guard: RwGuard) -> Result<bool> {
        let state = match guard {
            RwGuard::Read(guard) => guard.release().await?,
            RwGuard::Write(guard) => guard.release().await?,
        };
        Ok(state == LockGuardState::Released)
    }
}

/// Decides in the process, and tells Redis later.
pub struct Hybrid {
    provider: Arc<HybridRateLimiterProvider>,
    rate: RateLimit,
    keys: Vec<RedisKey>,
}

impl Connect for Hybrid {
    async fn connect(trial: &Trial) -> Result<Self> {
        let provider = HybridRateLimiterProvider::builder(connection_manager(&trial.url).await?)
            .window_size(WindowSize::seconds(WINDOW.as_secs())?)
            .build()?;
        let keys = (0..trial.load.ids.recurring()).map(|id| RedisKey::new(id.to_string()));
        let keys = keys.collect::<Result<_, _>>()?;
        Ok(Self { provider, rate: RateLimit::per_hour(trial.load.limit as f64)?, keys })
    }
}

impl Limit for Hybrid {
    async fn allows(&self, id: u64) -> Result<bool> {
        let (limiter, key) = (self.provider.absolute(), &self.keys[id as usize]);
        let decision = match limiter.try_inc(key.as_key_ref(), 1)? {
            Some(decision) => decision,
            None => limiter.inc(key, &self.rate, 1).await?,
        };
        Ok(matches!(decision, RateLimitDecision::Allowed))
    }
}
