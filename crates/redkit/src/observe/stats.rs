//! What `Redkit::stats` gives.

use serde::{Deserialize, Serialize};

use super::Latency;

/// What one client has done since it was made. See [`Redkit::stats`](crate::Redkit::stats).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stats {
    /// One row for each pattern, name and outcome that has occurred, in that order.
    pub calls: Vec<CallStats>,
    /// The 16 keys that were lately sent to Redis most often, hottest first.
    pub hot_keys: Vec<HotKey>,
    /// The 16 biggest values of 64 KiB or more that were written, biggest first.
    pub big_values: Vec<BigValue>,
}

impl Stats {
    /// How many calls of this pattern and name had this outcome.
    pub fn count(&self, pattern: &str, name: &str, outcome: &str) -> u64 {
        let is_it = |row: &&CallStats| row.pattern == pattern && row.name == name && row.outcome == outcome;
        self.calls.iter().find(is_it).map_or(0, |row| row.count)
    }
}

/// The calls of one pattern and name that ended in one way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallStats {
    /// Such as `lock`, `cache` or `value`.
    pub pattern: String,
    /// The name that the handle was made with.
    pub name: String,
    /// An answer, such as `hit`, `repeated` or `denied`, or a kind of error, such as `unavailable`.
    pub outcome: String,
    /// Whether the outcome is a kind of error.
    pub is_error: bool,
    /// How many calls, or items of batch calls.
    pub count: u64,
    /// How long they took, waits and loaders included. After about a thousand calls it is a sample of one
    /// in 16. Near-cache hits and batch items are not timed.
    pub latency: Latency,
}

/// A key that gets many calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HotKey {
    /// The whole key.
    pub key: String,
    /// An estimate of its recent calls, which halves every ten seconds.
    pub calls: u64,
}

/// A big value that was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BigValue {
    /// The whole key.
    pub key: String,
    /// Its size when encoded.
    pub bytes: u64,
}
