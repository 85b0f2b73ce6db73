//! Deciding without Redis.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::decision::Decision;
use super::plan::{Ask, Plan, Readings};
use super::rate::Algorithm;
use super::rule::{Reading, Rule, narrow};
use crate::error::{Error, Result};
use crate::key::Key;

const MOST_TALLIES: usize = 100_000;
const SWEEP_GAP: Duration = Duration::from_secs(1);
const WARNING_GAP: Duration = Duration::from_secs(10);

/// What a [`Limiter`](crate::Limiter) does while Redis cannot be reached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outage {
    /// Return the error.
    #[default]
    Fail,
    /// Allow every check.
    Allow,
    /// Apply the rates within this client, starting from a full allowance. Each process counts for
    /// itself, so four of them allow up to four times the rate.
    LimitLocally,
}

/// What one client has allowed under one name during outages.
pub(super) struct Fallback {
    /// Tallies count microseconds from here.
    epoch: Instant,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    tallies: HashMap<Key, Tally>,
    swept: Option<Instant>,
    warned: Option<Instant>,
}

impl Default for Fallback {
    fn default() -> Self {
        Self { epoch: Instant::now(), books: Mutex::default() }
    }
}

impl Fallback {
    /// The decision that `choice`, which is not to fail, gives in place of `error`.
    pub(super) fn decide(
        &self,
        choice: Outage,
        plan: &Plan,
        key: &Key,
        ask: Ask,
        error: Error,
    ) -> Result<Decision> {
        let (mut books, moment) = (self.books.lock(), Instant::now());
        let now = narrow((moment - self.epoch).as_micros());
        if is_due(&mut books.warned, moment, WARNING_GAP) {
            tracing::warn!(%error, ?choice, "a limiter is deciding without Redis");
        }
        if is_due(&mut books.swept, moment, SWEEP_GAP) {
            books.tallies.retain(|_, tally| tally.clear_at > now);
        }
        let decision = match choice {
            Outage::LimitLocally => check(&mut books.tallies, plan, key, ask, now).ok_or(error)?,
            _ => plan.decide(&plan.rules.iter().map(|rule| rule.reading([0; 3])).collect::<Readings>(), None),
        };
        Ok(Decision { is_fallback: true, ..decision })
    }

    pub(super) fn forget(&self, keys: impl Iterator<Item = Key>) {
        let mut books = self.books.lock();
        keys.for_each(|key| _ = books.tallies.remove(&key));
    }
}

fn is_due(last: &mut Option<Instant>, now: Instant, gap: Duration) -> bool {
    let is_due = last.is_none_or(|last| now >= last + gap);
    if is_due {
        *last = Some(now);
    }
    is_due
}

/// `None` if there is no room for a new id: dropping an old one would let a flood of ids lift the limit.
pub(super) fn check(
    tallies: &mut HashMap<Key, Tally>,
    plan: &Plan,
    key: &Key,
    ask: Ask,
    now: u64,
) -> Option<Decision> {
    if tallies.len() >= MOST_TALLIES && plan.keys(key).any(|key| !tallies.contains_key(&key)) {
        return None;
    }
    let mut read = |spent: u64| -> Readings {
        let read = |(key, rule)| {
            let tally: &mut Tally = tallies.entry(key).or_default();
            tally.advance(rule, now, spent);
            tally.reading(rule, now, ask.cost)
        };
        plan.keys(key).zip(&plan.rules).map(read).collect()
    };
    let before = read(0);
    let refusal = plan.decide(&before, Some(ask.cost));
    Some(match refusal.retry_after {
        Some(1..) => refusal,
        _ if ask.spends => plan.decide(&read(ask.cost), None),
        _ => plan.decide(&before, None),
    })
}

/// One id's spending against one rate.
#[derive(Default)]
pub(super) struct Tally {
    /// From when it no longer counts.
    clear_at: u64,
    /// For a bucket: its debt, and when that was worked out.
    debt: u128,
    as_of: u64,
    /// For a window: when each amount stops counting, oldest first, and their sum.
    amounts: VecDeque<(u64, u64)>,
    used: u64,
}

impl Tally {
    /// Moves on to `now`, and spends `cost`.
    fn advance(&mut self, rule: &Rule, now: u64, cost: u64) {
        if rule.algorithm == Algorithm::Bucket {
            let paid = u128::from(now.saturating_sub(self.as_of)) * u128::from(rule.limit);
            (self.debt, self.as_of) = (self.debt.saturating_sub(paid) + rule.worth(cost), now);
            self.clear_at = now.saturating_add(narrow(self.debt.div_ceil(rule.limit.into())));
            return;
        }
        while let Some(&(_, amount)) = self.amounts.front().filter(|(until, _)| *until <= now) {
            self.used -= amount;
            self.amounts.pop_front();
        }
        self.used += cost;
        match self.amounts.back_mut() {
            _ if cost == 0 => {}
            Some((_, amount)) if rule.algorithm == Algorithm::Fixed => *amount += cost,
            _ => {
                self.clear_at = now + rule.period;
                self.amounts.push_back((self.clear_at, cost));
            }
        }
    }

    fn reading(&self, rule: &Rule, now: u64, cost: u64) -> Reading {
        if rule.algorithm == Algorithm::Bucket {
            return Reading::Bucket { debt: self.debt, pace: rule.limit };
        }
        let mut left = self.used;
        let room_at = self.amounts.iter().find(|(_, amount)| {
            left -= amount;
            left + cost <= rule.limit
        });
        let wait = room_at.map_or(0, |(until, _)| until - now);
        Reading::Window { used: self.used, empty_in: self.clear_at.saturating_sub(now), wait }
    }
}
