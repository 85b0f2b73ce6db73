//! What a contender is given for one round.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::try_join_all;
use redkit::Redkit;
use tokio::sync::OnceCell;

use crate::item::Item;
use crate::link::Link;
use crate::load::Load;
use crate::meter::Meter;

#[derive(Clone)]
pub struct Trial {
    pub url: String,
    pub load: Load,
    pub length: Duration,
    /// Calls a second, when they arrive on a schedule.
    pub arrivals: Option<f64>,
    pub meter: Arc<Meter>,
    /// Made on first use, so that mixed workloads share one client.
    kit: Arc<OnceCell<Redkit>>,
    link: Arc<OnceCell<Link>>,
}

/// One contender's way of doing a job, or a workload around it.
pub trait Connect: Sized + Send + Sync + 'static {
    async fn connect(trial: &Trial) -> Result<Self>;
}

impl Trial {
    pub fn new(url: String, load: Load, length: Duration, meter: Arc<Meter>) -> Self {
        let (kit, link) = Default::default();
        Self { url, load, length, arrivals: None, meter, kit, link }
    }

    /// The same round for another client, with connections of its own.
    pub fn elsewhere(&self) -> Self {
        Self { kit: Arc::default(), link: Arc::default(), ..self.clone() }
    }

    /// As many separate clients as the load has.
    pub async fn clients<C: Connect>(&self) -> Result<Vec<C>> {
        let mut clients = vec![C::connect(self).await?];
        for _ in 1..self.load.clients {
            clients.push(C::connect(&self.elsewhere()).await?);
        }
        Ok(clients)
    }

    pub async fn link(&self) -> Result<Link> {
        self.link.get_or_try_init(|| Link::open(&self.url, self.load.network)).await.cloned()
    }

    pub async fn kit(&self) -> Result<Redkit> {
        Ok(self.kit.get_or_try_init(|| Redkit::connect(&self.url, "bench")).await?.clone())
    }

    pub async fn handle<H>(&self, make: fn(&Redkit, &Load) -> H) -> Result<Handle<H>> {
        let kit = self.kit().await?;
        Ok(Handle { kept: make(&kit, &self.load), kit, load: self.load, make })
    }

    pub fn item(&self, id: u64) -> Item {
        Item::new(id, self.load.value_bytes)
    }
}

/// A redkit handle, kept or made for each call as the load says.
pub struct Handle<H> {
    kept: H,
    kit: Redkit,
    load: Load,
    make: fn(&Redkit, &Load) -> H,
}

impl<H: Clone> Handle<H> {
    pub fn get(&self) -> Cow<'_, H> {
        if self.load.handle_per_call {
            Cow::Owned((self.make)(&self.kit, &self.load))
        } else {
            Cow::Borrowed(&self.kept)
        }
    }
}

/// Runs `step` for every number below `count`, many at a time, to set a round up quickly.
pub async fn for_each<T, F>(count: u64, step: impl Fn(u64) -> F) -> Result<Vec<T>>
where
    F: Future<Output = Result<T>>,
{
    const AT_ONCE: u64 = 250;
    let mut results = Vec::with_capacity(count as usize);
    for start in (0..count).step_by(AT_ONCE as usize) {
        results.extend(try_join_all((start..count.min(start + AT_ONCE)).map(&step)).await?);
    }
    Ok(results)
}
