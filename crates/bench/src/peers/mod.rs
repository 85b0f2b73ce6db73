//! Other crates, each used in the fastest way that keeps its results right, and with `TCP_NODELAY`
//! wherever it lets its user set that.

pub mod amalgam;
pub mod apalis;
pub mod bullmq;
mod cached;
pub mod distkit;
pub mod idempotency_kit;
pub mod moka;
mod rslock;
pub mod throttle_kit;

use anyhow::Result;
use redis::aio::{ConnectionManager, ConnectionManagerConfig};

use crate::link;

/// Without a response timeout, which would cost a timer for each call.
async fn connection_manager(url: &str) -> Result<ConnectionManager> {
    let config = ConnectionManagerConfig::new().set_response_timeout(None);
    Ok(link::client(url)?.get_connection_manager_with_config(config).await?)
}
