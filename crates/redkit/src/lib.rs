//! Cache, locks, idempotency, rate limits, stock and queues on Redis or Valkey. Each is one call, and
//! stays right when a reply is lost, a task is cancelled, a process dies or the primary fails over.
//!
//! Start at [`Redkit`].

#![warn(missing_docs, missing_debug_implementations)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

// Leaves that all may use.
mod amount;
mod codec;
mod error;
mod format;
mod key;
mod observe;
mod span;
mod token;

// The layers, each built on those before it.
mod topology;

mod engine;

mod lease;

mod client;

// The patterns.
mod bloom;
mod cache;
mod dedup;
mod doctor;
mod fleet;
mod hashes;
mod idempotency;
mod limit;
mod list;
mod lock;
mod queue;
mod schedule;
mod stock;
mod values;

#[cfg(feature = "tower")]
pub mod http;
#[cfg(doctest)]
mod manual;
#[cfg(feature = "testing")]
pub mod testing;

pub use bloom::{Bloom, Rebuild};
pub use cache::{Cache, Lookup};
pub use client::{Builder, Redkit};
pub use dedup::{Dedup, Split};
pub use doctor::{Diagnosis, Finding, Severity};
pub use error::{BoxError, Error, ErrorKind, Result};
pub use fleet::Report;
pub use hashes::Hashes;
pub use idempotency::{Begin, Claim, Idempotency, WorkState, WorkStatus};
pub use key::{Id, KeyWriter};
pub use limit::{Decision, Limiter, Outage, Rate};
pub use list::List;
pub use lock::{Guard, Hold, Holder, Locks, RwLocks, Semaphores};
pub use observe::{BigValue, CallStats, HotKey, Latency, Stats};
pub use queue::{DeadLetter, Delivery, Depth, Job, JobId, NoRetry, Queue};
pub use schedule::{Schedule, Tick};
pub use stock::{Holding, Order, OrderId, Orders, Stock, Take};
pub use topology::Credentials;
pub use values::{Lifetime, Values};
