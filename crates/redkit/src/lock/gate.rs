//! Getting a [`Guard`]: at once, or by waiting in order here and in turns with other processes.

use std::time::{Duration, Instant};

use super::Guard;
use super::grip::{Grip, Manner, Scripts};
use crate::client::Scope;
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Id, Key};
use crate::lease::{Bid, Waiter};
use crate::observe::Outcome;
use crate::span::Span;

/// How long the next waiter leaves it to a holder in this process to ring, before it joins the line.
const LOCAL_HOLD: Duration = Duration::from_millis(20);

/// What the handles of locks, semaphores and read-write locks have in common.
#[derive(Clone, Debug)]
pub(crate) struct Gate {
    pub(crate) scope: Scope,
    pub(crate) lease: Duration,
}

/// What is asked of a gate.
#[derive(Clone, Copy)]
pub(crate) struct Want {
    pub(crate) scripts: &'static Scripts,
    /// Passed to the acquiring script, as a semaphore's number of permits is.
    pub(crate) detail: u32,
}

enum Attempt {
    Won(Guard),
    /// With the time after which the obstacle will have gone by itself, if known.
    Refused(Option<Duration>),
}

impl Gate {
    pub(crate) fn new(scope: Scope) -> Self {
        Self { scope, lease: Duration::from_secs(10) }
    }

    /// One attempt, which pays no heed to those who wait.
    pub(crate) async fn try_enter(&self, want: Want, id: impl Id) -> Result<Option<Guard>> {
        let timer = self.scope.meter().timer();
        let attempt = async { self.attempt(want, self.scope.key(&id)?, Manner::Barge).await };
        let guard = attempt.await.map(|attempt| match attempt {
            Attempt::Won(guard) => Some(guard),
            Attempt::Refused(_) => None,
        });
        timer.finish(guard, |guard| if guard.is_some() { Outcome::Acquired } else { Outcome::Held })
    }

    /// Waits for as long as it takes, or is `Busy` after `wait`.
    pub(crate) async fn enter(&self, want: Want, id: impl Id, wait: Option<Duration>) -> Result<Guard> {
        let timer = self.scope.meter().timer();
        let guard = async {
            let key = self.scope.key(&id)?;
            let wait = wait.map(|wait| Span::or_none("wait", wait)).transpose()?.map(Span::duration);
            let deadline = wait.map(|wait| Instant::now() + wait);
            let waits = wait != Some(Duration::ZERO);
            if !waits || self.scope.runtime().waiters.room(&key).is_none() {
                let manner = if waits { Manner::Defer } else { Manner::Barge };
                if let Attempt::Won(guard) = self.attempt(want, key.clone(), manner).await? {
                    return Ok(guard);
                }
            }
            // Boxed, so that the uncontended path does not carry the state of a wait.
            let guard = if waits { Box::pin(self.wait(want, &key, deadline)).await? } else { None };
            guard.ok_or_else(|| {
                let cause = format!("still held by someone else after {:?}", wait.unwrap_or_default());
                Error::new(ErrorKind::Busy, cause).about(&key)
            })
        };
        timer.finish(guard.await, |_| Outcome::Acquired)
    }

    /// `None` at the deadline. An attempt under way then is heard out, so an outage is never `Busy`.
    async fn wait(&self, want: Want, key: &Key, deadline: Option<Instant>) -> Result<Option<Guard>> {
        let mut waiter = Waiter::new(self.scope.runtime(), key.clone());
        let room = waiter.room().clone();
        let left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let queued = Instant::now();
        let front = match left() {
            Some(left) => tokio::time::timeout(left, room.front.lock()).await.ok(),
            None => Some(room.front.lock().await),
        };
        if let Some(outage) = room.outage_since(queued) {
            return Err(outage);
        }
        if front.is_none() {
            // Out of time behind others here. Only Redis can say whether that is because the key is held.
            return match self.attempt(want, key.clone(), Manner::Defer).await? {
                Attempt::Won(guard) => Ok(Some(guard)),
                Attempt::Refused(_) => Ok(None),
            };
        }
        waiter.about_to_look();
        if room.turn.lock().held_here {
            waiter.pause(Some(left().map_or(LOCAL_HOLD, |left| left.min(LOCAL_HOLD)))).await;
        }
        loop {
            waiter.about_to_look();
            let manner = room.turn.lock().next_manner();
            let attempt = self.attempt(want, key.clone(), manner).await;
            match attempt.inspect_err(|error| room.note_outage(error))? {
                Attempt::Won(guard) => {
                    room.turn.lock().won(manner, want.scripts.exclusive);
                    return Ok(Some(guard));
                }
                Attempt::Refused(_) if left() == Some(Duration::ZERO) => return Ok(None),
                Attempt::Refused(_) if manner == Manner::Barge => room.turn.lock().passed_on = false,
                Attempt::Refused(hint) => waiter.pause(hint.into_iter().chain(left()).min()).await,
            }
        }
    }

    async fn attempt(&self, want: Want, key: Key, manner: Manner) -> Result<Attempt> {
        let runtime = self.scope.runtime();
        let length = Span::positive("lease", self.lease).map_err(|error| error.about(&key))?;
        let bid =
            Bid::new(runtime, Grip { scripts: want.scripts, key, token: runtime.tokens.signed(), length });
        let answer = bid.send(bid.terms.acquire(manner, runtime.waiters.channel(), want.detail)).await?;
        Ok(match answer.reply.int(&bid.terms.key)? {
            fence @ 1.. => {
                Attempt::Won(Guard::new(self.scope.clone(), bid.won(answer.sent), fence.unsigned_abs()))
            }
            0 => Attempt::Refused(None),
            hint => Attempt::Refused(Some(Duration::from_millis(hint.unsigned_abs()))),
        })
    }
}
