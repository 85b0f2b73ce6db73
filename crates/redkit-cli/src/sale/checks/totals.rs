//! Units and jobs are conserved, and nothing is left for ever.

use super::{Record, Verdict, count};
use crate::sale::audit::Audit;
use crate::sale::plan::{Plan, QUEUE_OF_BUYERS};

pub(super) fn check_stock(plan: &Plan, record: &Record, audit: &Audit) -> Verdict {
    let mut verdict = Verdict::default();
    for (item, &left) in (0..).zip(&audit.levels) {
        let sold =
            record.sold.range(item * plan.buyers_per_item..(item + 1) * plan.buyers_per_item).count() as u64;
        verdict.require(left.map(|left| left + sold) == Some(plan.units), || {
            format!("of {} units of item {item}, {sold} were sold and {left:?} are left", plan.units)
        });
    }
    let turned_away = record.served.values().any(|&buyers| buyers > 0);
    let sold_out = audit.levels.iter().all(|&left| left == Some(0));
    verdict.require(plan.refunds || !turned_away || sold_out, || {
        "buyers were refused units that are left".into()
    });
    let (buyers, units) =
        (record.served.len() as u64 * QUEUE_OF_BUYERS, audit.levels.len() as u64 * plan.units);
    let left: u64 = audit.levels.iter().flatten().sum();
    let happened = format!("{} sold, {} left", count(record.sold.len()), count(left));
    verdict.says(format!("{} buyers for {} units", count(buyers), count(units)), happened)
}

pub(super) fn check_emails(record: &Record, audit: &Audit) -> Verdict {
    let mut verdict = Verdict::default();
    for email in &record.pushed {
        verdict.require(record.sent.contains_key(email) || audit.dead_letters.contains(email), || {
            format!("e-mail {email} was neither sent nor kept as a dead letter")
        });
    }
    let again = record.sent.values().filter(|&&times| times > 1).count();
    let (lost, dead) = (count(verdict.violations), count(audit.dead_letters.len()));
    let happened = format!("{lost} lost, {} redone, {dead} dead letters", count(again));
    verdict.require(audit.jobs_left == 0, || format!("{} jobs never ended", audit.jobs_left));
    verdict.says(format!("{} e-mails queued, 1% failing", count(record.pushed.len())), happened)
}

pub(super) fn check_leftovers(audit: &Audit) -> Verdict {
    let mut verdict = Verdict::default();
    audit.immortal_keys.iter().for_each(|key| verdict.require(false, || format!("{key} never expires")));
    let happened =
        if verdict.violations == 0 { "no stray key lacks an expiry" } else { "some keys never expire" };
    verdict.says("all of that at once".into(), happened.into())
}
