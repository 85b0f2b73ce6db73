//! No span of time holds more admissions than its limiter allows.

use super::{Record, Verdict, count};
use crate::sale::history::Trade;
use crate::sale::plan::{LIMIT, LIMITERS};

/// A little under a second, since the server's clock is not ours.
const SECOND: u64 = 999_000;
/// Windows' worth that each of `LIMITERS` may add to its rate: a full bucket, a window begun, nothing.
const EXTRA: [u64; LIMITERS.len()] = [1, 1, 0];

pub(super) fn check(record: &Record) -> Verdict {
    let mut verdict = Verdict::default();
    for (&limiter, admissions) in &record.admissions {
        for (place, first) in admissions.iter().enumerate() {
            for seconds in [1, 3] {
                let end = first.from + seconds * SECOND;
                // Counts do not wait for a replica, so a failover may forget the latest.
                if record.failovers.iter().any(|failover| failover.from < end && first.from < failover.until)
                {
                    continue;
                }
                let begun = admissions[place..].iter().take_while(|admission| admission.from < end);
                let admitted = begun.filter(|admission| admission.until < end).count() as u64;
                verdict.require(admitted <= LIMIT * (seconds + EXTRA[limiter]), || {
                    format!("{} admitted {admitted} in {seconds} s from {}", LIMITERS[limiter].0, first.from)
                });
            }
        }
    }
    let admitted: usize = record.admissions.values().map(Vec::len).sum();
    verdict.require(admitted > 0, || "nothing was admitted".into());
    let requests = record.calls.get(&Trade::Flood).map_or(0, |(answered, _)| *answered);
    let happened = format!(
        "{} let in, {}",
        count(admitted),
        if verdict.violations == 0 { "none too many" } else { "too many" }
    );
    verdict.says(format!("{} requests at 3 limits of {LIMIT}/s", count(requests)), happened)
}
