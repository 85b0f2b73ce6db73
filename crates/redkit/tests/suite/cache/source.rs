//! A database to cache, and short ways to read through it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use redkit::{BoxError, Cache, Lookup, Result};
use rig::{eventually, secs};
use tokio::sync::watch;
use tokio::task::JoinHandle;

/// Every id has the same value, which starts at 1.
#[derive(Clone)]
pub struct Source {
    value: Arc<AtomicU32>,
    /// The ids of each load so far.
    loads: Arc<Mutex<Vec<Vec<u32>>>>,
    paused: watch::Sender<bool>,
}

impl Source {
    pub fn new() -> Self {
        Self { value: Arc::new(1.into()), loads: Arc::default(), paused: watch::Sender::new(false) }
    }

    /// A source whose loads stop after they have read, until it is resumed.
    pub fn paused() -> Self {
        let source = Self::new();
        source.paused.send_replace(true);
        source
    }

    /// The same data, with loads that never stop.
    pub fn unpaused(&self) -> Self {
        Self { paused: watch::Sender::new(false), ..self.clone() }
    }

    pub fn resume(&self) {
        self.paused.send_replace(false);
    }

    pub fn write(&self, value: u32) {
        self.value.store(value, SeqCst);
    }

    pub fn loads(&self) -> Vec<Vec<u32>> {
        self.loads.lock().unwrap().clone()
    }

    pub async fn reaches(&self, loads: usize) {
        eventually(secs(10), "a load starts", async || self.loads().len() >= loads).await;
    }

    pub async fn load_many(&self, ids: Vec<u32>) -> Result<HashMap<u32, u32>, BoxError> {
        let value = self.value.load(SeqCst);
        self.loads.lock().unwrap().push(ids.clone());
        self.paused.subscribe().wait_for(|paused| !paused).await?;
        Ok(ids.into_iter().map(|id| (id, value)).collect())
    }

    pub async fn load(&self, id: u32) -> Result<Option<u32>, BoxError> {
        Ok(self.load_many(vec![id]).await?.remove(&id))
    }

    pub async fn read(&self, cache: &Cache<u32>, id: u32) -> u32 {
        *cache.get_or_load(id, || self.load(id)).await.unwrap().unwrap()
    }

    pub async fn read_many(&self, cache: &Cache<u32>, ids: &[u32]) -> Vec<u32> {
        let page = cache.get_or_load_many(ids, |ids| self.load_many(ids)).await.unwrap();
        page.into_iter().map(|value| *value.unwrap()).collect()
    }

    pub fn spawn_read(&self, cache: &Cache<u32>, id: u32) -> JoinHandle<u32> {
        let (source, cache) = (self.clone(), cache.clone());
        tokio::spawn(async move { source.read(&cache, id).await })
    }

    pub fn spawn_read_many(&self, cache: &Cache<u32>, ids: Vec<u32>) -> JoinHandle<Vec<u32>> {
        let (source, cache) = (self.clone(), cache.clone());
        tokio::spawn(async move { source.read_many(&cache, &ids).await })
    }
}

pub fn hit<T>(value: T) -> Lookup<T> {
    Lookup::Hit(Arc::new(value))
}

pub async fn failing<T>() -> Result<T, BoxError> {
    Err("the database is down".into())
}

/// The lease key of `id` in the cache `c`.
pub fn lease_key(world: &rig::World, id: impl std::fmt::Display) -> String {
    world.key(format!("aux:load:{{{}}}", world.key(format!("cache:c:{id}"))))
}

/// Waits until a client is in line for some key.
pub async fn someone_waits(world: &rig::World) {
    let in_line = async || world.keys().await.iter().any(|key| key.contains(":aux:line"));
    eventually(secs(10), "a client waits", in_line).await;
}

/// Reads `id` until its value comes from the process, which shows in two hits sharing an allocation.
pub async fn warm(cache: &Cache<u32>, id: u32) -> Arc<u32> {
    let mut copy = None;
    eventually(secs(10), "a near copy is kept", async || {
        copy = near_copy(cache, id).await;
        copy.is_some()
    })
    .await;
    copy.unwrap()
}

pub async fn near_copy(cache: &Cache<u32>, id: u32) -> Option<Arc<u32>> {
    match (cache.get(id).await, cache.get(id).await) {
        (Ok(Lookup::Hit(a)), Ok(Lookup::Hit(b))) if Arc::ptr_eq(&a, &b) => Some(a),
        _ => None,
    }
}
