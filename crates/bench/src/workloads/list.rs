//! Push an item onto a plain list, then pop one.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use redkit::List;

use crate::driver::{Turn, Workload};
use crate::item::Item;
use crate::link::Link;
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial};

pub fn contenders() -> Vec<Contender> {
    Contender::pair::<Passing<Handle<List<Item>>>, Passing<Hand>>()
}

pub trait Line: Connect {
    fn push(&self, item: &Item) -> impl Future<Output = Result<()>> + Send;
    fn pop(&self) -> impl Future<Output = Result<Option<Item>>> + Send;
}

pub struct Passing<L> {
    line: L,
    value_bytes: usize,
    /// The ids pushed less the ids popped.
    balance: AtomicU64,
}

impl<L: Line> Connect for Passing<L> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let line = L::connect(trial).await?;
        Ok(Self { line, value_bytes: trial.load.value_bytes, balance: AtomicU64::new(0) })
    }
}

impl<L: Line> Workload for Passing<L> {
    async fn call(&self, turn: Turn) -> Result<()> {
        self.line.push(&Item::new(turn.serial, self.value_bytes)).await?;
        let popped = self.line.pop().await?.context("an item was lost")?;
        self.balance.fetch_add(turn.serial.wrapping_sub(popped.id), Relaxed);
        Ok(())
    }

    async fn check(&self) -> Result<()> {
        let even = self.balance.load(Relaxed) == 0 && self.line.pop().await?.is_none();
        ensure!(even, "what was popped is not what was pushed");
        Ok(())
    }
}

impl Connect for Handle<List<Item>> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, _| kit.list("audit")).await
    }
}

impl Line for Handle<List<Item>> {
    async fn push(&self, item: &Item) -> Result<()> {
        Ok(self.get().push(item).await?)
    }

    async fn pop(&self) -> Result<Option<Item>> {
        Ok(self.get().try_pop().await?)
    }
}

pub const KEY: &str = "bench:list:audit";

pub struct Hand(Link);

impl Connect for Hand {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.link().await.map(Self)
    }
}

impl Line for Hand {
    async fn push(&self, item: &Item) -> Result<()> {
        self.0.query(&redis::Cmd::lpush(KEY, item.to_json()?)).await
    }

    async fn pop(&self) -> Result<Option<Item>> {
        let json: Option<Vec<u8>> = self.0.query(&redis::Cmd::rpop(KEY, None)).await?;
        Ok(json.as_deref().map(Item::from_json).transpose()?)
    }
}
