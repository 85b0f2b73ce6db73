//! One connection, which closes its socket when dropped.

use std::sync::Arc;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::{
    AsyncConnectionConfig, Pipeline, ProtocolVersion, PushInfo, RedisConnectionInfo, RedisError, ServerError,
    Value,
};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::connector::Socket;
use super::target::Address;
use crate::error::{Error, Result};

/// Called for each push, in wire order, before any later reply is handed on. It must not block.
pub(crate) type Pushes = Box<dyn Fn(PushInfo) + Send + Sync>;

pub(crate) struct Connection {
    address: Arc<Address>,
    multiplexed: MultiplexedConnection,
    closed: CancellationToken,
    driver: AbortOnDropHandle<()>,
}

impl Connection {
    /// Speaks RESP3 only where pushes are wanted, since some proxies know nothing else than RESP2.
    pub(super) async fn log_in(
        address: &Address,
        socket: Box<dyn Socket>,
        login: RedisConnectionInfo,
        pushes: Option<Pushes>,
        hung_up: impl FnOnce() -> Error,
    ) -> Result<Self> {
        let mut config = AsyncConnectionConfig::new().set_response_timeout(None);
        let mut login = login.set_skip_set_lib_name().set_protocol(ProtocolVersion::RESP2);
        if let Some(pushes) = pushes {
            login = login.set_protocol(ProtocolVersion::RESP3);
            config = config.set_push_sender(move |push| {
                pushes(push);
                Ok::<(), ()>(())
            });
        }
        let (multiplexed, driver) = MultiplexedConnection::new_with_config(&login, socket, config)
            .await
            .map_err(|error| if error.is_io_error() { hung_up() } else { login_failure(address, &error) })?;
        let closed = CancellationToken::new();
        let closes = closed.clone().drop_guard();
        let driver = AbortOnDropHandle::new(tokio::spawn(async move {
            driver.await;
            drop(closes);
        }));
        Ok(Self { address: Arc::new(address.clone()), multiplexed, closed, driver })
    }

    /// Gives one reply for each command, the server's errors among them. An `Err` means that the
    /// connection broke, before or after the commands ran. Sets no time limit.
    pub(crate) fn send(&self, commands: Pipeline) -> impl Future<Output = Result<Vec<Value>>> + Send + use<> {
        let (mut multiplexed, address) = (self.multiplexed.clone(), self.address.clone());
        async move {
            multiplexed.req_packed_commands(&commands, 0, commands.len()).await.map_err(|error| {
                // A parse error's text can hold the bytes that were read.
                let cause = if error.is_io_error() { error.to_string() } else { error.category().to_owned() };
                Error::unavailable(format_args!("the connection to {address} broke: {cause}"))
            })
        }
    }

    /// False once the other side has hung up, so that a write is not sent into certain doubt.
    pub(crate) fn is_open(&self) -> bool {
        !self.driver.is_finished()
    }

    pub(crate) async fn closed(&self) {
        self.closed.cancelled().await;
    }
}

/// A server's error as text, less the arguments that some errors repeat.
pub(crate) fn server_words(error: &ServerError) -> String {
    without_arguments(&format!("{} {}", error.code(), error.details().unwrap_or_default()))
}

fn without_arguments(words: &str) -> String {
    words.split(", with args beginning").next().unwrap_or_default().trim_end().to_owned()
}

fn login_failure(address: &Address, error: &RedisError) -> Error {
    let words = without_arguments(&error.to_string());
    let passing = ["max number of clients", "LOADING", "loading", "BUSY"];
    if passing.iter().any(|sign| words.contains(sign)) {
        Error::unavailable(format_args!("cannot connect to {address}: {words}"))
    } else {
        Error::refused(format_args!("{address} refused the login: {words}"))
    }
}
