//! Read from a cache inside the process, and see how soon it learns of another client's write.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redkit::Cache;

use super::store::{Reading, Store, TTL};
use crate::driver::{Turn, Workload};
use crate::item::Item;
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial};
#[cfg(feature = "peers")]
use crate::{peers, race::Role};

/// Room for every id, and to spare.
pub const ENTRIES: u64 = 20_000;

pub fn hits() -> Vec<Contender> {
    vec![
        Contender::redkit::<Reading<Near>>(),
        #[cfg(feature = "peers")]
        Contender::new::<Reading<peers::moka::Bare>>("bare moka", Role::Yardstick),
        #[cfg(feature = "peers")]
        Contender::new::<Reading<peers::amalgam::Hybrid>>("amalgam-cache", Role::Crate),
    ]
}

pub fn invalidations() -> Vec<Contender> {
    vec![
        Contender::redkit::<Overwriting<Near>>(),
        #[cfg(feature = "peers")]
        Contender::new::<Overwriting<peers::amalgam::Hybrid>>("amalgam-cache", Role::Crate),
    ]
}

/// A call lasts from the start of one client's write until the other reads the new value.
struct Overwriting<S> {
    writer: S,
    reader: S,
    value_bytes: usize,
}

impl<S: Store> Connect for Overwriting<S> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let (writer, reader) = (S::connect(trial).await?, S::connect(&trial.elsewhere()).await?);
        Ok(Self { writer, reader, value_bytes: trial.load.value_bytes })
    }
}

impl<S: Store> Workload for Overwriting<S> {
    async fn call(&self, turn: Turn) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(2);
        self.writer.write(turn.id, &Item::new(turn.serial, self.value_bytes)).await?;
        // The first value has no older one to replace, and a peer may still be storing it.
        while self.reader.read(turn.id).await.ok() != Some(turn.serial) {
            ensure!(Instant::now() < deadline, "the new value never reached the other client");
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

struct Near(Handle<Cache<Item>>);

impl Connect for Near {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, _| kit.cache("product").ttl(TTL).near(ENTRIES)).await.map(Self)
    }
}

impl Store for Near {
    fn write(&self, id: u64, item: &Item) -> impl Future<Output = Result<()>> + Send {
        self.0.write(id, item)
    }

    fn read(&self, id: u64) -> impl Future<Output = Result<u64>> + Send {
        self.0.read(id)
    }
}
