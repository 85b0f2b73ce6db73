//! A lock that belongs to a token instead of a process.

use std::time::{Duration, Instant};

use super::grip::Want;
use super::{Guard, Locks};
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Id, Key};
use crate::observe::Outcome;
use crate::span::Span;

const LONGEST_TOKEN: usize = 1024;

/// A lock that is neither renewed nor released on drop. It lasts one [lease](Locks::lease), unless a process
/// that knows its token [extends](Locks::extend) or [releases](Locks::release) it.
///
/// ```no_run
/// # use std::time::Duration;
/// # async fn example(kit: &redkit::Redkit) -> redkit::Result<()> {
/// let documents = kit.locks("document").lease(Duration::from_secs(300));
/// let Some(hold) = documents.try_hold(7).await? else { return Ok(()) };
/// let token = hold.token().to_owned();
///
/// // In a later request, on any instance:
/// if documents.extend(7, &token).await? {
///     // ... save the document ...
///     documents.release(7, &token).await?;
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use = "without its token the lock stays until its lease ends"]
pub struct Hold {
    token: String,
    fence: u64,
}

impl Hold {
    fn instead_of(mut guard: Guard) -> Self {
        guard.held.lease.detach();
        Self { token: guard.held.lease.terms().token.to_string(), fence: guard.fence() }
    }

    /// Exactly what the lock's key holds: printable ASCII without spaces or quotes.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// As [`Guard::fence`]. Extending a hold does not change it.
    pub fn fence(&self) -> u64 {
        self.fence
    }
}

impl Locks {
    /// Takes the lock as a [`Hold`], or is [`Busy`](ErrorKind::Busy) if it is not free within `wait`.
    ///
    /// Dropping the future gives up the place in line, and the lock if it had just been won.
    pub async fn hold(&self, id: impl Id, wait: Duration) -> Result<Hold> {
        self.gate.enter(Want::Lock, id, Some(wait)).await.map(Hold::instead_of)
    }

    /// Takes the lock as a [`Hold`] if it is free. `None` always means that someone holds it.
    ///
    /// Dropping the future releases the lock if it had been won.
    pub async fn try_hold(&self, id: impl Id) -> Result<Option<Hold>> {
        Ok(self.try_lock(id).await?.map(Hold::instead_of))
    }

    /// Makes the lock last at least this handle's [lease](Self::lease) from now, if it is still held under
    /// `token`. `false` means that it is not, and never will be again.
    ///
    /// If the future is dropped, the lock may or may not have been extended.
    pub async fn extend(&self, id: impl Id, token: &str) -> Result<bool> {
        let timer = self.gate.scope.meter().timer();
        let extended = async {
            let (key, length) = self.checked(&id, token)?;
            let renewal = self.gate.scripts.renewal(key, token.as_bytes(), length);
            Ok(self.gate.scope.engine().send(renewal).await?.reply.is_yes())
        };
        timer.finish(extended.await, |&extended| if extended { Outcome::Done } else { Outcome::Lost })
    }

    /// Frees the lock if it is still held under `token`. `false` means that it was not: it had run out, or
    /// been released before.
    ///
    /// If a reply is lost and the second try finds the lock gone, nobody can tell who freed it, and the
    /// error is [`OutcomeUnknown`](ErrorKind::OutcomeUnknown). If the future is dropped or fails, the
    /// release goes on in the background.
    pub async fn release(&self, id: impl Id, token: &str) -> Result<bool> {
        let timer = self.gate.scope.meter().timer();
        let released = async {
            let (key, length) = self.checked(&id, token)?;
            let release = self.gate.scripts.release(key.clone(), token.as_bytes());
            let answer = self.gate.scope.engine().insist(release, Instant::now() + length.duration()).await?;
            if answer.resent && !answer.reply.is_yes() {
                let cause = "the lock is no longer held under this token, but a reply was lost on the way";
                return Err(Error::new(ErrorKind::OutcomeUnknown, cause).about(&key));
            }
            Ok(answer.reply.is_yes())
        };
        timer.finish(released.await, |&released| if released { Outcome::Released } else { Outcome::Lost })
    }

    fn checked(&self, id: &impl Id, token: &str) -> Result<(Key, Span)> {
        let key = self.gate.scope.key(id)?;
        if !(1..=LONGEST_TOKEN).contains(&token.len()) {
            let cause = format!("the token has {} bytes, and must have 1 to {LONGEST_TOKEN}", token.len());
            return Err(Error::invalid(cause).about(&key));
        }
        self.gate.length(&key).map(|length| (key, length))
    }
}
