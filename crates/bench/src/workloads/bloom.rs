//! Add ids to a Bloom filter, and look them up.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::{Result, ensure};
use redkit::Bloom;

use super::SPARE_ID;
use crate::driver::{Turn, Workload};
use crate::link::Link;
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial, for_each};

const CAPACITY: u64 = 1_000_000;
const FALSE_POSITIVE_RATE: f64 = 0.01;
/// What that capacity and rate call for.
const BITS: u64 = 9_585_059;
const HASHES: u64 = 7;

pub fn lookups() -> Vec<Contender> {
    Contender::pair::<Asking<Handle<Bloom>>, Asking<Hand>>()
}

pub fn strangers() -> Vec<Contender> {
    Contender::pair::<RulingOut<Handle<Bloom>>, RulingOut<Hand>>()
}

pub fn inserts() -> Vec<Contender> {
    Contender::pair::<Inserting<Handle<Bloom>>, Inserting<Hand>>()
}

pub trait Filter: Connect {
    fn insert(&self, ids: &[u64]) -> impl Future<Output = Result<()>> + Send;
    fn may_contain(&self, id: u64) -> impl Future<Output = Result<bool>> + Send;
}

struct Asking<F>(F);

impl<F: Filter> Connect for Asking<F> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let filter = F::connect(trial).await?;
        filter.insert(&Vec::from_iter(0..trial.load.ids.recurring())).await?;
        Ok(Self(filter))
    }
}

impl<F: Filter> Workload for Asking<F> {
    async fn call(&self, turn: Turn) -> Result<()> {
        ensure!(self.0.may_contain(turn.id).await?, "called an inserted id absent");
        Ok(())
    }

    async fn check(&self) -> Result<()> {
        let strangers = for_each(100, |n| self.0.may_contain(SPARE_ID - n)).await?;
        ensure!(strangers.iter().filter(|&&may| may).count() < 10, "lets unknown ids through");
        Ok(())
    }
}

/// Asks about ids that were never inserted, which is what a filter is kept for.
struct RulingOut<F>(Asking<F>);

impl<F: Filter> Connect for RulingOut<F> {
    async fn connect(trial: &Trial) -> Result<Self> {
        Asking::connect(trial).await.map(Self)
    }
}

impl<F: Filter> Workload for RulingOut<F> {
    async fn call(&self, turn: Turn) -> Result<()> {
        self.0.0.may_contain(SPARE_ID - turn.serial).await.map(drop)
    }

    async fn check(&self) -> Result<()> {
        ensure!(self.0.0.may_contain(0).await?, "called an inserted id absent");
        self.0.check().await
    }
}

struct Inserting<F> {
    filter: F,
    batch: u64,
}

impl<F: Filter> Connect for Inserting<F> {
    async fn connect(trial: &Trial) -> Result<Self> {
        Ok(Self { filter: F::connect(trial).await?, batch: trial.load.batch })
    }
}

impl<F: Filter> Workload for Inserting<F> {
    async fn call(&self, turn: Turn) -> Result<()> {
        let first = turn.serial * self.batch;
        self.filter.insert(&Vec::from_iter(first..first + self.batch)).await
    }

    async fn check(&self) -> Result<()> {
        let first_batch = for_each(self.batch, |id| self.filter.may_contain(id)).await?;
        ensure!(!first_batch.contains(&false), "an insert was lost");
        Ok(())
    }
}

impl Connect for Handle<Bloom> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let bloom = trial.handle(|kit, _| kit.bloom("known", CAPACITY, FALSE_POSITIVE_RATE)).await?;
        bloom.get().insert_many(&[CAPACITY]).await?;
        bloom.get().mark_ready().await?;
        Ok(bloom)
    }
}

impl Filter for Handle<Bloom> {
    async fn insert(&self, ids: &[u64]) -> Result<()> {
        Ok(self.get().insert_many(ids).await?)
    }

    async fn may_contain(&self, id: u64) -> Result<bool> {
        Ok(self.get().may_contain(id).await?)
    }
}

const KEY: &str = "bench:bloom:known";

pub struct Hand(Link);

fn bits(id: u64) -> impl Iterator<Item = u64> {
    let mut hasher = DefaultHasher::new();
    id.hash(&mut hasher);
    let (start, step) = (hasher.finish() >> 32, hasher.finish() & 0xffff_ffff);
    (0..HASHES).map(move |n| (start + n * step) % BITS)
}

impl Connect for Hand {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.link().await.map(Self)
    }
}

impl Filter for Hand {
    async fn insert(&self, ids: &[u64]) -> Result<()> {
        let mut set = redis::cmd("BITFIELD");
        set.arg(KEY);
        for bit in ids.iter().flat_map(|&id| bits(id)) {
            set.arg("SET").arg("u1").arg(bit).arg(1);
        }
        self.0.query(&set).await
    }

    async fn may_contain(&self, id: u64) -> Result<bool> {
        self.may_contain_all(&[id]).await
    }
}

impl Hand {
    pub async fn may_contain_all(&self, ids: &[u64]) -> Result<bool> {
        let mut get = redis::cmd("BITFIELD_RO");
        get.arg(KEY);
        for bit in ids.iter().flat_map(|&id| bits(id)) {
            get.arg("GET").arg("u1").arg(bit);
        }
        Ok(!self.0.query::<Vec<bool>>(&get).await?.contains(&false))
    }
}
