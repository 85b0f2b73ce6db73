//! Sell one unit of an item, once for each order.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use redis::Script;
use redkit::{Stock, Take};

use super::SPARE_ID;
use crate::driver::{Turn, Workload};
use crate::link::Link;
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial, for_each};

pub const UNITS: u64 = 1_000_000_000;

pub fn contenders() -> Vec<Contender> {
    Contender::pair::<Selling<Handle<Stock>>, Selling<Hand>>()
}

pub trait Shelf: Connect {
    fn fill(&self, item: u64) -> impl Future<Output = Result<()>> + Send;
    fn take(&self, item: u64, order: u64) -> impl Future<Output = Result<bool>> + Send;
    fn level(&self, item: u64) -> impl Future<Output = Result<Option<u64>>> + Send;
}

pub struct Selling<S> {
    shelf: S,
    items: u64,
    sold: AtomicU64,
}

impl<S: Shelf> Connect for Selling<S> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let (shelf, items) = (S::connect(trial).await?, trial.load.ids.recurring());
        for_each(items, |item| shelf.fill(item)).await?;
        Ok(Self { shelf, items, sold: AtomicU64::new(0) })
    }
}

impl<S: Shelf> Workload for Selling<S> {
    async fn call(&self, turn: Turn) -> Result<()> {
        ensure!(self.shelf.take(turn.id, turn.serial).await?, "refused an order with stock left");
        self.sold.fetch_add(1, Relaxed);
        Ok(())
    }

    async fn check(&self) -> Result<()> {
        // An order sent twice takes one unit.
        for_each(2, |_| self.shelf.take(0, SPARE_ID)).await?;
        let sold = self.sold.load(Relaxed) + 1;
        let left: u64 = for_each(self.items, |item| self.shelf.level(item)).await?.iter().flatten().sum();
        let gone = (self.items * UNITS).abs_diff(left);
        ensure!(gone == sold, "{gone} units are gone, but {sold} were sold");
        Ok(())
    }
}

impl Connect for Handle<Stock> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, load| kit.stock("sale").order_ttl(load.ttl)).await
    }
}

impl Shelf for Handle<Stock> {
    async fn fill(&self, item: u64) -> Result<()> {
        Ok(self.get().set_if_absent(item, UNITS).await.map(drop)?)
    }

    async fn take(&self, item: u64, order: u64) -> Result<bool> {
        Ok(matches!(self.get().order(order).take(item, 1).await?, Take::Taken { .. }))
    }

    async fn level(&self, item: u64) -> Result<Option<u64>> {
        Ok(self.get().level(item).await?)
    }
}

pub struct Hand {
    pub link: Link,
    take: Script,
    ttl: Duration,
}

pub fn key(item: u64) -> String {
    format!("bench:stock:sale:{{{item}}}")
}

impl Connect for Hand {
    async fn connect(trial: &Trial) -> Result<Self> {
        let take = Script::new(
            "local level = tonumber(redis.call('GET', KEYS[1])) or 0
            if level < tonumber(ARGV[1]) then
                return redis.call('EXISTS', KEYS[2]) == 1 and level or -1
            end
            if not redis.call('SET', KEYS[2], ARGV[1], 'NX', 'PX', ARGV[2]) then return level end
            return redis.call('DECRBY', KEYS[1], ARGV[1])",
        );
        Ok(Self { link: trial.link().await?, take, ttl: trial.load.ttl })
    }
}

impl Shelf for Hand {
    async fn fill(&self, item: u64) -> Result<()> {
        self.link.query(&redis::Cmd::set(key(item), UNITS)).await
    }

    async fn take(&self, item: u64, order: u64) -> Result<bool> {
        let key = key(item);
        let mut take = self.take.key(&key);
        take.key(format!("{key}:{order}")).arg(1).arg(self.ttl.as_millis() as u64);
        Ok(self.link.script::<i64>(&take).await? >= 0)
    }

    async fn level(&self, item: u64) -> Result<Option<u64>> {
        self.link.query(&redis::Cmd::get(key(item))).await
    }
}
