//! Read from a cache inside the process, and see how soon it learns of another process's write.

use std::any::type_name;
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use redkit::Cache;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe::Receiver;
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::Mutex;

use super::SPARE_ID;
use super::store::{Reading, Store, TTL};
use crate::driver::{Turn, Workload};
use crate::item::Item;
use crate::load::Load;
use crate::meter::Meter;
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial};
#[cfg(feature = "peers")]
use crate::{peers, race::Role};

/// Room for every id, and to spare.
pub const ENTRIES: u64 = 20_000;
const WATCHED: u64 = 0;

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
        Contender::redkit::<Watching<Near>>(),
        #[cfg(feature = "peers")]
        Contender::new::<Watching<peers::amalgam::Hybrid>>("amalgam-cache", Role::Crate),
    ]
}

/// The second process of [`Watching`]. It writes each number on its input with the store that is named.
#[tokio::main(flavor = "current_thread")]
pub async fn write_for_parent(store: &str, url: &str) -> Result<()> {
    async fn obey<S: Store>(trial: Trial) -> Result<()> {
        let store = S::connect(&trial).await?;
        let mut orders = Receiver::from_owned_fd(std::io::stdin().as_fd().try_clone_to_owned()?)?;
        while let Ok(serial) = orders.read_u64().await {
            store.write(WATCHED, &trial.item(serial)).await?;
        }
        Ok(())
    }
    let meter = Meter::connect(std::iter::empty())?;
    let trial = Trial::new(url.to_owned(), Load::default(), Duration::ZERO, meter.into());
    #[cfg(feature = "peers")]
    if store == type_name::<peers::amalgam::Hybrid>() {
        return obey::<peers::amalgam::Hybrid>(trial).await;
    }
    ensure!(store == type_name::<Near>(), "there is no store called {store}");
    obey::<Near>(trial).await
}

/// A call lasts from telling another process to write until this one reads the new value.
struct Watching<S> {
    reader: S,
    orders: Mutex<ChildStdin>,
    _writer: Child,
}

impl<S: Store> Watching<S> {
    async fn see(&self, serial: u64) -> Result<()> {
        let deadline = Instant::now() + Duration::from_secs(5);
        self.orders.lock().await.write_u64(serial).await?;
        // The first value has no older one to replace.
        while self.reader.read(WATCHED).await.ok() != Some(serial) {
            ensure!(Instant::now() < deadline, "the new value never reached the other process");
            // The writer shares this core.
            std::thread::yield_now();
            tokio::task::yield_now().await;
        }
        Ok(())
    }
}

impl<S: Store> Connect for Watching<S> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let mut writer = Command::new(std::env::current_exe()?);
        writer.args(["--writer", type_name::<S>(), &trial.url]).stdin(Stdio::piped()).kill_on_drop(true);
        let mut writer = writer.spawn()?;
        let orders = Mutex::new(writer.stdin.take().context("the writer has no input")?);
        let watching = Self { reader: S::connect(trial).await?, orders, _writer: writer };
        watching.see(SPARE_ID).await?;
        Ok(watching)
    }
}

impl<S: Store> Workload for Watching<S> {
    async fn call(&self, turn: Turn) -> Result<()> {
        self.see(turn.serial).await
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
