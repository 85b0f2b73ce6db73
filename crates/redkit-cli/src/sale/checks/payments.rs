//! Finished work never runs again, running work is taken over only after its lease, and no confirmed
//! result is lost.

use super::record::Period;
use super::{Record, Verdict, count};
use crate::sale::audit::Audit;
use crate::sale::plan::{DELIVERIES, Plan};

pub(super) fn check(plan: &Plan, record: &Record, audit: &Audit) -> Verdict {
    let trusted = plan.lease.as_micros() as u64 * 9 / 10;
    let (mut verdict, mut taken_over) = (Verdict::default(), 0);
    for (id, payment) in &record.payments {
        for (place, one) in payment.bookings.iter().enumerate() {
            let follows = |first: &Period, second: &Period| second.until >= first.from + trusted;
            let is_apart = |other| follows(one, other) || follows(other, one);
            verdict.require(payment.bookings[..place].iter().all(is_apart), || {
                format!("payment {id} was booked twice within one lease, at {}", one.until)
            });
        }
        taken_over += payment.bookings.len().saturating_sub(1);
        let Some(&(settled, receipt)) = payment.settlements.first() else { continue };
        verdict.require(payment.bookings.iter().all(|booking| booking.from < settled), || {
            format!("payment {id} was booked again after it was done at {settled}")
        });
        verdict.require(payment.settlements.iter().all(|(_, other)| *other == receipt), || {
            format!("payment {id} has two receipts")
        });
        verdict.require(audit.receipts.get(id) == Some(&receipt), || {
            format!("the receipt of payment {id}, confirmed at {settled}, was lost")
        });
    }
    let happened = match (verdict.violations, taken_over) {
        (0, 0) => "each booked once".to_owned(),
        (0, _) => format!("once each; {} cut short, then redone", count(taken_over)),
        _ => format!("{} extra bookings", count(taken_over)),
    };
    verdict.says(format!("{} payments, each sent {DELIVERIES} times", count(record.payments.len())), happened)
}
