//! Each algorithm as its definition reads, in wide integers and with no thought for speed.

use crate::limit::decision::Decision;
use crate::limit::rate::{Algorithm, Rate};

/// One id's history under one algorithm and period. Times are in microseconds.
#[derive(Default)]
pub(super) struct History {
    /// Every amount allowed, and from when it counts: for a fixed window, from the window's opening.
    spent: Vec<(u128, u128)>,
    /// What a bucket lacked at `as_of`, in tokens times the period, and what it gains each microsecond.
    debt: u128,
    as_of: u128,
    pace: u128,
}

impl History {
    fn counting(&self, rate: Rate, time: u128) -> impl Iterator<Item = &(u128, u128)> {
        self.spent.iter().filter(move |(from, _)| time < from + rate.per.as_micros())
    }

    fn debt(&self, time: u128) -> u128 {
        self.debt.saturating_sub((time - self.as_of).saturating_mul(self.pace))
    }

    /// Whole tokens in use at `time`, if nothing more is spent.
    fn used(&self, rate: Rate, time: u128) -> u128 {
        match rate.algorithm {
            Algorithm::Bucket => self.debt(time).div_ceil(rate.per.as_micros()),
            _ => self.counting(rate, time).map(|(_, amount)| amount).sum(),
        }
    }

    /// The least time after which no more than `most` is in use.
    fn time_until(&self, rate: Rate, now: u128, most: u64) -> u64 {
        let (mut low, mut high) = (0, 1 << 60);
        while low < high {
            let middle = u64::midpoint(low, high);
            if self.used(rate, now + u128::from(middle)) <= most.into() {
                high = middle
            } else {
                low = middle + 1
            }
        }
        low
    }

    fn spend(&mut self, rate: Rate, now: u128, cost: u64) {
        let opened = self.counting(rate, now).map(|(from, _)| *from).next();
        let from = opened.filter(|_| rate.algorithm == Algorithm::Fixed).unwrap_or(now);
        self.spent.push((from, cost.into()));
        self.debt = self.debt(now) + u128::from(cost) * rate.per.as_micros();
        (self.as_of, self.pace) = (now, rate.limit.into());
    }
}

pub(super) fn check(
    histories: &mut [History],
    rates: &[Rate],
    now: u64,
    cost: u64,
    spends: bool,
) -> Decision {
    let now = u128::from(now);
    for (history, rate) in histories.iter_mut().zip(rates) {
        if spends && history.pace < rate.limit.into() {
            (history.debt, history.as_of, history.pace) = (history.debt(now), now, rate.limit.into());
        }
    }
    let waits =
        histories.iter().zip(rates).map(|(history, &rate)| history.time_until(rate, now, rate.burst - cost));
    let retry_after = waits.max().filter(|&wait| wait > 0);
    if spends && retry_after.is_none() {
        histories.iter_mut().zip(rates).for_each(|(history, &rate)| history.spend(rate, now, cost));
    }
    let decisions = histories.iter().zip(rates).enumerate().map(|(place, (history, &rate))| Decision {
        remaining: u128::from(rate.burst).saturating_sub(history.used(rate, now)) as u64,
        limit: rate.burst,
        retry_after,
        reset_after: history.time_until(rate, now, 0),
        place,
        is_fallback: false,
    });
    decisions.min_by_key(|decision| (decision.remaining, std::cmp::Reverse(decision.reset_after))).unwrap()
}
