//! Hashes: named fields under one id, which expire together.

mod ops;

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::amount;
use crate::client::{Redkit, Scope};
use crate::codec;
use crate::codec::Format;
use crate::engine::{Reply, Request};
use crate::error::{Error, Result};
use crate::key::{Id, Key, Kind};
use crate::observe::Outcome;
use crate::span::{DEFAULT_TTL, Span};

const LONGEST_FIELD: usize = 1024;

/// The hashes of one name, one for each id. Field names are plain text and values are JSON.
///
/// A write is never sent twice: if its reply is lost, it is
/// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown).
///
/// ```
/// # use std::time::Duration;
/// # #[tokio::main] async fn main() -> redkit::Result<()> {
/// # let kit = redkit::testing::kit().await?;
/// let carts = kit.hashes::<u32>("cart").ttl(Duration::from_secs(86_400));
/// carts.put("ada", "tea", &2).await?;
/// carts.put("ada", "milk", &1).await?;
/// assert_eq!(carts.get("ada", "tea").await?, Some(2));
/// assert_eq!(carts.get_all("ada").await?.len(), 2);
/// # Ok(()) }
/// ```
pub struct Hashes<T> {
    scope: Scope,
    format: Format<T>,
    ttl: Duration,
}

impl Redkit {
    /// The hashes called `name`, at the keys `prefix:hash:name:id`.
    pub fn hashes<T: Serialize + DeserializeOwned>(&self, name: &str) -> Hashes<T> {
        Hashes { scope: self.scope(Kind::Hash, name), format: Format::JSON, ttl: DEFAULT_TTL }
    }
}

impl<T> Hashes<T> {
    /// How long a hash lives after the last change to any of its fields. Default: 30 minutes.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// Puts a SHA-256 of each id into its key, for ids that are secrets. Field names stay as they are.
    #[must_use]
    pub fn hashed_ids(self) -> Self {
        Self { scope: self.scope.hashed_ids(), ..self }
    }

    /// Stores one field. If the future is dropped, it may or may not have been stored.
    pub async fn put(&self, id: impl Id, field: &str, value: &T) -> Result<()> {
        let request = || {
            let key = self.key_of(&id, field)?;
            let bytes = (self.format.encode)(&key, value)?;
            self.scope.check_size(&key, bytes.len())?;
            Ok(self.change(key, "HSET")?.payload(bytes).arg(field))
        };
        self.scope.write(request).await.map(drop)
    }

    /// One field, or `None` if there is no such field or hash. It changes nothing, so the future can be
    /// dropped.
    pub async fn get(&self, id: impl Id, field: &str) -> Result<Option<T>> {
        let request = || Ok(Request::new(&ops::GET, self.key_of(&id, field)?).arg(field));
        let read = |reply: Reply, key: &Key| {
            reply.bytes(key)?.map(|bytes| (self.format.decode)(key, bytes)).transpose()
        };
        self.scope.call(request, read, Outcome::found).await
    }

    /// Every field as of one moment; empty if there is no such hash. The server does nothing else while it
    /// lists them, so keep such hashes to some thousands of fields. It changes nothing, so the future can
    /// be dropped.
    pub async fn get_all(&self, id: impl Id) -> Result<HashMap<String, T>> {
        let request = || Ok(Request::new(&ops::GET_ALL, self.scope.key(&id)?));
        let outcome = |all: &HashMap<_, _>| if all.is_empty() { Outcome::Miss } else { Outcome::Hit };
        self.scope.call(request, |reply, key| self.decode_all(reply, key), outcome).await
    }

    /// Removes one field, and says whether it was there. If the future is dropped, it may or may not have
    /// been removed.
    pub async fn remove(&self, id: impl Id, field: &str) -> Result<bool> {
        self.scope.write(|| Ok(self.change(self.key_of(&id, field)?, "HDEL")?.arg("").arg(field))).await
    }

    /// Deletes the whole hash, and says whether there was one. If the future is dropped, it may or may not
    /// have been deleted.
    pub async fn delete(&self, id: impl Id) -> Result<bool> {
        self.scope.write(|| Ok(Request::new(&ops::DELETE, self.scope.key(&id)?))).await
    }

    /// The key of `id`, once `field` has been found acceptable.
    fn key_of(&self, id: &impl Id, field: &str) -> Result<Key> {
        let key = self.scope.key(id)?;
        match field.len() {
            0 => Err(Error::invalid("the field name is empty").about(key)),
            1..=LONGEST_FIELD => Ok(key),
            _ => Err(Error::invalid("the field name is longer than 1 KiB").about(key)),
        }
    }

    fn change(&self, key: Key, command: &str) -> Result<Request> {
        let ttl = Span::ttl(&key, self.ttl)?;
        Ok(Request::new(&ops::WRITE, key).batch_arg(ttl).batch_arg(command))
    }

    fn decode_all(&self, reply: Reply, key: &Key) -> Result<HashMap<String, T>> {
        let mut parts = reply.list(key)?.into_iter();
        let mut fields = HashMap::with_capacity(parts.len() / 2);
        while let (Some(Reply::Bytes(name)), Some(Reply::Bytes(value))) = (parts.next(), parts.next()) {
            fields.insert((Format::TEXT.decode)(key, name)?, (self.format.decode)(key, value)?);
        }
        Ok(fields)
    }
}

impl Hashes<i64> {
    /// Adds `by`, which may be negative, to a field that starts at 0, and returns the sum. If the future is
    /// dropped, it was added once or not at all.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> redkit::Result<()> {
    /// # let kit = redkit::testing::kit().await?;
    /// let reactions = kit.hashes::<i64>("reaction");
    /// assert_eq!(reactions.increment(("post", 7), "likes", 1).await?, 1);
    /// # Ok(()) }
    /// ```
    pub async fn increment(&self, id: impl Id, field: &str, by: i64) -> Result<i64> {
        let request = || {
            let key = self.key_of(&id, field)?;
            amount::or_zero("size of the step", by.unsigned_abs()).map_err(|error| error.about(&key))?;
            Ok(self.change(key, "HINCRBY")?.arg(by).arg(field))
        };
        let read = |reply: Reply, key: &Key| codec::decode(key, &reply.bytes(key)?.unwrap_or_default());
        self.scope.call(request, read, |_| Outcome::Done).await
    }
}

impl Hashes<String> {
    /// Stores text byte for byte, without JSON's quotes.
    #[must_use]
    pub fn text(self) -> Self {
        Self { format: Format::TEXT, ..self }
    }
}

impl<T> Clone for Hashes<T> {
    fn clone(&self) -> Self {
        Self { scope: self.scope.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Hashes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hashes").field("scope", &self.scope).field("ttl", &self.ttl).finish_non_exhaustive()
    }
}
