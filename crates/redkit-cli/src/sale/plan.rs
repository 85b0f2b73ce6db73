//! What a sale consists of.

use std::path::PathBuf;
use std::time::Duration;

use redkit::{Rate, Redkit};
use serde::{Deserialize, Serialize};

pub const PRODUCTS: u64 = 200;
pub const ACCOUNTS: u64 = 2;
pub const DELIVERIES: u64 = 3;
pub const PERMITS: u32 = 3;
/// Each limiter's rate, a second.
pub const LIMIT: u64 = 50;
pub const LIMITERS: [(&str, Rate); 3] = [
    ("api-bucket", Rate::per_second(LIMIT)),
    ("api-fixed", Rate::per_second(LIMIT).fixed_window()),
    ("api-sliding", Rate::per_second(LIMIT).sliding_window()),
];
/// Buyers are handed to workers in groups of this many.
pub const QUEUE_OF_BUYERS: u64 = 100;
/// One e-mail in this many has an address that always fails.
pub const UNDELIVERABLE: u64 = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub url: String,
    pub prefix: String,
    pub accept_eviction: bool,
    /// Whether workers report to the dashboard.
    pub reports: bool,
    /// Part of every id, so that sales on one server do not meet.
    pub run: u32,
    /// Where the books and the history are.
    pub folder: PathBuf,
    pub lease: Duration,
    /// How long records are kept, which is longer than the sale.
    pub ttl: Duration,
    /// The mean rest of each task between its steps. Zero is flat out.
    pub rest: Duration,
    /// Items go on sale one after another, each to its own buyers.
    pub items: u64,
    pub units: u64,
    pub buyers_per_item: u64,
    /// Whether every fifth buyer gives the unit back.
    pub refunds: bool,
}

impl Plan {
    /// 100,000 buyers for 1,000 units, and all else flat out.
    pub fn new(url: &str, prefix: &str) -> Self {
        Self {
            url: url.to_owned(),
            prefix: prefix.to_owned(),
            accept_eviction: false,
            reports: false,
            run: fastrand::u32(..),
            folder: PathBuf::new(),
            lease: Duration::from_secs(1),
            ttl: Duration::from_secs(600),
            rest: Duration::ZERO,
            items: 1,
            units: 1_000,
            buyers_per_item: 100_000,
            refunds: false,
        }
    }

    /// A gentler sale that can go on for ever.
    pub fn endless(self, rest: Duration) -> Self {
        Self { rest, items: u64::from(u32::MAX), units: 200, buyers_per_item: 500, refunds: true, ..self }
    }

    pub(crate) fn is_endless(&self) -> bool {
        self.items > 1
    }

    pub(super) fn groups_of_buyers(&self) -> u64 {
        self.items * self.buyers_per_item / QUEUE_OF_BUYERS
    }

    /// Does not wait for Redis, since a worker may start during an outage.
    pub(crate) fn client(&self) -> redkit::Result<Redkit> {
        let builder = crate::args::builder(&self.url, &self.prefix, self.accept_eviction);
        if self.reports { builder.report() } else { builder }.connect_lazily()
    }
}
