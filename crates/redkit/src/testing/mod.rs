//! A private, throw-away server for tests and demos (feature `testing`).
//!
//! It is a real `valkey-server` or `redis-server`: the one that `REDKIT_SERVER` names, or else the first
//! found on `PATH`. It listens on a free loopback port, works in a temporary folder and saves nothing.

mod process;

use std::io;

use process::{Port, Process};

use crate::{Error, Redkit, Result};

/// A client with the prefix `test`, on a new [`Server`] that runs until the client, its clones and its
/// handles are all dropped. Dropping the future stops the server.
///
/// ```
/// # #[tokio::main] async fn main() -> redkit::Result<()> {
/// let locks = redkit::testing::kit().await?.locks("order");
/// assert!(locks.try_lock(42).await?.is_some());
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// If no server is installed, the error gives the command that installs one.
pub async fn kit() -> Result<Redkit> {
    let started = tokio::task::spawn_blocking(Server::start).await.map_err(Error::unavailable)?;
    let server = started.map_err(Error::unavailable)?;
    let kit = Redkit::connect(server.url(), "test").await?;
    kit.keep_running(server);
    Ok(kit)
}

/// A private server that stops when it is dropped, or when this process ends in any way.
///
/// ```
/// let server = redkit::testing::Server::start()?;
/// assert!(server.url().starts_with("redis://127.0.0.1:"));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the server stops when this is dropped"]
pub struct Server {
    url: String,
    _process: Process,
}

impl Server {
    /// Starts a server and blocks until it answers, which takes a few milliseconds.
    ///
    /// # Errors
    ///
    /// If no server is installed, the error gives the command that installs one.
    pub fn start() -> io::Result<Server> {
        Server::start_with(&[])
    }

    /// Starts a server with more command-line arguments.
    ///
    /// ```
    /// let small = redkit::testing::Server::start_with(&["--maxmemory", "10mb"])?;
    /// # Ok::<(), std::io::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`start`](Server::start). If the server rejects an argument, the error quotes its complaint.
    pub fn start_with(args: &[&str]) -> io::Result<Server> {
        let mut process = Process::new(Port::reserve(0)?, "save \"\"\n")?;
        process.start(&args.iter().map(|&arg| arg.to_owned()).collect::<Vec<_>>())?;
        Ok(Server { url: format!("redis://127.0.0.1:{}", process.port.number), _process: process })
    }

    /// The URL to connect to.
    pub fn url(&self) -> &str {
        &self.url
    }
}
