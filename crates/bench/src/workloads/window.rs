//! Fill redkit's sliding windows, one id after another, to see whether a big one costs more.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Result, ensure};
use redkit::Limiter;

use super::limiter::Limit;
use crate::driver::{Turn, Workload};
use crate::load::Algorithm;
use crate::race::{Contender, Role};
use crate::trial::{Connect, Handle, Trial, for_each};

pub fn contenders() -> Vec<Contender> {
    vec![
        Contender::new::<Filling<100_000>>("redkit, 100,000", Role::Redkit),
        Contender::new::<Filling<100>>("redkit, 100", Role::Yardstick),
    ]
}

struct Filling<const LIMIT: u64> {
    limiter: Handle<Limiter>,
    calls: AtomicU64,
}

impl<const LIMIT: u64> Filling<LIMIT> {
    async fn spend(&self) -> Result<()> {
        let id = self.calls.fetch_add(1, Relaxed) / LIMIT;
        ensure!(self.limiter.allows(id).await?, "refused a call within the limit");
        Ok(())
    }
}

impl<const LIMIT: u64> Connect for Filling<LIMIT> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let mut trial = trial.clone();
        (trial.load.algorithm, trial.load.limit) = (Algorithm::SlidingWindow, LIMIT);
        let filling = Self { limiter: Handle::<Limiter>::connect(&trial).await?, calls: AtomicU64::new(0) };
        // A round is too short to fill a big window from empty.
        for_each(LIMIT / 10 * 9, |_| filling.spend()).await?;
        Ok(filling)
    }
}

impl<const LIMIT: u64> Workload for Filling<LIMIT> {
    async fn call(&self, _: Turn) -> Result<()> {
        self.spend().await
    }

    async fn check(&self) -> Result<()> {
        for_each(LIMIT.saturating_sub(self.calls.load(Relaxed)), |_| self.spend()).await?;
        ensure!(!self.limiter.allows(0).await?, "admitted a call above the limit");
        Ok(())
    }
}
