//! Reading values.

use std::time::Duration;

use super::{Lifetime, Values, ops};
use crate::engine::{Reply, Request};
use crate::error::Result;
use crate::key::{Id, Key};
use crate::observe::Outcome;
use crate::span::Span;

impl<T> Values<T> {
    /// The value, or `None` if there is none. It changes nothing, so the future can be dropped.
    pub async fn get(&self, id: impl Id) -> Result<Option<T>> {
        let request = || Ok(Request::new(&ops::GET, self.scope.key(&id)?));
        self.scope.call(request, |reply, key| self.decode(reply, key), Outcome::found).await
    }

    /// The values of `ids` in the order asked, with `None` for each gap. One that cannot be read fails the
    /// call. It changes nothing, so the future can be dropped.
    pub async fn get_many(&self, ids: &[impl Id]) -> Result<Vec<Option<T>>> {
        let requests = self.scope.keys(ids).map(|key| Ok(Request::new(&ops::GET, key?)));
        self.scope.call_all(requests, |reply, key| self.decode(reply, key), Outcome::found).await
    }

    /// Reads the value and, in the same step, has it live for `ttl` from now: a session that lasts while
    /// it is used. If the future is dropped, the lifetime may or may not have been set.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main] async fn main() -> redkit::Result<()> {
    /// # let kit = redkit::testing::kit().await?;
    /// let logins = kit.values::<u64>("login").hashed_ids();
    /// logins.put("secret token", &7).await?;
    /// assert_eq!(logins.get_and_extend("secret token", Duration::from_secs(1800)).await?, Some(7));
    /// # Ok(()) }
    /// ```
    pub async fn get_and_extend(&self, id: impl Id, ttl: Duration) -> Result<Option<T>> {
        let request = || {
            let ttl = Span::positive("ttl", ttl)?;
            Ok(Request::new(&ops::GET_AND_EXTEND, self.scope.key(&id)?).arg("PX").arg(ttl))
        };
        self.scope.call(request, |reply, key| self.decode(reply, key), Outcome::found).await
    }

    /// How long the value has left. It changes nothing, so the future can be dropped.
    pub async fn lifetime(&self, id: impl Id) -> Result<Lifetime> {
        let request = || Ok(Request::new(&ops::LIFETIME, self.scope.key(&id)?));
        self.scope.call(request, Lifetime::read, |_| Outcome::Done).await
    }

    fn decode(&self, reply: Reply, key: &Key) -> Result<Option<T>> {
        reply.bytes(key)?.map(|bytes| (self.format.decode)(key, bytes)).transpose()
    }
}
