//! The invariants, checked against the history.

mod gates;
mod limits;
mod payments;
mod products;
mod record;
#[cfg(test)]
mod tests;
mod totals;

use std::fmt::Write;
use std::time::Duration;

use indicatif::HumanCount;
use serde::Serialize;

pub use record::Record;

use super::audit::Audit;
use super::history::Trade;
use super::plan::Plan;

/// One row of the result.
#[derive(Debug, Serialize)]
pub struct Finding {
    /// `None` for what concerns them all.
    pub trade: Option<Trade>,
    pub tried: String,
    pub happened: String,
    pub calls: u64,
    pub failed_calls: u64,
    pub calls_a_second: u64,
    pub violations: u64,
    /// The first few of the violations.
    pub examples: Vec<String>,
}

/// What one check found.
#[derive(Default)]
struct Verdict {
    tried: String,
    happened: String,
    violations: u64,
    examples: Vec<String>,
}

impl Verdict {
    fn require(&mut self, holds: bool, otherwise: impl FnOnce() -> String) {
        self.violations += u64::from(!holds);
        if !holds && self.examples.len() < 3 {
            self.examples.push(otherwise());
        }
    }

    fn says(self, tried: String, happened: String) -> Self {
        Self { tried, happened, ..self }
    }
}

fn count(number: impl TryInto<u64>) -> HumanCount {
    HumanCount(number.try_into().unwrap_or(u64::MAX))
}

pub fn run(plan: &Plan, mut record: Record, audit: &Audit, length: Duration) -> Vec<Finding> {
    record.sort();
    let verdicts = [
        (Some(Trade::Products), products::check(&record)),
        (Some(Trade::Payments), payments::check(plan, &record, audit)),
        (Some(Trade::Accounts), gates::check_locks(&record)),
        (Some(Trade::Exports), gates::check_shared(&record)),
        (Some(Trade::Flood), limits::check(&record)),
        (Some(Trade::Buyers), totals::check_stock(plan, &record, audit)),
        (Some(Trade::Emails), totals::check_emails(&record, audit)),
        (None, totals::check_leftovers(audit)),
    ];
    let finding = |(trade, mut verdict): (Option<Trade>, Verdict)| {
        let is_it = |other: &Trade| trade.is_none_or(|trade| trade == *other);
        let tallies = record.calls.iter().filter(|(other, _)| is_it(other));
        let (calls, failed_calls) =
            tallies.fold((0, 0), |sum, (_, tally)| (sum.0 + tally.0, sum.1 + tally.1));
        verdict.require(calls > 0, || "no call was answered".into());
        for (_, what) in record.wrongs.iter().filter(|(other, _)| Some(*other) == trade) {
            verdict.require(false, || what.clone());
        }
        let Verdict { tried, happened, violations, examples } = verdict;
        let calls_a_second = (calls as f64 / length.as_secs_f64()) as u64;
        Finding { trade, tried, happened, calls, failed_calls, calls_a_second, violations, examples }
    };
    verdicts.into_iter().map(finding).collect()
}

pub fn table(findings: &[Finding]) -> String {
    let width = |column: fn(&Finding) -> &str| findings.iter().map(|finding| column(finding).len()).max();
    let tried = width(|finding| &finding.tried).unwrap_or_default();
    let happened = width(|finding| &finding.happened).unwrap_or_default();
    let mut table =
        format!("{:6}  {:tried$}  {:happened$}  {:>9}", "", "what was tried", "what happened", "calls/s");
    for finding in findings {
        let (mark, rate) =
            (if finding.violations == 0 { "ok" } else { "BROKEN" }, count(finding.calls_a_second));
        let _ = write!(
            table,
            "\n{mark:6}  {:tried$}  {:happened$}  {:>9}",
            finding.tried,
            finding.happened,
            rate.to_string()
        );
        finding.examples.iter().for_each(|example| _ = write!(table, "\n          {example}"));
    }
    table
}
