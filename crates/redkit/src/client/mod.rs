//! The client, and what its handles share. Each pattern adds its own constructor to [`Redkit`].

mod builder;
mod calls;
mod names;
mod scope;

use std::fmt;
use std::sync::{Arc, Weak};

pub use builder::Builder;
use names::Names;
pub(crate) use scope::Scope;

use crate::engine::Engine;
use crate::error::Result;
use crate::key::{Key, Kind};
use crate::lease::Runtime;
use crate::observe::Stats;

/// A client for one Redis or Valkey deployment and one key prefix.
///
/// Make one for each process and clone it freely: clones and handles share its connections, and their
/// concurrent calls travel together. Making a handle costs no round trip and never fails; a bad name or
/// setting is [`Invalid`](crate::ErrorKind::Invalid) at first use.
///
/// ```no_run
/// # async fn example() -> redkit::Result<()> {
/// let kit = redkit::Redkit::connect("redis://127.0.0.1", "shop").await?;
///
/// let guard = kit.locks("order").lock(42).await?;
/// drop(guard);
///
/// kit.close().await; // sees the release out before the process ends
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Redkit(Arc<Client>);

pub(crate) struct Client {
    runtime: Arc<Runtime>,
    names: Names,
    max_value_size: usize,
    /// The private server that this client keeps running.
    #[cfg(feature = "testing")]
    server: std::sync::OnceLock<crate::testing::Server>,
}

impl Redkit {
    /// Connects with the default settings. Every key will start with `prefix:`.
    ///
    /// The URL is `redis://`, `rediss://` (TLS) or `redis+unix://` for a server or any node of a Cluster,
    /// or `redis+sentinel://[user:password@]host:port[,host:port…]/service[/db]`.
    ///
    /// Dropping the future leaves nothing behind.
    pub async fn connect(url: &str, prefix: &str) -> Result<Self> {
        Self::builder(url, prefix).connect().await
    }

    /// Starts a client with other settings than [`connect`](Self::connect) uses.
    pub fn builder(url: &str, prefix: &str) -> Builder {
        Builder::new(url, prefix)
    }

    /// Succeeds if every primary answers in time. Meant for a health check. It changes nothing, so the
    /// future can be dropped.
    pub async fn ping(&self) -> Result<()> {
        self.engine().ping().await
    }

    /// Finishes pending releases, records and invalidations, then closes the connections of this client
    /// and all its clones. It takes at most one timeout, and logs what it had to abandon.
    ///
    /// Later calls are [`Unavailable`](crate::ErrorKind::Unavailable), and what is still held ends with
    /// its lease, so drop guards first. If the future is dropped, closing goes on in the background.
    pub async fn close(&self) {
        self.engine().close().await;
    }

    #[cfg(feature = "testing")]
    pub(crate) fn keep_running(&self, server: crate::testing::Server) {
        self.0.server.get_or_init(|| server);
    }

    /// This client's counts and latencies for each name and outcome, with its hottest keys and biggest
    /// values. It asks Redis nothing.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
    /// # let kit = redkit::testing::kit().await?;
    /// let _guard = kit.locks("order").lock(42).await?;
    /// assert_eq!(kit.stats().count("lock", "order", "acquired"), 1);
    /// # Ok(()) }
    /// ```
    pub fn stats(&self) -> Stats {
        let observer = &self.engine().observer;
        Stats {
            calls: self.0.names.call_stats(),
            hot_keys: observer.hot_keys(),
            big_values: observer.big_values(),
        }
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.runtime.engine
    }

    /// The prefix, as the stem of all keys.
    pub(crate) fn root(&self) -> Key {
        self.0.names.prefix().as_bytes().into()
    }

    /// `host:pid:id`.
    pub(crate) fn signature(&self) -> String {
        self.0.runtime.tokens.signature().to_string()
    }

    pub(crate) fn upgrade(client: &Weak<Client>) -> Option<Self> {
        client.upgrade().map(Self)
    }

    pub(crate) fn scope(&self, kind: Kind, name: &str) -> Scope {
        Scope::new(self.clone(), self.0.names.get(kind, name))
    }
}

impl fmt::Debug for Redkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redkit").field("prefix", &self.0.names.prefix()).finish_non_exhaustive()
    }
}
