//! Cache, locks, idempotency, rate limits, stock and queues on Redis or Valkey. Each is one call, and
//! stays right when a reply is lost, a task is cancelled, a process dies or the primary fails over.
//!
//! ```no_run
//! # async fn price_in_database(product: u64) -> std::io::Result<Option<u32>> { Ok(Some(250)) }
//! # async fn example() -> redkit::Result<()> {
//! let kit = redkit::Redkit::connect("redis://127.0.0.1", "shop").await?;
//!
//! let price = kit.cache::<u32>("price").get_or_load(7, || price_in_database(7)).await?;
//! let guard = kit.locks("order").lock(42).await?; // released when dropped
//! # Ok(()) }
//! ```
//!
//! A [`Redkit`] makes a handle for each name, and a handle's calls take an [`Id`].
//!
//! | To | Use |
//! | --- | --- |
//! | store values that expire, or set one if it is absent | [`Values`], [`Hashes`] |
//! | load from a database once for all processes | [`Cache`], with a [`Bloom`] filter for unknown ids |
//! | tell new ids from repeats | [`Dedup`] |
//! | do work once, and replay its result | [`Idempotency`] |
//! | keep others out | [`Locks`], [`Semaphores`], [`RwLocks`] |
//! | limit a rate | [`Limiter`] |
//! | sell no more than there is | [`Stock`] |
//! | hand work to other processes | [`Queue`], or a plain [`List`] |
//! | run a job at set times on one instance | [`Schedule`] |
//!
//! An outage is always an [`Error`], never an answer, and its [kind](ErrorKind) says whether the call may have
//! had its effect. Every future can be dropped; each method says what that does.

#![warn(missing_docs, missing_debug_implementations)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

// Leaves that all may use.
mod amount;
mod codec;
mod error;
mod failure;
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
#[cfg(doctest)]
mod mistakes;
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
