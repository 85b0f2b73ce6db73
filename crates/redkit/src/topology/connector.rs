//! Opening connections: the socket, TLS and the login.

use std::fmt::{self, Display};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use redis::RedisConnectionInfo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;

use super::connection::{Connection, Pushes};
use super::target::Address;
use crate::error::{BoxError, Error, Result};

/// A login, as given by the callback of [`Builder::credentials`](crate::Builder::credentials).
#[derive(Clone)]
pub struct Credentials {
    user: Option<String>,
    password: String,
}

impl Credentials {
    /// A password for the user that the URL names, or else for the default user.
    pub fn password(password: impl Into<String>) -> Self {
        Self { user: None, password: password.into() }
    }

    /// An ACL user and its password.
    pub fn new(user: impl Into<String>, password: impl Into<String>) -> Self {
        Self { user: Some(user.into()), password: password.into() }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").field("user", &self.user).finish_non_exhaustive()
    }
}

pub(crate) type CredentialSource =
    Arc<dyn Fn() -> BoxFuture<'static, Result<Credentials, BoxError>> + Send + Sync>;

pub(super) trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// All that a connection needs besides an address.
pub(crate) struct Connector {
    pub(crate) login: RedisConnectionInfo,
    pub(crate) credentials: Option<CredentialSource>,
    #[cfg(feature = "tls")]
    pub(crate) tls: Option<super::tls::Tls>,
    pub(crate) timeout: Duration,
}

impl Connector {
    /// Connects to a data node, with the password of the moment.
    pub(super) async fn open(&self, address: &Address, pushes: Option<Pushes>) -> Result<Connection> {
        let mut login = self.login.clone();
        if let Some(source) = self.credentials.clone() {
            // In a task of its own, so that a panic in the user's code is only an error here.
            let fetch = AbortOnDropHandle::new(tokio::spawn(async move { source().await }));
            // Ahead of the connection's own limit, so that the error blames the right party.
            let limit = self.timeout / 4 * 3;
            let fetched = tokio::time::timeout(limit, fetch).await.map_err(|_| {
                Error::unavailable(format_args!("the credentials callback gave no answer within {limit:?}"))
            })?;
            let Credentials { user, password } = fetched
                .unwrap_or_else(|panic| Err(panic.into()))
                .map_err(|error| Error::unavailable("the credentials callback failed").with_source(error))?;
            login =
                user.into_iter().fold(login.set_password(password), |login, user| login.set_username(user));
        }
        self.open_as(login, address, pushes).await
    }

    pub(super) async fn open_as(
        &self,
        login: RedisConnectionInfo,
        address: &Address,
        pushes: Option<Pushes>,
    ) -> Result<Connection> {
        let socket = self.dial(address).await.map_err(|error| {
            let cause = format!("cannot connect to {address}: {error}");
            // How rustls reports a certificate that it does not trust, which waiting will not cure.
            if error.kind() == io::ErrorKind::InvalidData {
                Error::refused(cause)
            } else {
                Error::unavailable(cause)
            }
        })?;
        Connection::log_in(address, socket, login, pushes, || self.hung_up(address)).await
    }

    /// Bounds an exchange with `whom` by the client's timeout.
    pub(super) async fn in_time<T>(
        &self,
        whom: &Address,
        exchange: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::time::timeout(self.timeout, exchange).await.unwrap_or_else(|_| Err(self.silence(whom)))
    }

    pub(super) fn silence(&self, whom: impl Display) -> Error {
        Error::unavailable(format_args!("no answer from {whom} within {:?}", self.timeout))
    }

    /// A server closed a new connection unanswered. That is all that one does to a client with the wrong
    /// TLS settings, so they are worth a mention.
    pub(super) fn hung_up(&self, whom: &Address) -> Error {
        let wish = "TLS (rediss://)";
        #[cfg(feature = "tls")]
        let wish =
            if self.tls.is_some() { "another client certificate (`Builder::tls_identity`)" } else { wish };
        Error::unavailable(format_args!(
            "cannot connect to {whom}: it hung up, so it is away or wants {wish}"
        ))
    }

    async fn dial(&self, address: &Address) -> io::Result<Box<dyn Socket>> {
        match address {
            Address::Tcp { host, port } => {
                let stream = TcpStream::connect((host.as_str(), *port)).await?;
                stream.set_nodelay(true)?;
                // Keeps a quiet connection alive through firewalls that forget idle ones without a word.
                let keepalive = socket2::TcpKeepalive::new().with_time(Duration::from_secs(30));
                socket2::SockRef::from(&stream).set_tcp_keepalive(&keepalive)?;
                #[cfg(feature = "tls")]
                if let Some(tls) = &self.tls {
                    return Ok(Box::new(tls.secure(host, stream).await?));
                }
                Ok(Box::new(stream))
            }
            #[cfg(unix)]
            Address::Unix(path) => Ok(Box::new(tokio::net::UnixStream::connect(path).await?)),
            #[cfg(not(unix))]
            Address::Unix(_) => Err(io::ErrorKind::Unsupported.into()),
        }
    }
}
