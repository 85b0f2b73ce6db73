//! Writing and deleting values.

use std::time::Duration;

use super::{Values, ops};
use crate::engine::{Op, Request};
use crate::error::Result;
use crate::key::{Id, Key};
use crate::observe::Outcome;
use crate::span::Span;

impl<T> Values<T> {
    /// Stores the value for `ttl`, in place of whatever was there. If the future is dropped, the value may
    /// or may not have been stored.
    pub async fn set(&self, id: impl Id, value: &T, ttl: Duration) -> Result<()> {
        let request = || self.expiring(&ops::SET, &id, value, ttl);
        self.scope.call(request, |_, _| Ok(()), |()| Outcome::Done).await
    }

    /// As [`set`](Self::set), for the handle's [`ttl`](Self::ttl), which is 30 minutes unless changed.
    pub async fn put(&self, id: impl Id, value: &T) -> Result<()> {
        self.set(id, value, self.ttl).await
    }

    /// Stores each value under its id for `ttl`. Nothing is sent unless every id and value is acceptable.
    /// It is not atomic: if Redis fails or the future is dropped, some may have been stored.
    pub async fn set_many(&self, entries: &[(impl Id, T)], ttl: Duration) -> Result<()> {
        let requests = entries.iter().map(|(id, value)| self.expiring(&ops::SET, id, value, ttl));
        self.scope.call_built(requests.collect(), |_, _| Ok(()), Outcome::Done).await.map(drop)
    }

    /// Stores the value for `ttl` unless the id is taken. Of any number of racers one gets `true`, and
    /// `false` only ever means that something is there.
    ///
    /// If the future is dropped, the value may or may not have been stored. [`Dedup`](crate::Dedup) takes
    /// its mark back in that case, and also survives a lost reply.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # #[tokio::main] async fn main() -> redkit::Result<()> {
    /// # let kit = redkit::testing::kit().await?;
    /// let (coupons, day) = (kit.values::<u32>("coupon"), Duration::from_secs(86_400));
    /// assert!(coupons.set_if_absent(("spring", "ada"), &10, day).await?);
    /// assert!(!coupons.set_if_absent(("spring", "ada"), &20, day).await?);
    /// # Ok(()) }
    /// ```
    pub async fn set_if_absent(&self, id: impl Id, value: &T, ttl: Duration) -> Result<bool> {
        self.create(|| self.expiring(&ops::SET_IF_ABSENT, &id, value, ttl)).await
    }

    /// As [`set_if_absent`](Self::set_if_absent), with no expiry.
    ///
    /// **Use with care:** the key stays until someone deletes it. Never make a lock of it, because a
    /// holder that dies would keep it for ever; use [`Locks`](crate::Locks).
    pub async fn set_if_absent_forever(&self, id: impl Id, value: &T) -> Result<bool> {
        self.create(|| self.storing(&ops::SET_IF_ABSENT, self.scope.key(&id)?, value)).await
    }

    /// Stores the value for `ttl` only if there is one already, and says whether there was. If the future
    /// is dropped, it may or may not have been replaced.
    pub async fn replace(&self, id: impl Id, value: &T, ttl: Duration) -> Result<bool> {
        self.scope.write(|| Ok(self.expiring(&ops::SET, &id, value, ttl)?.arg("XX"))).await
    }

    /// Has the value live for `ttl` from now, and says whether there is one. If the future is dropped, the
    /// lifetime may or may not have been set.
    pub async fn expire(&self, id: impl Id, ttl: Duration) -> Result<bool> {
        let request = || {
            let key = self.scope.key(&id)?;
            let ttl = Span::ttl(&key, ttl)?;
            Ok(Request::new(&ops::EXPIRE, key).arg(ttl))
        };
        self.scope.write(request).await
    }

    /// Deletes the value, and says whether there was one. If the future is dropped, it may or may not have
    /// been deleted.
    pub async fn delete(&self, id: impl Id) -> Result<bool> {
        self.scope.write(|| Ok(Request::new(&ops::DELETE, self.scope.key(&id)?))).await
    }

    /// Deletes the values, and says how many there were. It is not atomic: if Redis fails or the future is
    /// dropped, some may have been deleted.
    pub async fn delete_many(&self, ids: &[impl Id]) -> Result<usize> {
        self.scope.delete_all(&ops::DELETE, ids).await
    }

    async fn create(&self, set: impl FnOnce() -> Result<Request>) -> Result<bool> {
        self.scope.call(|| Ok(set()?.arg("NX")), |reply, _| Ok(reply.is_yes()), Outcome::first).await
    }

    fn storing(&self, op: &'static Op, key: Key, value: &T) -> Result<Request> {
        let bytes = (self.format.encode)(&key, value)?;
        self.scope.check_size(&key, bytes.len())?;
        Ok(Request::new(op, key).payload(bytes))
    }

    fn expiring(&self, op: &'static Op, id: &impl Id, value: &T, ttl: Duration) -> Result<Request> {
        let key = self.scope.key(id)?;
        let ttl = Span::ttl(&key, ttl)?;
        Ok(self.storing(op, key, value)?.arg("PX").arg(ttl))
    }
}
