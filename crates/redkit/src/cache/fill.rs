//! Getting values for the misses of one call: by loading them, or from whoever is loading them.
//!
//! Each round claims all that is still missing, loads and stores what it has won, and only then waits for
//! the rest. So nobody waits while holding a lease, and overlapping batches cannot deadlock.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::claim::{Claim, Claimed};
use super::flights::{Flight, Flights};
use super::load::Loader;
use super::policy::Policy;
use super::read::{Fallback, Found};
use super::{Cache, Value, entry};
use crate::engine::WINDOW;
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Id, Key};
use crate::lease::{Lease, Waiter};
use crate::observe::Outcome;
use crate::token::Token;

/// An id that the first look did not settle. No two of a call have the same key.
pub(super) struct Miss<T> {
    pub(super) key: Key,
    /// Served if someone else is loading, or if the load fails.
    stale: Option<Arc<T>>,
    /// Redis is away, or holds what this client has invalidated, so it is neither asked nor written.
    is_direct: bool,
    /// The SHA-1 of a stored entry that is of no use to this caller.
    unfit: String,
    pub(super) answer: Option<(Option<Arc<T>>, Outcome)>,
}

impl<T> Miss<T> {
    pub(super) fn direct(key: Key) -> Self {
        Self { key, stale: None, is_direct: true, unfit: String::new(), answer: None }
    }

    /// The miss that a look at `key` amounts to, if it `found` nothing fresh.
    pub(super) fn after(key: Key, found: Result<Found<T>>) -> Result<Self> {
        match found {
            Ok(Found::Stale(value)) => Ok(Self { stale: Some(value), is_direct: false, ..Self::direct(key) }),
            Ok(_) => Ok(Self { is_direct: false, ..Self::direct(key) }),
            Err(error) if error.is_outage() => Ok(Self::direct(key)),
            Err(error) => Err(error),
        }
    }

    pub(super) fn settle(&mut self, value: Option<Arc<T>>) {
        self.answer = Some((value, Outcome::Miss));
    }

    /// False if there is no stale value.
    pub(super) fn settle_for_stale(&mut self) -> bool {
        self.answer = self.stale.take().map(|value| (Some(value), Outcome::Stale));
        self.answer.is_some()
    }
}

/// What a round found out about one miss.
enum Step<T> {
    Answered(Option<Arc<T>>),
    Unfit(String),
    Won(Lease<Claim>),
    Wait(Holder<T>, Option<Duration>),
    Direct,
    /// Nothing: the next round has a new token.
    Again,
}

enum Holder<T> {
    Here(Arc<Flight<T>>),
    Elsewhere,
}

/// Another's load of the miss at a place, and how long it may be waited for before looking again.
type Wait<T> = (usize, Holder<T>, Option<Duration>);

pub(super) struct Fill<'a, T> {
    pub(super) cache: &'a Cache<T>,
    pub(super) policy: &'a Policy,
    /// No later than the first look.
    pub(super) began: Instant,
    /// The loader always finds a value, so a cached absence is no answer.
    pub(super) needs_value: bool,
    pub(super) misses: Vec<Miss<T>>,
}

impl<'a, T: Value> Fill<'a, T> {
    /// Answers the misses that the cache's Bloom filter rules out. `ids` has one for each miss.
    pub(super) async fn rule_out(&mut self, ids: &[&impl Id]) -> Result<()> {
        let Some(bloom) = self.cache.guard.as_ref().filter(|_| !self.needs_value) else { return Ok(()) };
        let may_exist = match bloom.may_contain_impatiently(ids).await {
            Err(error) if error.is_outage() => return Ok(()),
            may_exist => may_exist?,
        };
        for (miss, _) in self.misses.iter_mut().zip(may_exist).filter(|(_, may_exist)| !may_exist) {
            miss.answer = Some((None, Outcome::Absent));
        }
        Ok(())
    }

    /// Answers every miss, or fails.
    pub(super) async fn run(&mut self, loader: &mut impl Loader<T>) -> Result<()> {
        let flights = self.cache.scope.state(Flights::new);
        let mut watched = None;
        let mut gives_up = None;
        while let Some(open) = self.misses.iter().find(|miss| miss.answer.is_none()) {
            if self.cache.scope.engine().is_closed() {
                return Err(Error::unavailable("the client is closed").about(&open.key));
            }
            let mut waits = self.load_under_leases(&flights, loader, &mut watched).await?;
            waits.extend(self.load_directly(&flights, loader).await?);
            let Some(open) = self.misses.iter().find(|miss| miss.answer.is_none()) else { break };
            if Instant::now() >= *gives_up.get_or_insert_with(|| Instant::now() + self.policy.patience()) {
                let cause = format!("no other caller's load ended within {:?}", self.policy.patience());
                return Err(Error::new(ErrorKind::Load, cause).about(&open.key));
            }
            self.wait(waits, &mut watched).await?;
        }
        Ok(())
    }

    fn open(&self, is_direct: bool) -> Vec<usize> {
        let is_open = |miss: &Miss<T>| miss.answer.is_none() && miss.is_direct == is_direct;
        (0..).zip(&self.misses).filter_map(|(place, miss)| is_open(miss).then_some(place)).collect()
    }

    async fn load_under_leases(
        &mut self,
        flights: &Flights<T>,
        loader: &mut impl Loader<T>,
        watched: &mut Option<(usize, Waiter<'_>)>,
    ) -> Result<Vec<Wait<T>>> {
        let open = self.open(false);
        if open.is_empty() {
            return Ok(Vec::new());
        }
        // Named before the claims leave, so that whoever meets the token in Redis finds the flight.
        let (token, mut lead) = (self.cache.scope.runtime().tokens.signed(), flights.lead());
        lead.take_or_join(&token.as_bytes().into(), self.began);
        let wake_for = watched.as_mut().map(|(place, waiter)| {
            waiter.about_to_look();
            *place
        });
        let (mut won, mut leases, mut waits) = (Vec::new(), Vec::new(), Vec::new());
        for window in open.chunks(WINDOW) {
            let steps = join_all(
                window
                    .iter()
                    .map(|&place| self.claim(&self.misses[place], flights, &token, wake_for == Some(place))),
            );
            for (&place, step) in window.iter().zip(steps.await) {
                let miss = &mut self.misses[place];
                match step {
                    Ok(Step::Answered(value)) => miss.settle(value),
                    Ok(Step::Again) => {}
                    Ok(Step::Unfit(digest)) => miss.unfit = digest,
                    Ok(Step::Won(lease)) => {
                        won.push(place);
                        leases.push(lease);
                    }
                    Ok(Step::Wait(..)) if miss.settle_for_stale() => {}
                    Ok(Step::Wait(holder, hint)) => waits.push((place, holder, hint)),
                    Err(error) if !error.is_outage() => return Err(error),
                    Ok(Step::Direct) | Err(_) => miss.is_direct = true,
                }
            }
        }
        if !won.is_empty() {
            self.load_and_store(&lead, loader, won, leases).await?;
        }
        Ok(waits)
    }

    async fn claim(
        &self,
        miss: &Miss<T>,
        flights: &Flights<T>,
        token: &Token,
        wake: bool,
    ) -> Result<Step<T>> {
        let (cache, claim) = (self.cache, Claim::new(&miss.key, token, self.policy));
        let stored = match claim.make(cache.scope.runtime(), self.policy.grace, &miss.unfit, wake).await? {
            Claimed::Stored(stored) => stored,
            Claimed::Won(lease) => return Ok(Step::Won(lease)),
            Claimed::Held(holder, left) => {
                return Ok(Step::Wait(flights.find(&holder).map_or(Holder::Elsewhere, Holder::Here), left));
            }
            Claimed::InDoubt => return Ok(Step::Again),
            Claimed::Unable => return Ok(Step::Direct),
        };
        let found = match entry::decode(&cache.scope, &miss.key, &stored) {
            Some(entry) => cache.judge(entry, false, Vec::new(), Fallback::Loader).await?,
            None => Found::Nothing,
        };
        Ok(match found {
            Found::Fresh(value) if value.is_some() || !self.needs_value => Step::Answered(value),
            _ => Step::Unfit(sha1_smol::Sha1::from(stored).digest().to_string()),
        })
    }

    /// Without Redis nobody hears of invalidations, so callers share only loads that start after they began.
    async fn load_directly(
        &mut self,
        flights: &Flights<T>,
        loader: &mut impl Loader<T>,
    ) -> Result<Vec<Wait<T>>> {
        let (mut own, mut waits) = (self.open(true), Vec::new());
        if own.is_empty() {
            return Ok(waits);
        }
        let mut lead = flights.lead();
        own.retain(|&place| {
            let joined = lead.take_or_join(&self.misses[place].key, self.began);
            joined.map(|flight| waits.push((place, Holder::Here(flight), None))).is_none()
        });
        if !own.is_empty() {
            self.load_only(&lead, loader, own).await?;
        }
        Ok(waits)
    }

    /// Waits for the first of `waits`, and takes what any of them has to give by then.
    async fn wait(&mut self, waits: Vec<Wait<T>>, watched: &mut Option<(usize, Waiter<'a>)>) -> Result<()> {
        match (waits.first(), watched.as_mut()) {
            (None, _) => {}
            (Some((_, Holder::Here(flight), hint)), _) => {
                let _ = tokio::time::timeout(hint.unwrap_or(self.policy.load_timeout), flight.over()).await;
            }
            (Some((first, _, hint)), Some((place, waiter))) if first == place => waiter.pause(*hint).await,
            (Some((first, ..)), _) => {
                // The next claim joins the line, now that a push would be heard.
                let waiter = Waiter::new(self.cache.scope.runtime(), self.misses[*first].key.clone());
                waiter.set_in_line(true);
                *watched = Some((*first, waiter));
            }
        }
        for (place, holder, _) in waits {
            let (Holder::Here(flight), miss) = (holder, &mut self.misses[place]) else { continue };
            match flight.share(&miss.key, self.began, !self.cache.tags.is_empty()) {
                Some(Ok(value)) if value.is_some() || !self.needs_value => miss.settle(value),
                Some(Err(error)) if !miss.settle_for_stale() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
