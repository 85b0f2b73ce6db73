//! Reading values.

use std::time::Duration;

use futures_util::future::try_join_all;

use super::{Lifetime, Values, ops};
use crate::engine::{PAGE, Reply, Request, WINDOW};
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
        let meter = self.scope.meter();
        let values = self.read_many(ids).await.inspect_err(|error| meter.count(error.kind().into(), 1))?;
        let hits = values.iter().flatten().count();
        meter.count(Outcome::Hit, hits as u64);
        meter.count(Outcome::Miss, (values.len() - hits) as u64);
        Ok(values)
    }

    async fn read_many(&self, ids: &[impl Id]) -> Result<Vec<Option<T>>> {
        let mut values = Vec::with_capacity(self.scope.stem().map(|_| ids.len())?);
        for window in ids.chunks(WINDOW) {
            let keys = self.scope.all_keys(window)?;
            values.extend(
                try_join_all(keys.chunks(PAGE).map(|page| self.read_page(page))).await?.into_iter().flatten(),
            );
        }
        Ok(values)
    }

    async fn read_page(&self, keys: &[Key]) -> Result<Vec<Option<T>>> {
        let engine = self.scope.engine();
        if let Some((first, rest)) = keys.split_first().filter(|_| engine.is_one_server()) {
            let replies = engine.call(Request::for_page(&ops::GET_PAGE, first, rest), Reply::list);
            // `MGET` shows a key of another type as absent; the count gives it away.
            let existing =
                engine.call(Request::for_page(&ops::COUNT_PAGE, first, rest), |count, key| count.int(key));
            let replies = replies.await?;
            let strings = replies.iter().filter(|reply| !matches!(reply, Reply::Nil)).count();
            if replies.len() == keys.len() && existing.await? == strings as i64 {
                let mut values = Vec::with_capacity(keys.len());
                for (reply, key) in replies.into_iter().zip(keys) {
                    values.push(self.decode(reply, key)?);
                }
                return Ok(values);
            }
        }
        let requests = keys.iter().map(|key| Ok(Request::new(&ops::GET, key.clone())));
        engine.call_all(requests, |reply, key| self.decode(reply, key)).await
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
            let key = self.scope.key(&id)?;
            let ttl = Span::ttl(&key, ttl)?;
            Ok(Request::new(&ops::GET_AND_EXTEND, key).arg("PX").arg(ttl))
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
