//! Mark ids that were never seen before, one or a batch at a time.

use std::fmt::Display;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, ensure};
use redkit::Dedup;

use super::SPARE_ID;
use crate::driver::{Turn, Workload};
use crate::link::{Link, set_if_absent};
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial};

pub fn contenders() -> Vec<Contender> {
    Contender::pair::<Marking<Handle<Dedup>>, Marking<Hand>>()
}

pub trait Marks: Connect {
    fn is_first(&self, id: u64) -> impl Future<Output = Result<bool>> + Send;
    fn count_fresh(&self, ids: Range<u64>) -> impl Future<Output = Result<usize>> + Send;
}

pub struct Marking<M> {
    marks: M,
    batch: u64,
}

impl<M: Marks> Marking<M> {
    async fn fresh_from(&self, first: u64) -> Result<u64> {
        Ok(match self.batch {
            1 => self.marks.is_first(first).await?.into(),
            batch => self.marks.count_fresh(first..first + batch).await? as u64,
        })
    }
}

impl<M: Marks> Connect for Marking<M> {
    async fn connect(trial: &Trial) -> Result<Self> {
        Ok(Self { marks: M::connect(trial).await?, batch: trial.load.batch })
    }
}

impl<M: Marks> Workload for Marking<M> {
    async fn call(&self, turn: Turn) -> Result<()> {
        let fresh = self.fresh_from(turn.serial * self.batch).await?;
        ensure!(fresh == self.batch, "called a new id a repeat");
        Ok(())
    }

    async fn check(&self) -> Result<()> {
        self.fresh_from(SPARE_ID - self.batch).await?;
        ensure!(self.fresh_from(SPARE_ID - self.batch).await? == 0, "called a repeat new");
        Ok(())
    }
}

impl Connect for Handle<Dedup> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, load| kit.dedup("event", load.ttl)).await
    }
}

impl Marks for Handle<Dedup> {
    async fn is_first(&self, id: u64) -> Result<bool> {
        Ok(self.get().is_first(id).await?)
    }

    async fn count_fresh(&self, ids: Range<u64>) -> Result<usize> {
        Ok(self.get().split(ids.collect()).await?.fresh.len())
    }
}

pub fn key(id: impl Display) -> String {
    format!("bench:dedup:event:{id}")
}

pub struct Hand {
    pub link: Link,
    ttl: Duration,
}

impl Hand {
    fn mark(&self, id: u64) -> redis::Cmd {
        set_if_absent(&key(id), 1, self.ttl)
    }
}

impl Connect for Hand {
    async fn connect(trial: &Trial) -> Result<Self> {
        Ok(Self { link: trial.link().await?, ttl: trial.load.ttl })
    }
}

impl Marks for Hand {
    async fn is_first(&self, id: u64) -> Result<bool> {
        self.link.confirmed(self.mark(id)).await
    }

    async fn count_fresh(&self, ids: Range<u64>) -> Result<usize> {
        let mut marks = redis::pipe();
        for id in ids {
            marks.add_command(self.mark(id));
        }
        let firsts: Vec<bool> = self.link.pipeline(&marks).await?;
        Ok(firsts.into_iter().filter(|&first| first).count())
    }
}
