//! Asking Redis for a [`Guard`].

use std::fmt;
use std::time::{Duration, Instant};

use super::Guard;
use super::grip::{Grip, Manner, Scripts, Want};
use super::relay::Baton;
use super::wait::Wait;
use crate::client::Scope;
use crate::engine::Reply;
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Id, Key};
use crate::lease::{self, Bid};
use crate::observe::Outcome;
use crate::span::Span;

/// What the handles of locks, semaphores and read-write locks have in common.
#[derive(Clone)]
pub(super) struct Gate {
    pub(super) scope: Scope,
    pub(super) scripts: &'static Scripts,
    pub(super) lease: Duration,
}

pub(super) enum Attempt {
    Won(Guard),
    /// With the time after which the obstacle will have gone by itself, if known.
    Refused(Option<Duration>),
}

impl Attempt {
    pub(super) fn guard(self) -> Option<Guard> {
        match self {
            Self::Won(guard) => Some(guard),
            Self::Refused(_) => None,
        }
    }
}

impl Gate {
    pub(super) fn new(scope: Scope, scripts: &'static Scripts) -> Self {
        Self { scope, scripts, lease: Duration::from_secs(10) }
    }

    /// The lease, checked for a call about `key`.
    pub(super) fn length(&self, key: &Key) -> Result<Span> {
        lease::length(self.lease).map_err(|error| error.about(key))
    }

    /// One attempt, which takes no place in line.
    pub(super) async fn try_enter(&self, want: Want, id: impl Id) -> Result<Option<Guard>> {
        let timer = self.scope.meter().timer();
        // A stream of readers who passed the line would keep a writer out for ever.
        let manner = if want == Want::Read { Manner::Defer } else { Manner::Barge };
        let attempt = async { self.attempt(want, &self.scope.key(&id)?, manner, 0).await };
        let guard = attempt.await.map(Attempt::guard);
        timer.finish(guard, |guard| if guard.is_some() { Outcome::Acquired } else { Outcome::Held })
    }

    /// Waits for as long as it takes, or is `Busy` after `wait`.
    pub(super) async fn enter(&self, want: Want, id: impl Id, wait: Option<Duration>) -> Result<Guard> {
        let timer = self.scope.meter().timer();
        let guard = async {
            let key = self.scope.key(&id)?;
            let wait = wait.map(|wait| Span::or_none("wait", wait)).transpose();
            let wait = wait.map_err(|error| error.about(&key))?.map(Span::duration);
            let deadline = wait.map(|wait| Instant::now() + wait);
            let waits = wait != Some(Duration::ZERO);
            if !waits || self.scope.runtime().waiters.room(&key).is_none() {
                let manner = if waits { Manner::Defer } else { Manner::Barge };
                if let Attempt::Won(guard) = self.attempt(want, &key, manner, 0).await? {
                    return Ok(guard);
                }
            }
            // Boxed, so that the uncontended path does not carry the state of a wait.
            let waiting = || Box::pin(Wait { gate: self, want, key: &key, deadline }.run());
            let guard = if waits { waiting().await? } else { None };
            guard.ok_or_else(|| {
                let cause = format!("still held by someone else after {:?}", wait.unwrap_or_default());
                Error::new(ErrorKind::Busy, cause).about(&key)
            })
        };
        timer.finish(guard.await, |_| Outcome::Acquired)
    }

    /// `followers` are the waiters here to whom a win may be passed on.
    pub(super) async fn attempt(
        &self,
        want: Want,
        key: &Key,
        manner: Manner,
        followers: usize,
    ) -> Result<Attempt> {
        let (runtime, length) = (self.scope.runtime(), self.check(want, key)?);
        let token = runtime.tokens.signed();
        let is_uncontended_lock = want == Want::Lock && manner != Manner::Queue;
        let grip = Grip { scripts: self.scripts, key: key.clone(), token, length, is_uncontended_lock };
        let bid = Bid::new(runtime, grip);
        let acquire = |grip: &Grip| grip.acquire(manner, runtime.waiters.channel(), want);
        let answer = bid.send_in_time(acquire, |_, reply| fences(reply).is_some()).await?;
        let Some(fences) = fences(&answer.reply) else {
            let hint = answer.reply.int(key)?.unsigned_abs();
            return Ok(Attempt::Refused((hint > 0).then(|| Duration::from_millis(hint))));
        };
        let baton = Baton::first(bid.won(answer.sent), fences, followers as u64, want, answer.sent);
        Ok(Attempt::Won(Guard::new(self.scope.clone(), baton)))
    }

    pub(super) fn check(&self, want: Want, key: &Key) -> Result<Span> {
        if want == Want::Permit(0) {
            return Err(Error::invalid("the semaphore has no permits").about(key));
        }
        self.length(key)
    }
}

/// The lowest and the highest fence that a reply gives, if it is a win.
fn fences(reply: &Reply) -> Option<(u64, u64)> {
    let fence =
        |reply: &Reply| if let Reply::Int(fence @ 1..) = reply { Some(fence.unsigned_abs()) } else { None };
    match reply {
        Reply::List(ends) => fence(ends.first()?).zip(fence(ends.last()?)),
        single => fence(single).map(|fence| (fence, fence)),
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} with a lease of {:?}", self.scope, self.lease)
    }
}
