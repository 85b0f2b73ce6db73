//! Rate limits: token bucket, fixed window and exact sliding window, on the server's clock.

mod decision;
#[cfg(all(test, feature = "testing"))]
mod model;
mod ops;
mod outage;
mod plan;
mod rate;
mod refusals;
mod rule;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use decision::Decision;
use outage::Fallback;
pub use outage::Outage;
use plan::{Ask, Plan};
pub use rate::Rate;
use refusals::{Refusal, Refusals};

use crate::client::{Redkit, Scope};
use crate::engine::Request;
use crate::error::Result;
use crate::key::{Id, Key, Kind};
use crate::lease::Waiter;
use crate::observe::Outcome;

/// A waiter looks again this often at least, to notice a reset or a closed client.
const LONGEST_SLEEP: Duration = Duration::from_millis(500);

/// A rate limit with one allowance for each id, shared by every process.
///
/// To change the limit while running, make a handle with the new [`Rate`]: what an id has spent stays
/// spent, as long as the algorithm and the period are the same.
///
/// ```
/// use redkit::Rate;
///
/// # #[tokio::main] async fn main() -> redkit::Result<()> {
/// # let kit = redkit::testing::kit().await?;
/// let logins = kit.limiter("login", Rate::per_minute(2).sliding_window());
/// assert!(logins.check("alice").await?.is_allowed());
/// assert!(logins.check("alice").await?.is_allowed());
/// assert!(!logins.check("alice").await?.is_allowed());
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Limiter {
    scope: Scope,
    plan: Result<Arc<Plan>>,
    outage: Outage,
    shared: Arc<Shared>,
}

/// What the handles of one client and name have in common.
#[derive(Default)]
struct Shared {
    refusals: Refusals,
    fallback: Fallback,
}

impl Redkit {
    /// The limiter called `name`, at the keys `prefix:limit:name:algorithm-period:{id}`.
    pub fn limiter(&self, name: &str, rate: Rate) -> Limiter {
        let scope = self.scope(Kind::Limit, name);
        let plan = Plan::new(&scope, None, rate).map(Arc::new);
        Limiter { plan, outage: Outage::Fail, shared: scope.state(Shared::default), scope }
    }
}

impl Limiter {
    /// Adds a rate, up to 8 in all. A check then spends from every rate or from none.
    ///
    /// ```no_run
    /// # use redkit::Rate;
    /// # fn example(kit: &redkit::Redkit) {
    /// let api = kit.limiter("api", Rate::per_second(10)).and(Rate::per_hour(1_000).sliding_window());
    /// # }
    /// ```
    #[must_use]
    pub fn and(mut self, rate: Rate) -> Self {
        self.plan = self.plan.and_then(|plan| Plan::new(&self.scope, Some(&plan), rate)).map(Arc::new);
        self
    }

    /// What to do while Redis cannot be reached. Default: [`Outage::Fail`]. With another choice, checks do
    /// not wait for a server that is known to be away.
    #[must_use]
    pub fn on_outage(mut self, choice: Outage) -> Self {
        self.outage = choice;
        self
    }

    /// Puts a SHA-256 of each id into its key, for ids that are secrets, such as API keys.
    #[must_use]
    pub fn hashed_ids(mut self) -> Self {
        self.scope = self.scope.hashed_ids();
        self
    }

    /// Spends 1 of the allowance of `id`, if it has that much.
    ///
    /// If the future is dropped, or the error is [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown), it may
    /// have been spent.
    pub async fn check(&self, id: impl Id) -> Result<Decision> {
        self.ask(&id, Ask::spend(1)).await
    }

    /// Spends all of `cost`, or nothing. A cost that could never fit is [`Invalid`](crate::ErrorKind::Invalid).
    ///
    /// Dropping the future is as for [`check`](Self::check).
    pub async fn check_n(&self, id: impl Id, cost: u64) -> Result<Decision> {
        self.ask(&id, Ask::spend(cost)).await
    }

    /// Says whether a [`check`](Self::check) would be allowed now, and what remains without it.
    ///
    /// It spends nothing, so the future can be dropped.
    pub async fn peek(&self, id: impl Id) -> Result<Decision> {
        self.ask(&id, Ask { cost: 1, spends: false }).await
    }

    /// Waits until a [`check`](Self::check) is allowed, for as long as it takes; wrap it in a timeout.
    /// Waiters go in order within a client.
    ///
    /// Dropping the future gives up the place in line. It spends nothing, unless its check was under way.
    pub async fn wait(&self, id: impl Id) -> Result<Decision> {
        self.wait_n(id, 1).await
    }

    /// As [`wait`](Self::wait), for a [`check_n`](Self::check_n), and the same if dropped.
    pub async fn wait_n(&self, id: impl Id, cost: u64) -> Result<Decision> {
        let (_, key) = self.prepare(&id, cost)?;
        let (runtime, mut pause) = (self.scope.runtime(), Duration::ZERO);
        if runtime.waiters.room(&key).is_none() {
            let decision = self.check_n(&id, cost).await?;
            let Some(wait) = decision.retry_after() else { return Ok(decision) };
            pause = wait;
        }
        let (waiter, joined) = (Waiter::new(runtime, key), Instant::now());
        let room = waiter.room();
        let _front = room.front.lock().await;
        if let Some(outage) = room.outage_since(joined).filter(|_| self.outage == Outage::Fail) {
            self.scope.meter().count(Outcome::Unavailable, 1);
            return Err(outage);
        }
        pause = pause.saturating_sub(joined.elapsed());
        loop {
            if !pause.is_zero() {
                tokio::time::sleep(pause.min(LONGEST_SLEEP)).await;
            }
            let decision = self.check_n(&id, cost).await.inspect_err(|error| room.note_outage(error))?;
            let Some(wait) = decision.retry_after() else { return Ok(decision) };
            pause = wait;
        }
    }

    /// Gives `id` its full allowance under this handle's rates. Other clients that have just refused it
    /// notice within 100 ms.
    ///
    /// If the future is dropped, the reset may have been made.
    pub async fn reset(&self, id: impl Id) -> Result<()> {
        let (plan, key) = self.prepare(&id, 0)?;
        let timer = self.scope.meter().timer();
        self.shared.fallback.forget(plan.keys(&key));
        scopeguard::defer!(self.shared.refusals.clear());
        let reset = Request::new(&ops::RESET, key.clone());
        let reset = plan.further_keys(&key).fold(reset, |reset, key| reset.item_key(&key));
        let result = self.scope.engine().send(reset).await;
        timer.finish(result.map(drop), |()| Outcome::Done)
    }

    /// The name, and the limit and period of each rate.
    #[cfg(feature = "tower")]
    pub(crate) fn describe(&self) -> Result<(String, Vec<(u64, Duration)>)> {
        let (plan, stem) = (self.plan.clone()?, self.scope.stem()?.to_string());
        let rates = plan.rules.iter().map(|rule| (rule.limit, Duration::from_micros(rule.period)));
        Ok((stem.rsplit(':').take(1).collect(), rates.collect()))
    }

    /// The plan and the id's key. Counts the call if it is invalid.
    #[inline]
    fn prepare(&self, id: &impl Id, cost: u64) -> Result<(&Arc<Plan>, Key)> {
        let prepared = self.plan.as_ref().map_err(Clone::clone).and_then(|plan| {
            let key = plan.key(&self.scope, id)?;
            plan.check_cost(cost, &key)?;
            Ok((plan, key))
        });
        prepared.inspect_err(|error| self.scope.meter().count(error.kind().into(), 1))
    }

    #[inline]
    async fn ask(&self, id: &impl Id, ask: Ask) -> Result<Decision> {
        let (plan, key) = self.prepare(id, ask.cost)?;
        let (meter, started) = (self.scope.meter(), Instant::now());
        if ask.spends
            && let Some(refusal) = self.shared.refusals.recall(plan, &key, ask.cost, started)
        {
            meter.count(Outcome::Denied, 1);
            return Ok(refusal);
        }
        let ticket = {
            let request = plan.request(&ops::SCRIPTS, &key, ask);
            self.scope.engine().send(if self.outage == Outage::Fail { request } else { request.impatient() })
        };
        let result = ticket.await.and_then(|answer| {
            let (allowed, readings) = plan.read(&answer.reply, &key)?;
            let decision = plan.decide(&readings, (!allowed).then_some(ask.cost));
            if ask.spends && !allowed {
                let (plan, cost, sent, received) = (plan.clone(), ask.cost, answer.sent, Instant::now());
                let refusal = Refusal { plan, cost, readings, decision, sent, received };
                self.shared.refusals.remember(key.clone(), refusal);
            }
            Ok(decision)
        });
        let counted = meter.timer_from(started).finish(result, |decision| match decision.is_allowed() {
            _ if !ask.spends => Outcome::Done,
            true => Outcome::Allowed,
            false => Outcome::Denied,
        });
        counted.or_else(|error| match self.outage {
            Outage::Allow | Outage::LimitLocally if error.is_outage() => {
                self.shared.fallback.decide(self.outage, plan, &key, ask, error)
            }
            _ => Err(error),
        })
    }
}

impl fmt::Debug for Limiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Limiter")
            .field("scope", &self.scope)
            .field("rates", &self.plan.as_ref().map(|plan| &plan.rules))
            .field("outage", &self.outage)
            .finish()
    }
}
