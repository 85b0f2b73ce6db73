//! Getting a [`Guard`]: at once, or by waiting in order here and in turns with other processes.

use std::fmt;
use std::time::{Duration, Instant};

use super::Guard;
use super::grip::{Grip, Manner, Scripts, Want};
use super::relay::{Baton, TURN};
use crate::client::Scope;
use crate::engine::Reply;
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Id, Key};
use crate::lease::{self, Bid, Waiter};
use crate::observe::Outcome;
use crate::span::Span;

/// How long the next waiter leaves it to a holder in this process to ring, before it joins the line.
const LOCAL_HOLD: Duration = Duration::from_millis(20);

/// What the handles of locks, semaphores and read-write locks have in common.
#[derive(Clone)]
pub(super) struct Gate {
    pub(super) scope: Scope,
    pub(super) scripts: &'static Scripts,
    pub(super) lease: Duration,
}

enum Attempt {
    Won(Guard),
    /// With the time after which the obstacle will have gone by itself, if known.
    Refused(Option<Duration>),
}

impl Attempt {
    fn guard(self) -> Option<Guard> {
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
        // Bad input is not left to wait for its turn.
        let length = self.check(want, key)?;
        let mut waiter = Waiter::new(self.scope.runtime(), key.clone());
        let room = waiter.room().clone();
        let left = || deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let queued = Instant::now();
        let mut may_follow = want == Want::Read;
        let _front = loop {
            let front = match left() {
                Some(left) => tokio::time::timeout(left, room.front.lock()).await.ok(),
                None => Some(room.front.lock().await),
            };
            if let Some(outage) = room.outage_since(queued) {
                return Err(outage);
            }
            let Some(front) = front else {
                // Out of time behind others here. Only Redis can say whether that is because the key is held.
                return Ok(self.attempt(want, key, Manner::Defer, 0).await?.guard());
            };
            let Some(opened) = room.turn.lock().opened.filter(|_| std::mem::take(&mut may_follow)) else {
                break front;
            };
            // The readers who waited with one that got in share its turn, and go all at once.
            drop(front);
            let manner = if queued <= opened { Manner::Barge } else { Manner::Defer };
            if let Attempt::Won(guard) = self.attempt(want, key, manner, 0).await? {
                return Ok(Some(guard));
            }
        };
        let mut has_paused = false;
        loop {
            waiter.about_to_look();
            if let Some(baton) = Baton::take(&room, want, length, queued) {
                // Holders here are quick, so their permit will come sooner than another from Redis.
                let mut turn = room.turn.lock();
                turn.held_here = Some(if want == Want::Lock { LOCAL_HOLD } else { TURN });
                turn.last_fence = baton.fence;
                return Ok(Some(Guard::new(self.scope.clone(), baton)));
            }
            let held_here = room.turn.lock().held_here;
            if held_here.is_some() && !std::mem::replace(&mut has_paused, true) {
                waiter.pause(held_here.into_iter().chain(left()).min()).await;
                continue;
            }
            waiter.join_line();
            let attempt = self.attempt(want, key, Manner::Queue, waiter.others()).await;
            match attempt.inspect_err(|error| room.note_outage(error))? {
                Attempt::Won(guard) => {
                    room.turn.lock().won(
                        guard.fence(),
                        (want == Want::Lock).then_some(LOCAL_HOLD),
                        want == Want::Read,
                    );
                    return Ok(Some(guard));
                }
                Attempt::Refused(_) if left() == Some(Duration::ZERO) => return Ok(None),
                Attempt::Refused(hint) => waiter.pause(hint.into_iter().chain(left()).min()).await,
            }
        }
    }

    /// `followers` are the waiters here to whom a win may be passed on.
    async fn attempt(&self, want: Want, key: &Key, manner: Manner, followers: usize) -> Result<Attempt> {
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

    fn check(&self, want: Want, key: &Key) -> Result<Span> {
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
