//! Seeing what a client does: counts and latencies by name and outcome, and the keys that stand out.

mod keys;
mod latency;
mod meter;
mod outcome;
mod stats;

pub(crate) use keys::Observer;
pub use latency::Latency;
pub(crate) use meter::Meter;
pub(crate) use outcome::Outcome;
pub use stats::{BigValue, CallStats, HotKey, Stats};
