//! Taking jobs, and waiting until there are some.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::holding::{Holding, Taken, Tenancy};
use super::policy::Policy;
use super::{Shared, ops};
use crate::client::Scope;
use crate::engine::{Reply, Sign};
use crate::error::{Error, Result};
use crate::lease::Bid;
use crate::observe::Outcome;

/// A queue as a consumer sees it.
pub(super) struct Source<'a> {
    pub(super) scope: &'a Scope,
    pub(super) queue: Arc<Shared>,
    policy: Policy,
    has_answered: AtomicBool,
}

pub(super) enum Look {
    Jobs(Vec<Taken>),
    Nothing(Lull),
}

/// What to watch while there is no job.
pub(super) struct Lull {
    /// Until a delayed job falls due or a lease lapses.
    limit: Option<Duration>,
    /// The last entry handed out. `None` while the queue is paused.
    cursor: Option<Vec<u8>>,
    last_ring: Vec<u8>,
}

impl<'a> Source<'a> {
    pub(super) fn new(scope: &'a Scope, queue: Arc<Shared>, policy: Policy) -> Self {
        Self { scope, queue, policy, has_answered: AtomicBool::new(false) }
    }

    /// Whether any look has succeeded, so that a refusal is no mistake in the set-up.
    pub(super) fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed)
    }

    /// Takes up to `wanted` jobs, of which `free` will start at once. Dropping the future hands them back.
    pub(super) async fn look(&self, free: usize, wanted: usize) -> Result<Look> {
        let (runtime, keys, policy) = (self.scope.runtime(), &self.queue.keys, self.policy);
        let (key, token) = (&keys.stream, runtime.tokens.signed());
        let request = keys.request(&ops::FETCH).batch_arg(policy.lease).batch_arg(policy.max_attempts);
        let request = request.arg(&token).arg(free).arg(wanted);
        let bid = Bid::new(runtime, Tenancy::new(self.queue.clone(), token, policy, free));
        let answer = bid.send(request).await?;
        self.has_answered.store(true, Relaxed);

        let mut parts = answer.reply.list(key)?.into_iter();
        let mut part = || parts.next().unwrap_or(Reply::Nil);
        self.note_casualties(part().int(key)?.unsigned_abs(), part().int(key)?.unsigned_abs());
        let list = part().bytes(key)?.unwrap_or_default();
        if list.is_empty() {
            return Ok(Look::Nothing(Lull {
                limit: u64::try_from(part().int(key)?).ok().map(Duration::from_millis),
                cursor: part().bytes(key)?,
                last_ring: part().bytes(key)?.unwrap_or_default(),
            }));
        }
        let lease = bid.won(answer.sent);
        if !lease.is_held() {
            tracing::warn!(%key, "jobs came too late for their lease, and go back");
            return Err(Error::unavailable("the fetch took longer than the lease").about(key));
        }
        let list = String::from_utf8(list).ok();
        let jobs = list.and_then(|list| Holding::unpack(lease, self.scope.clone(), list, parts));
        jobs.map(Look::Jobs).ok_or_else(|| Reply::unexpected(key))
    }

    /// As [`look`](Self::look), but waits for jobs, through any outage. `stop` ends the wait with none,
    /// though never in the middle of a look.
    pub(super) async fn take(
        &self,
        free: usize,
        mut wanted: usize,
        stop: &CancellationToken,
    ) -> Result<Vec<Taken>> {
        let (engine, keys) = (self.scope.engine(), &self.queue.keys);
        let mut front = None;
        while !stop.is_cancelled() {
            let look = self.look(free, wanted).await;
            // The pace that justified fetching ahead is over.
            wanted = free;
            let lull = match engine.ride_out(look).await? {
                Some(Look::Jobs(jobs)) => return Ok(jobs),
                Some(Look::Nothing(lull)) => Some(lull),
                None => None,
            };
            front = front.or_else(|| self.queue.lookout.try_lock().ok());
            match (&mut front, lull) {
                (None, _) => front = stop.run_until_cancelled(self.queue.lookout.lock()).await,
                (Some(watch), Some(lull)) => {
                    let mut streams = vec![(&keys.bell, &lull.last_ring[..])];
                    streams.extend(lull.cursor.as_deref().map(|cursor| (&keys.stream, cursor)));
                    let wait = watch.wait(engine, &keys.stream, Sign::Entry(&streams));
                    let limit = lull.limit.unwrap_or(Duration::MAX);
                    stop.run_until_cancelled(tokio::time::timeout(limit, wait)).await;
                }
                (Some(_), None) => {}
            }
        }
        Ok(Vec::new())
    }

    fn note_casualties(&self, lost: u64, buried: u64) {
        let key = &self.queue.keys.stream;
        if lost > 0 {
            tracing::warn!(%key, jobs = lost, "jobs were lost: something else deleted them from the stream");
            self.scope.meter().count(Outcome::Lost, lost);
        }
        if buried > 0 {
            tracing::warn!(%key, jobs = buried, "jobs whose worker died in their last attempt are now dead letters");
            self.scope.meter().count(Outcome::Dead, buried);
        }
    }
}
