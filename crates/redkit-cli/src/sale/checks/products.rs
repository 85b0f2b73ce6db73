//! No read gives a version older than one whose invalidation had returned.

use super::record::Sighting;
use super::{Record, Verdict, count};

/// How long another process's near cache may lag when it is cut off.
const NEAR_LAG: u64 = 1_000_000;

pub(super) fn check(record: &Record) -> Verdict {
    let (mut verdict, mut unheard) = (Verdict::default(), 0);
    for (product, read) in &record.reads {
        let invalidations = record.invalidations.get(product).map_or(&[][..], Vec::as_slice);
        let before =
            &invalidations[..invalidations.partition_point(|invalidation| invalidation.at < read.at)];
        let binds = |invalidation: &&Sighting| {
            !read.near || invalidation.process == read.process || invalidation.at + NEAR_LAG < read.at
        };
        // Versions are invalidated in nearly their own order, so the last few hold the highest.
        let missed = before.iter().rev().filter(binds).take(8).find(|newer| newer.version > read.version);
        // A client that has not yet heard of a failover can read from the old primary while it still runs.
        let in_one_failover = |newer: &Sighting| {
            record.failovers.iter().any(|failover| failover.from < newer.at && read.at < failover.until)
        };
        let is_excused = missed.is_some_and(in_one_failover);
        unheard += u64::from(is_excused);
        verdict.require(missed.is_none() || is_excused, || {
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
    let excused = if unheard > 0 { format!(", and {unheard} during a failover") } else { String::new() };
    verdict.says(tried, format!("{} stale{excused}", count(stale)))
}
