//! A limiter's rates, checked and made ready to send.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::decision::Decision;
use super::ops::Scripts;
use super::rate::{Algorithm, Rate};
use super::rule::{Reading, Rule};
use crate::client::Scope;
use crate::engine::{Reply, Request};
use crate::error::{Error, Result};
use crate::key::{Id, Key};

const MOST_RATES: usize = 8;

/// What a call asks of the rates.
#[derive(Clone, Copy)]
pub(super) struct Ask {
    pub(super) cost: u64,
    pub(super) spends: bool,
}

impl Ask {
    pub(super) fn spend(cost: u64) -> Self {
        Self { cost, spends: cost > 0 }
    }
}

/// One reading for each rate.
pub(super) type Readings = SmallVec<[Reading; 1]>;

#[derive(Debug)]
pub(super) struct Plan {
    /// Never empty.
    pub(super) rules: SmallVec<[Rule; 1]>,
    /// `prefix:limit:name:label`, for each rule.
    stems: SmallVec<[Key; 1]>,
    /// The scripts' argument for the usual cost.
    unit_terms: Vec<u8>,
}

impl Plan {
    /// The rates of `earlier`, and one more.
    pub(super) fn new(scope: &Scope, earlier: Option<&Self>, rate: Rate) -> Result<Self> {
        let name = scope.stem()?;
        let rule = Rule::new(rate).map_err(|error| error.about(name))?;
        let stem = name.clone().and(rule.label());
        let (mut rules, mut stems) =
            earlier.map(|plan| (plan.rules.clone(), plan.stems.clone())).unwrap_or_default();
        if stems.contains(&stem) {
            return Err(Error::invalid("two of the rates have the same algorithm and period").about(name));
        }
        if rules.len() == MOST_RATES {
            return Err(Error::invalid(format_args!("there are more than {MOST_RATES} rates")).about(name));
        }
        rules.push(rule);
        stems.push(stem);
        Ok(Self { unit_terms: terms(&rules, 1), rules, stems })
    }

    /// The key of the first rate, which stands for the id. The id is its hash tag, so that all rates of
    /// an id share a Cluster slot and each keeps its key whatever other rates it is checked with.
    #[inline]
    pub(super) fn key(&self, scope: &Scope, id: &impl Id) -> Result<Key> {
        let stem = &self.stems[0];
        Ok(scope.key_under(stem, id)?.tagged_after(stem))
    }

    /// The keys of all the rates, given that of the first.
    pub(super) fn keys(&self, key: &Key) -> impl Iterator<Item = Key> {
        std::iter::once(key.clone()).chain(self.further_keys(key))
    }

    pub(super) fn further_keys(&self, key: &Key) -> impl Iterator<Item = Key> {
        self.stems[1..].iter().map(|stem| stem.clone().and(key.after(&self.stems[0])))
    }

    #[inline]
    pub(super) fn check_cost(&self, cost: u64, key: &Key) -> Result<()> {
        match self.rules.iter().find(|rule| cost > rule.burst) {
            None => Ok(()),
            Some(Rule { burst, .. }) => {
                let cause = format!("a cost of {cost} can never be allowed: the most at once is {burst}");
                Err(Error::invalid(cause).about(key))
            }
        }
    }

    #[inline]
    pub(super) fn request(&self, scripts: &'static Scripts, key: &Key, ask: Ask) -> Request {
        let op = match *self.rules {
            _ if !ask.spends => &scripts.look,
            [Rule { algorithm: Algorithm::Bucket, .. }] => &scripts.bucket,
            _ => &scripts.any,
        };
        let request = self
            .further_keys(key)
            .fold(Request::new(op, key.clone()), |request, key| request.group_key(&key));
        let request = match ask.cost {
            1 => request.batch_arg(&self.unit_terms),
            cost => request.batch_arg(terms(&self.rules, cost)),
        };
        if ask.spends { request } else { request.batch_arg("look") }
    }

    /// Whether a script's reply allows the check, and its readings.
    #[inline]
    pub(super) fn read(&self, reply: &Reply, key: &Key) -> Result<(bool, Readings)> {
        let number = |reply: &Reply| u64::try_from(reply.int(key)?).map_err(|_| Reply::unexpected(key));
        match reply {
            Reply::Int(packed @ 0..) => Ok((true, [self.rules[0].unpack(packed.unsigned_abs())].into())),
            Reply::Int(place) => {
                let stray = usize::try_from(!place).ok().and_then(|place| self.keys(key).nth(place));
                Err(Reply::unexpected(stray.as_ref().unwrap_or(key)))
            }
            Reply::List(numbers) if numbers.len() == 1 + 3 * self.rules.len() => {
                let readings = self
                    .rules
                    .iter()
                    .zip(numbers[1..].as_chunks().0)
                    .map(|(rule, [a, b, c])| Ok(rule.reading([number(a)?, number(b)?, number(c)?])));
                Ok((numbers[0].is_yes(), readings.collect::<Result<_>>()?))
            }
            _ => Err(Reply::unexpected(key)),
        }
    }

    /// The decision for one reading of each rate. `refused` is the cost, if the check was refused.
    #[inline]
    pub(super) fn decide(&self, readings: &[Reading], refused: Option<u64>) -> Decision {
        let share = |place: usize| self.rules[place].judge(readings[place], refused, place);
        (1..self.rules.len()).map(share).fold(share(0), |one, other| {
            let slack = |share: &Decision| (share.remaining, Reverse(share.reset_after));
            let tightest = std::cmp::min_by_key(one, other, slack);
            Decision { retry_after: one.retry_after.max(other.retry_after), ..tightest }
        })
    }
}

fn terms(rules: &[Rule], cost: u64) -> Vec<u8> {
    rules.iter().flat_map(|rule| rule.terms(cost)).collect()
}
