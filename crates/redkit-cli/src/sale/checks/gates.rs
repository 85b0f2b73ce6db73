//! No gate ever has more trusted holders than it has room for, and a lock's fences rise.

use super::record::Hold;
use super::{Record, Verdict, count};
use crate::sale::history::Gate;

pub(super) fn check_locks(record: &Record) -> Verdict {
    let (mut verdict, mut credits, mut lost) = (Verdict::default(), 0, 0);
    for (gate, holds) in record.holds.iter().filter(|(gate, _)| matches!(gate, Gate::Account(_))) {
        check_room(*gate, holds, &mut verdict);
        credits += holds.len();
        for (earlier, later) in holds.iter().zip(holds.iter().skip(1)) {
            let at = later.period.from;
            lost += u64::from(later.balance <= earlier.balance);
            verdict.require(later.balance > earlier.balance, || format!("{gate:?} lost an update at {at}"));
            verdict.require(later.fence > earlier.fence, || {
                format!("the fence of {gate:?} did not rise at {at}")
            });
        }
    }
    let happened =
        format!("{} lost{}", count(lost), if verdict.violations == 0 { ", fences rose" } else { "" });
    verdict.says(format!("{} credits under a lock", count(credits)), happened)
}

pub(super) fn check_shared(record: &Record) -> Verdict {
    let (mut verdict, mut entries) = (Verdict::default(), 0);
    for (gate, holds) in record.holds.iter().filter(|(gate, _)| !matches!(gate, Gate::Account(_))) {
        check_room(*gate, holds, &mut verdict);
        entries += holds.len();
    }
    let happened = format!("{} over the limit", count(verdict.violations));
    verdict.says(format!("{} permits, readers and writers", count(entries)), happened)
}

fn check_room(gate: Gate, holds: &[Hold], verdict: &mut Verdict) {
    let mut inside: Vec<&Hold> = Vec::new();
    for hold in holds {
        inside.retain(|other| other.period.until > hold.period.from);
        inside.push(hold);
        verdict.require(inside.iter().map(|hold| hold.weight).sum::<u32>() <= gate.room(), || {
            format!("{gate:?} had {} trusted holders at {}", inside.len(), hold.period.from)
        });
    }
}
