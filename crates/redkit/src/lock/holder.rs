//! Seeing who holds something, and taking it from them.

use std::time::Duration;

use super::gate::Gate;
use crate::engine::{Reply, Request};
use crate::error::Result;
use crate::key::{Id, Key};
use crate::observe::Outcome;

/// Someone who holds a lock, a permit or one side of a read-write lock, as Redis saw it a moment ago.
///
/// ```no_run
/// # async fn example(kit: &redkit::Redkit) -> redkit::Result<()> {
/// if let Some(holder) = kit.locks("order").holder(42).await? {
///     println!("{} has it for another {:?}", holder.token, holder.time_left);
/// }
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// What it holds under. Redkit's tokens start with `host:pid:`; another program's may be any text.
    pub token: String,
    /// What remains of its lease. `None` if another program has left the key without an expiry.
    pub time_left: Option<Duration>,
    /// True for the holder of a lock and for a writer; false for a reader and for the holder of a permit.
    pub exclusive: bool,
}

/// A holder, with its token as it is stored: another program's need not be UTF-8.
struct Sighting {
    holder: Holder,
    token: Vec<u8>,
}

impl Sighting {
    fn read(reply: Reply, key: &Key) -> Result<Self> {
        let Ok([Reply::Bytes(token), Reply::Int(left), alone]) = <[Reply; 3]>::try_from(reply.list(key)?)
        else {
            return Err(Reply::unexpected(key));
        };
        let holder = Holder {
            token: String::from_utf8_lossy(&token).into_owned(),
            time_left: u64::try_from(left).ok().map(Duration::from_millis),
            exclusive: alone.is_yes(),
        };
        Ok(Self { holder, token })
    }
}

impl Gate {
    pub(super) async fn holders(&self, id: impl Id) -> Result<Vec<Holder>> {
        self.report(async { self.look(self.scope.key(&id)?).await }).await
    }

    /// Releases the holders by their tokens, so neither a resend nor a delay can hit their successors.
    pub(super) async fn evict(&self, id: impl Id) -> Result<Vec<Holder>> {
        self.report(async {
            let key = self.scope.key(&id)?;
            let seen = self.look(key.clone()).await?;
            let releases: Vec<_> =
                seen.iter().map(|seen| Ok(self.scripts.release(key.clone(), &seen.token))).collect();
            self.scope.engine().call_all(releases.into_iter(), |_, _| Ok(())).await?;
            Ok(seen)
        })
        .await
    }

    async fn look(&self, key: Key) -> Result<Vec<Sighting>> {
        let read = |reply: Reply, key: &Key| {
            reply.list(key)?.into_iter().map(|holder| Sighting::read(holder, key)).collect()
        };
        self.scope.engine().call(Request::new(self.scripts.holders, key), read).await
    }

    async fn report(&self, call: impl Future<Output = Result<Vec<Sighting>>>) -> Result<Vec<Holder>> {
        let timer = self.scope.meter().timer();
        let seen = timer.finish(call.await, |_| Outcome::Done)?;
        Ok(seen.into_iter().map(|seen| seen.holder).collect())
    }
}
