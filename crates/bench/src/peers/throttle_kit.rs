//! throttle-kit's token bucket.

use anyhow::Result;
use throttle_kit::{Quota, RateLimiter, RedisBackend};

use crate::trial::{Connect, Trial};
use crate::workloads::limiter::{Limit, REFILL};

pub type Buckets = RateLimiter<RedisBackend>;

impl Connect for Buckets {
    async fn connect(trial: &Trial) -> Result<Self> {
        let quota = Quota::from_parts(REFILL, trial.load.limit.try_into()?);
        let backend = RedisBackend::from_client(redis_0_25::Client::open(&*trial.url)?).await?;
        Ok(Self::new(quota, backend))
    }
}

impl Limit for Buckets {
    async fn allows(&self, id: u64) -> Result<bool> {
        Ok(self.check(&format!("api:{id}")).await.allowed)
    }
}
