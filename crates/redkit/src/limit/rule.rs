//! One checked rate: what its script is told, and what the script's numbers mean.

use super::decision::Decision;
use super::rate::{Algorithm, Rate};
use crate::amount;
use crate::error::{Error, Result};
use crate::span::{self, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Rule {
    pub(super) algorithm: Algorithm,
    pub(super) limit: u64,
    pub(super) burst: u64,
    /// In microseconds, as are all times here.
    pub(super) period: u64,
}

/// Where an id stands against one rate.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    /// It owes `debt / period` tokens, and `pace` of the debt is paid off each microsecond.
    Bucket { debt: u128, pace: u64 },
    /// `wait` is the time until the cost fits, if it does not now.
    Window { used: u64, empty_in: u64, wait: u64 },
}

impl Rule {
    pub(super) fn new(rate: Rate) -> Result<Self> {
        let Rate { limit, per, burst, algorithm } = rate;
        let period = Span::positive("rate's period", per)?.millis() * 1000;
        amount::positive("rate's limit", limit)?;
        amount::positive("rate's burst", burst)?;
        let rule = Self { algorithm, limit, burst, period };
        if algorithm != Algorithm::Bucket && burst != limit {
            Err(Error::invalid("only a token bucket has a burst; a window allows its limit"))
        } else if rule.worth(burst) > span::LONGEST.as_micros() * u128::from(limit) {
            Err(Error::invalid("the rate's burst takes longer than 100 years to refill"))
        } else {
            Ok(rule)
        }
    }

    /// The part of its keys that tells it from other rates, such as `bucket-60000`.
    pub(super) fn label(&self) -> String {
        format!("{}-{}", self.algorithm.as_str(), self.period / 1000)
    }

    /// `tokens` as debt.
    pub(super) fn worth(&self, tokens: u64) -> u128 {
        u128::from(tokens) * u128::from(self.period)
    }

    /// The rate and cost as `check.lua` describes them. In binary, which Lua reads several times faster.
    pub(super) fn terms(&self, cost: u64) -> Vec<u8> {
        let Self { algorithm, limit, burst, period } = *self;
        let numbers = if algorithm == Algorithm::Bucket {
            let (step, room) = (self.refill_time(cost), self.refill_time(burst.saturating_sub(cost)));
            [step.0, step.1, room.0, room.1]
        } else {
            [limit, period, cost, 0]
        };
        let ttl = self.refill_time(burst).0.div_ceil(1000);
        let mut terms = format!("{}\0{ttl}\0{limit}\0", algorithm.as_str()).into_bytes();
        terms.extend(numbers.into_iter().flat_map(|number| (number as f64).to_le_bytes()));
        terms
    }

    /// The time that `tokens` take to refill, as `us - slack / limit`.
    fn refill_time(&self, tokens: u64) -> (u64, u64) {
        let (debt, limit) = (self.worth(tokens), u128::from(self.limit));
        let us = debt.div_ceil(limit);
        (narrow(us), narrow(us * limit - debt))
    }

    /// The reading for a script's three numbers.
    pub(super) fn reading(&self, [us, second, third]: [u64; 3]) -> Reading {
        match self.algorithm {
            Algorithm::Bucket => {
                let debt = (u128::from(us) * u128::from(third)).saturating_sub(second.into());
                Reading::Bucket { debt, pace: third.max(1) }
            }
            Algorithm::Fixed | Algorithm::Sliding => {
                Reading::Window { used: second, empty_in: us, wait: third }
            }
        }
    }

    /// The reading that a script packed into one number.
    pub(super) fn unpack(&self, packed: u64) -> Reading {
        match self.algorithm {
            Algorithm::Bucket => Reading::Bucket { debt: packed.into(), pace: self.limit },
            Algorithm::Fixed | Algorithm::Sliding => {
                Reading::Window { used: packed / self.period, empty_in: packed % self.period + 1, wait: 0 }
            }
        }
    }

    /// This rate's share of a decision. `refused` is the cost, if the check was refused; a rate that
    /// had room for it asks for no wait.
    pub(super) fn judge(&self, reading: Reading, refused: Option<u64>, place: usize) -> Decision {
        let (used, reset_after, retry_after) = match reading {
            Reading::Bucket { debt, pace } => {
                let time = |debt| divide_up(debt, pace);
                let wait = |cost| time(debt.saturating_sub(self.worth(self.burst.saturating_sub(cost))));
                (divide_up(debt, self.period), time(debt), refused.map(wait))
            }
            Reading::Window { used, empty_in, wait } => {
                let wait = |cost| if used.saturating_add(cost) > self.limit { wait } else { 0 };
                (used, empty_in, refused.map(wait))
            }
        };
        let remaining = self.burst.saturating_sub(used);
        Decision { remaining, limit: self.burst, retry_after, reset_after, place, is_fallback: false }
    }
}

#[inline]
fn divide_up(number: u128, by: u64) -> u64 {
    // Nearly every debt fits 64 bits, where division is several times quicker.
    u64::try_from(number).map_or_else(|_| narrow(number.div_ceil(by.into())), |number| number.div_ceil(by))
}

pub(super) fn narrow(number: u128) -> u64 {
    u64::try_from(number).unwrap_or(u64::MAX)
}
