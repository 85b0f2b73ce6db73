//! How big a filter is, and where an id falls in it. All of this is stored format.

use xxhash_rust::xxh3::xxh3_128;

use crate::client::Scope;
use crate::error::{Error, Result};
use crate::key::{Id, Key};

/// The same whatever the settings, so that every handle sends an id to the same key.
const SEGMENTS: u8 = 16;
/// Keeps a small filter to its rate, although its segments get uneven shares of the ids.
const FEWEST_BITS: u64 = 8 * 1024;
/// 32 MiB, which a server allocates in some tens of milliseconds.
const MOST_BITS: u64 = 1 << 28;
const LOWEST_RATE: f64 = 1e-9;

pub(super) const PRINT_BYTES: usize = 15;

/// The size of each segment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub(super) bits: u64,
    pub(super) hashes: u32,
}

impl Shape {
    pub(super) fn new(capacity: u64, rate: f64) -> Result<Self> {
        if capacity == 0 {
            return Err(Error::invalid("the capacity is zero"));
        }
        if !(LOWEST_RATE..1.0).contains(&rate) {
            return Err(Error::invalid(format_args!(
                "the false positive rate {rate} must be at least {LOWEST_RATE:e} and below 1"
            )));
        }
        let hashes = (-rate.log2()).round().max(1.0);
        // Solves rate = (1 - e^(-hashes / bits_per_id))^hashes.
        let bits_per_id = -hashes / (-rate.powf(hashes.recip())).ln_1p();
        let bits = (capacity as f64 * bits_per_id / f64::from(SEGMENTS)).ceil() as u64;
        if bits > MOST_BITS {
            return Err(Error::invalid(format_args!(
                "a capacity of {capacity} at a false positive rate of {rate} needs more than 512 MiB"
            )));
        }
        Ok(Self { bits: bits.max(FEWEST_BITS).next_multiple_of(8), hashes: hashes as u32 })
    }
}

/// One of a filter's keys, which is a whole Bloom filter for its share of the ids.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Segment(u8);

impl Segment {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        (0..SEGMENTS).map(Self)
    }

    pub(super) fn key(self, stem: &Key) -> Key {
        stem.clone().and(itoa::Buffer::new().format(self.0))
    }

    /// The key of its replacement, during a rebuild.
    pub(super) fn draft(self, stem: &Key) -> Key {
        self.key(stem).helper("rebuild")
    }
}

/// An id's hash. The server turns `print` into bits by the settings that it has stored.
pub(super) struct Hashed {
    pub(super) segment: Segment,
    pub(super) print: [u8; PRINT_BYTES],
}

impl Hashed {
    pub(super) fn new(scope: &Scope, id: &impl Id) -> Result<Self> {
        let [first, print @ ..] = xxh3_128(scope.key(id)?.after(scope.stem()?)).to_be_bytes();
        Ok(Self { segment: Segment(first % SEGMENTS), print })
    }
}
