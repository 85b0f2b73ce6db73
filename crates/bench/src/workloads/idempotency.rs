//! Run work once under an id. Fresh ids are first runs, and recurring ids are replays.

use std::time::Duration;

use anyhow::{Result, ensure};
use redis::{Cmd, Script};
use redkit::Idempotency;

use super::SPARE_ID;
use super::lock::LEASE;
use crate::driver::{Turn, Workload};
use crate::item::Item;
use crate::link::{Link, set_if_absent};
use crate::load::{Ids, Load};
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial, for_each};
#[cfg(feature = "peers")]
use crate::{peers, race::Role};

pub fn contenders() -> Vec<Contender> {
    vec![
        Contender::redkit::<Running<Handle<Idempotency<Item>>>>(),
        Contender::hand::<Running<Hand>>(),
        #[cfg(feature = "peers")]
        Contender::new::<Running<peers::idempotency_kit::Records>>("idempotency-kit", Role::Crate),
    ]
}

pub trait Once: Connect {
    fn run(&self, id: u64, work: impl FnOnce() -> Item + Send) -> impl Future<Output = Result<Item>> + Send;
}

pub struct Running<O> {
    once: O,
    load: Load,
}

impl<O: Once> Running<O> {
    async fn expect(&self, id: u64, first: bool) -> Result<()> {
        let mut ran = false;
        let work = || {
            ran = true;
            Item::new(id, self.load.value_bytes)
        };
        ensure!(self.once.run(id, work).await?.id == id, "returned another id's result");
        ensure!(ran == first, if ran { "the work ran twice" } else { "the work did not run" });
        Ok(())
    }
}

impl<O: Once> Connect for Running<O> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let running = Self { once: O::connect(trial).await?, load: trial.load };
        for_each(trial.load.ids.recurring(), |id| running.expect(id, true)).await?;
        Ok(running)
    }
}

impl<O: Once> Workload for Running<O> {
    async fn call(&self, turn: Turn) -> Result<()> {
        self.expect(turn.id, self.load.ids == Ids::Fresh).await
    }

    async fn check(&self) -> Result<()> {
        self.expect(SPARE_ID, true).await?;
        self.expect(SPARE_ID, false).await
    }
}

impl Connect for Handle<Idempotency<Item>> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, load| kit.idempotency("payment").ttl(load.ttl)).await
    }
}

impl Once for Handle<Idempotency<Item>> {
    async fn run(&self, id: u64, work: impl FnOnce() -> Item + Send) -> Result<Item> {
        self.get().run(id, || async { anyhow::Ok(work()) }).await
    }
}

/// One key, which holds the runner's token and then the result. Needs Redis 7.
pub struct Hand {
    pub link: Link,
    complete: Script,
    ttl: Duration,
}

impl Connect for Hand {
    async fn connect(trial: &Trial) -> Result<Self> {
        let complete = Script::new(
            "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
            return redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])",
        );
        Ok(Self { link: trial.link().await?, complete, ttl: trial.load.ttl })
    }
}

pub fn key(id: u64) -> String {
    format!("bench:once:payment:{id}")
}

/// Its reply is nil, or what the key held already.
pub fn claim(key: &str, token: u64) -> Cmd {
    let mut claim = set_if_absent(key, token, LEASE);
    claim.arg("GET");
    claim
}

impl Hand {
    pub async fn complete(&self, key: String, token: u64, result: Vec<u8>) -> Result<()> {
        let mut complete = self.complete.key(key);
        complete.arg(token).arg(result).arg(self.ttl.as_millis() as u64);
        ensure!(self.link.script::<bool>(&complete).await?, "a claim was lost");
        Ok(())
    }
}

impl Once for Hand {
    async fn run(&self, id: u64, work: impl FnOnce() -> Item + Send) -> Result<Item> {
        let (key, token) = (key(id), fastrand::u64(..));
        let stored: Option<Vec<u8>> = self.link.query(&claim(&key, token)).await?;
        if let Some(json) = stored {
            return Ok(Item::from_json(&json)?);
        }
        let result = work();
        self.complete(key, token, result.to_json()?).await?;
        Ok(result)
    }
}
