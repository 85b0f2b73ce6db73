//! Everything that can differ between two rows of one workload.

use std::time::Duration;

#[derive(Clone, Copy)]
pub struct Load {
    pub callers: usize,
    /// Separate clients that the callers of locks and limiters are dealt to.
    pub clients: usize,
    /// More than one means tokio's multi-thread runtime.
    pub threads: usize,
    pub pace: Pace,
    pub ids: Ids,
    /// Ids in one call. Rates count ids.
    pub batch: u64,
    pub value_bytes: usize,
    /// The lifetime of what is written under fresh ids.
    pub ttl: Duration,
    pub handle_per_call: bool,
    pub algorithm: Algorithm,
    /// A window's calls an hour, or a bucket's size.
    pub limit: u64,
    pub network: Network,
    pub length: Length,
    /// One call in this many is timed, since a fast call costs little more than reading the clock.
    pub time_every: u64,
}

impl Default for Load {
    fn default() -> Self {
        Self {
            callers: 512,
            clients: 1,
            threads: 1,
            pace: Pace::Flat,
            ids: Ids::Among(10_000),
            batch: 1,
            value_bytes: 200,
            ttl: Duration::from_secs(600),
            handle_per_call: false,
            algorithm: Algorithm::TokenBucket,
            limit: 50_000_000,
            network: Network::Loopback,
            length: Length::Rounds { stretch: 1 },
            time_every: 16,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    /// A caller's next call follows its last at once.
    Flat,
    /// A caller rests between calls, so that each finds the system idle.
    Resting,
    /// Calls arrive at half of redkit's top rate, whether or not earlier ones have ended.
    HalfOfTop,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ids {
    /// No id comes twice.
    Fresh,
    /// Each of this many is equally likely.
    Among(u64),
    /// The nth of this many is about 1/n as likely as the first.
    Skewed(u64),
}

impl Ids {
    pub fn pick(self, serial: u64, random: &mut fastrand::Rng) -> u64 {
        match self {
            Self::Fresh => serial,
            Self::Among(count) => random.u64(..count),
            Self::Skewed(count) => ((count as f64 + 1.0).powf(random.f64()) as u64 - 1).min(count - 1),
        }
    }

    /// How many ids can come more than once. They start at zero.
    pub fn recurring(self) -> u64 {
        match self {
            Self::Fresh => 0,
            Self::Among(count) | Self::Skewed(count) => count,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Algorithm {
    TokenBucket,
    FixedWindow,
    SlidingWindow,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Network {
    Loopback,
    /// One server, a millisecond's round trip further away.
    Delayed,
    /// A primary and a replica that confirms its writes.
    Replicated,
    Cluster,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    /// The usual rounds, each this many times as long as usual.
    Rounds { stretch: u32 },
    /// One round, of a length that the workload sets.
    Once,
    /// One long round, watched for growth.
    Soak,
}
