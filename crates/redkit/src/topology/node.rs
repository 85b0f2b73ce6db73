//! One server, and the connection on which it is asked about itself.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use redis::{Pipeline, Value};

use super::POLL;
use super::connection::{Connection, Pushes, server_words};
use super::connector::Connector;
use super::health::{Health, Info};
use super::target::Address;
use crate::error::{Error, Result};

/// Memory settings seldom change, so they are read at one look in this many.
const LOOKS_PER_MEMORY_CHECK: u32 = 5;

pub(crate) struct Node {
    address: Address,
    connector: Arc<Connector>,
    control: Mutex<Option<Arc<Connection>>>,
    health: Mutex<Health>,
}

impl Node {
    pub(super) fn new(address: Address, connector: Arc<Connector>) -> Arc<Self> {
        Arc::new(Self { address, connector, control: Mutex::default(), health: Mutex::default() })
    }

    pub(crate) fn address(&self) -> &Address {
        &self.address
    }

    pub(crate) fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock()
    }

    /// Opens a connection within the timeout, and examines the server through it, since it may have
    /// restarted with other settings.
    pub(crate) async fn connect(&self, pushes: Option<Pushes>) -> Result<Connection> {
        let connect = async {
            let connection = self.connector.open(&self.address, pushes).await?;
            self.examine(&connection, true).await?;
            Ok(connection)
        };
        self.connector.in_time(&self.address, connect).await
    }

    /// Sends commands about the server itself, within the timeout. The server's errors are replies.
    pub(crate) async fn ask(&self, commands: Pipeline) -> Result<Vec<Value>> {
        self.on_control(async move |control| control.send(commands).await).await
    }

    /// Sends `PING`, and gives the words of the server's error if it answers with one.
    pub(super) async fn ping(&self, deadline: Instant) -> Result<Option<String>> {
        let mut commands = redis::pipe();
        commands.cmd("PING");
        let replies = tokio::time::timeout_at(deadline.into(), self.ask(commands)).await;
        match replies.map_err(|_| self.connector.silence(&self.address))??.as_slice() {
            [Value::ServerError(error)] => Ok(Some(server_words(error))),
            _ => Ok(None),
        }
    }

    /// Whether all the replicas that might be promoted still follow this node. `WAIT` needs something to
    /// wait for, and a message on `channel` is replicated, stores nothing, and passes on a full server.
    pub(super) async fn is_still_followed(&self, channel: &str) -> bool {
        let (candidates, mut commands) = (self.health().candidates.max(1), redis::pipe());
        commands.cmd("PUBLISH").arg(channel).arg("");
        commands.cmd("WAIT").arg(candidates).arg(self.short_wait_ms());
        matches!(
            self.ask(commands).await.as_deref(),
            Ok([Value::Int(_), Value::Int(replicas)]) if *replicas >= candidates as i64
        )
    }

    /// Whether one of `others` has this node's history, and so either follows it or has succeeded it. A
    /// predecessor does not. One that is slow to answer is passed over.
    pub(super) async fn has_heir_among(&self, others: &[Address]) -> bool {
        if others.is_empty() {
            return false;
        }
        let others = others.iter().map(|other| Self::new(other.clone(), self.connector.clone()));
        let others = join_all(others.map(|other| async move { other.histories().await }));
        let (own, others) = tokio::join!(self.histories(), others);
        own.first().is_some_and(|own| others.concat().contains(own))
    }

    /// The ids of the replication stream that it is on and of the one before, if it tells them soon.
    async fn histories(&self) -> Vec<String> {
        let mut commands = redis::pipe();
        commands.cmd("INFO").arg("replication");
        let replies = tokio::time::timeout(self.connector.timeout / 4, self.ask(commands)).await;
        let reply = replies.ok().and_then(|replies| replies.ok()?.pop()).unwrap_or_default();
        let info: String = redis::from_redis_value(reply).unwrap_or_default();
        ["master_replid", "master_replid2"]
            .iter()
            .filter_map(|name| Info(&info).field(name).map(str::to_owned))
            .collect()
    }

    /// Most sentinels or the Cluster have just named this node primary, or there is nobody to say otherwise.
    pub(super) fn vouch(&self) {
        self.health().vouch(&self.address);
    }

    pub(super) fn depose(&self) {
        self.health().deposed = true;
    }

    pub(super) async fn watch(self: Arc<Self>) {
        for look in (0..LOOKS_PER_MEMORY_CHECK).cycle() {
            tokio::time::sleep(POLL).await;
            let memory = look == 0 || self.health().eviction.is_some();
            let node = self.clone();
            let examined = self.on_control(async move |control| node.examine(&control, memory).await).await;
            if let Err(error) = examined {
                tracing::debug!(%error, "could not examine a primary");
            }
        }
    }

    async fn on_control<T>(&self, exchange: impl AsyncFnOnce(Arc<Connection>) -> Result<T>) -> Result<T> {
        let exchange = async {
            let open = self.control.lock().clone().filter(|control| control.is_open());
            let control = match open {
                Some(control) => control,
                None => {
                    let control = Arc::new(self.connect(None).await?);
                    self.control.lock().insert(control).clone()
                }
            };
            exchange(control).await
        };
        let result = self.connector.in_time(&self.address, exchange).await;
        // A name can move to another server, so a connection that ends at a replica is not kept either.
        if result.is_err() || self.health().is_replica {
            *self.control.lock() = None;
        }
        result
    }

    async fn examine(&self, connection: &Connection, memory: bool) -> Result<()> {
        let mut commands = redis::pipe();
        commands.cmd("INFO").arg("replication");
        if memory {
            commands.cmd("INFO").arg("memory");
        }
        for reply in connection.send(commands).await.map_err(|_| self.connector.hung_up(&self.address))? {
            let Value::ServerError(error) = &reply else {
                self.health().read_info(&redis::from_redis_value::<String>(reply).unwrap_or_default());
                continue;
            };
            let words = format!("{} says: {}", self.address, server_words(error));
            return match error.code() {
                "NOAUTH" | "WRONGPASS" | "DENIED" => Err(Error::refused(words)),
                "BUSY" | "LOADING" => Err(Error::unavailable(words)),
                _ => self.examine_without_info(connection).await,
            };
        }
        Ok(())
    }

    /// Where `INFO` is denied, a short `WAIT` shows whether there is a replica.
    async fn examine_without_info(&self, connection: &Connection) -> Result<()> {
        let mut commands = redis::pipe();
        commands.cmd("WAIT").arg(1).arg(self.short_wait_ms());
        if let [Value::Int(replicas)] = connection.send(commands).await?[..] {
            self.health().saw_replicas(replicas > 0);
        }
        Ok(())
    }

    fn short_wait_ms(&self) -> u64 {
        (self.connector.timeout.as_millis() / 4).clamp(1, 100) as u64
    }
}
