//! Every integration test, in one binary so that they link once and share servers. See the `rig` crate's docs.

mod bloom;
mod cache;
mod connection;
mod dedup;
mod engine;
mod format;
mod hashes;
#[cfg(feature = "tower")]
mod http;
mod idempotency;
mod limit;
mod list;
mod lock;
mod observe;
mod promises;
mod queue;
mod rig_tools;
mod schedule;
mod stock;
mod topology;
mod values;
