//! No read gives a version older than one whose invalidation had returned.

use super::record::Sighting;
use super::{Record, Verdict, count};

/// How long another process's near cache may lag when it is cut off.
const NEAR_LAG: u64 = 1_000_000;

pub(super) fn check(record: &Record) -> Verdict {
    let mut verdict = Verdict::default();
    for (product, read) in &record.reads {
        let invalidations = record.invalidations.get(product).map_or(&[][..], Vec::as_slice);
        let before =
            &invalidations[..invalidations.partition_point(|invalidation| invalidation.at < read.at)];
        let binds = |invalidation: &&Sighting| {
            !read.near || invalidation.process == read.process || invalidation.at + NEAR_LAG < read.at
        };
        // Versions are invalidated in nearly their own order, so the last few hold the highest.
        let missed = before.iter().rev().filter(binds).take(8).find(|newer| newer.version > read.version);
        verdict.require(missed.is_none(), || {
            let (at, version) = missed.map_or((0, 0), |newer| (newer.at, newer.version));
            let late = read.at - at;
            format!(
                "product {product} was read as v{} at {}, {late} µs after v{version} was invalidated",
                read.version, read.at
            )
        });
    }
    let (updates, stale) = (record.invalidations.values().map(Vec::len).sum::<usize>(), verdict.violations);
    let tried = format!("{} cached reads, {} updates", count(record.reads.len()), count(updates));
    verdict.says(tried, format!("{} stale", count(stale)))
}
