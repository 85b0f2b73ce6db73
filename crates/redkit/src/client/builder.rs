//! A client's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};

use super::{Client, Names, Redkit};
use crate::engine::{Engine, Settings};
use crate::error::{BoxError, Error, Result};
use crate::key::check_name;
use crate::lease::Runtime;
use crate::span::Span;
use crate::token::Tokens;
use crate::topology::{Connector, CredentialSource, Credentials, Target, Topology};

const MIB: usize = 1024 * 1024;

/// Sets up a [`Redkit`].
///
/// ```no_run
/// # async fn example() -> redkit::Result<()> {
/// use std::time::Duration;
///
/// let kit = redkit::Redkit::builder("redis+sentinel://10.0.0.1,10.0.0.2,10.0.0.3/main", "shop")
///     .timeout(Duration::from_millis(500))
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[must_use]
pub struct Builder {
    url: String,
    prefix: String,
    settings: Settings,
    max_value_size: usize,
    reports: bool,
    credentials: Option<CredentialSource>,
    #[cfg(feature = "tls")]
    tls: crate::topology::TlsFiles,
}

impl Builder {
    pub(super) fn new(url: &str, prefix: &str) -> Self {
        Self {
            url: url.to_owned(),
            prefix: prefix.to_owned(),
            settings: Settings {
                timeout: Duration::from_secs(2),
                replicas: None,
                accept_eviction: false,
                slow_call: Duration::from_millis(100),
            },
            max_value_size: 8 * MIB,
            reports: false,
            credentials: None,
            #[cfg(feature = "tls")]
            tls: Default::default(),
        }
    }

    /// The limit for one exchange with Redis, reconnects and resends included. It does not bound your
    /// closures, or a wait for a holder or an item. Default: 2 s.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.timeout = limit;
        self
    }

    /// How many replicas must have a lock, record, mark, order, job or invalidation before it counts; 0
    /// turns confirmation off. Default: one, on each primary that has been seen with a replica.
    pub fn replicas(mut self, confirmations: u32) -> Self {
        self.settings.replicas = Some(confirmations);
        self
    }

    /// Allows locks, claims, marks, orders and jobs on a server that may evict them when its memory is
    /// full. Without this they are [`Refused`](crate::ErrorKind::Refused) there.
    pub fn accept_eviction(mut self) -> Self {
        self.settings.accept_eviction = true;
        self
    }

    /// The size above which an encoded value is [`Invalid`](crate::ErrorKind::Invalid). Default: 8 MiB.
    /// At most 512 MiB, which is all that a server takes.
    pub fn max_value_size(mut self, bytes: usize) -> Self {
        self.max_value_size = bytes;
        self
    }

    /// The time from which an exchange with Redis is logged as slow. Default: 100 ms.
    pub fn slow_call(mut self, threshold: Duration) -> Self {
        self.settings.slow_call = threshold;
        self
    }

    /// Stores this client's [statistics](Redkit::stats) in Redis once a second, for `redkit dashboard`
    /// and [`Redkit::fleet`]. They include its hottest keys, ids and all.
    pub fn report(mut self) -> Self {
        self.reports = true;
        self
    }

    /// Asks `fetch` for the login of each new connection to a data node, for passwords that rotate.
    ///
    /// ```no_run
    /// # async fn example() -> redkit::Result<()> {
    /// use redkit::{Credentials, Redkit};
    ///
    /// let kit = Redkit::builder("rediss://cache.example.com", "shop")
    ///     .credentials(|| async { std::fs::read_to_string("/run/secrets/redis").map(Credentials::password) })
    ///     .connect()
    ///     .await?;
    /// # Ok(()) }
    /// ```
    pub fn credentials<F, Fut, E>(mut self, fetch: F) -> Self
    where
        F: Fn() -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Credentials, E>> + Send + 'static,
        E: Into<BoxError> + 'static,
    {
        self.credentials = Some(Arc::new(move || fetch().map_err(Into::into).boxed()));
        self
    }

    /// Trusts these CA certificates (PEM) in place of the system's.
    #[cfg(feature = "tls")]
    pub fn tls_ca(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.tls.ca = Some(pem.into());
        self
    }

    /// Shows the server this certificate chain, with its private key (both PEM).
    #[cfg(feature = "tls")]
    pub fn tls_identity(mut self, chain: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        self.tls.identity = Some((chain.into(), key.into()));
        self
    }

    /// Makes the client and waits, for up to one timeout, until Redis has answered.
    ///
    /// Dropping the future leaves nothing behind.
    pub async fn connect(self) -> Result<Redkit> {
        let kit = self.connect_lazily()?;
        kit.0.runtime.engine.ready().await?;
        Ok(kit)
    }

    /// Makes the client without waiting for Redis, so that a service starts during an outage. It fails
    /// only on a bad setting, or outside a tokio runtime. [`Redkit::ping`] tells when Redis is there.
    pub fn connect_lazily(mut self) -> Result<Redkit> {
        check_name("prefix", &self.prefix)?;
        self.settings.timeout = Span::positive("timeout", self.settings.timeout)?.duration();
        if !(1..=512 * MIB).contains(&self.max_value_size) {
            return Err(Error::invalid("the maximum value size must be from 1 byte to 512 MiB"));
        }
        let target = Target::parse(&self.url)?;
        #[cfg(not(feature = "tls"))]
        if target.tls {
            return Err(Error::invalid(
                "the URL asks for TLS, but redkit was built without its `tls` feature",
            ));
        }
        tokio::runtime::Handle::try_current().map_err(Error::invalid)?;
        let connector = Connector {
            login: target.login,
            credentials: self.credentials,
            #[cfg(feature = "tls")]
            tls: self.tls.load(target.tls)?,
            timeout: self.settings.timeout,
        };
        let topology = Topology::start(target.seeds, connector, &self.prefix);
        let tokens = Arc::new(Tokens::new()?);
        let engine = Engine::start(topology, self.settings, tokens.clone());
        let client = Arc::new(Client {
            runtime: Runtime::start(engine, tokens, &self.prefix),
            names: Names::new(self.prefix),
            max_value_size: self.max_value_size,
            #[cfg(feature = "testing")]
            server: Default::default(),
        });
        if self.reports {
            tokio::spawn(crate::fleet::keep_reporting(Arc::downgrade(&client)));
        }
        Ok(Redkit(client))
    }
}

// The URL is left out because it may hold a password.
impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("prefix", &self.prefix)
            .field("timeout", &self.settings.timeout)
            .finish_non_exhaustive()
    }
}
