//! Typed values, one key each.

mod lifetime;
mod ops;
mod read;
mod write;

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use lifetime::Lifetime;

use crate::client::{Redkit, Scope};
use crate::codec::Format;
use crate::key::Kind;
use crate::span::DEFAULT_TTL;

/// The values of one name, one for each id, stored as JSON.
///
/// A write is never sent twice: if its reply is lost, it is
/// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown).
///
/// ```
/// # use std::time::Duration;
/// # #[tokio::main] async fn main() -> redkit::Result<()> {
/// # let kit = redkit::testing::kit().await?;
/// let scores = kit.values::<u32>("score");
/// scores.set("ada", &42, Duration::from_secs(60)).await?;
/// assert_eq!(scores.get_many(&["ada", "bob"]).await?, [Some(42), None]);
/// # Ok(()) }
/// ```
pub struct Values<T> {
    scope: Scope,
    format: Format<T>,
    ttl: Duration,
}

impl Redkit {
    /// The values called `name`, at the keys `prefix:name:id`. The name may have dots, as in
    /// `billing.invoice`, and cannot be one that another pattern's keys start with, such as `lock`.
    pub fn values<T: Serialize + DeserializeOwned>(&self, name: &str) -> Values<T> {
        Values { scope: self.scope(Kind::Value, name), format: Format::JSON, ttl: DEFAULT_TTL }
    }
}

impl<T> Values<T> {
    /// How long a value stored by [`put`](Self::put) lives. Default: 30 minutes.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { ttl, ..self }
    }

    /// Puts a SHA-256 of each id into its key, for ids that are secrets.
    #[must_use]
    pub fn hashed_ids(self) -> Self {
        Self { scope: self.scope.hashed_ids(), ..self }
    }
}

impl Values<String> {
    /// Stores text byte for byte, without JSON's quotes, for tokens and for keys that other programs use.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> redkit::Result<()> {
    /// # let kit = redkit::testing::kit().await?;
    /// let codes = kit.values::<String>("code").text();
    /// codes.put("ada", &"493817".into()).await?;
    /// assert_eq!(kit.values::<u32>("code").get("ada").await?, Some(493_817));
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn text(self) -> Self {
        Self { format: Format::TEXT, ..self }
    }
}

impl<T> Clone for Values<T> {
    fn clone(&self) -> Self {
        Self { scope: self.scope.clone(), ..*self }
    }
}

impl<T> fmt::Debug for Values<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Values").field("scope", &self.scope).field("ttl", &self.ttl).finish_non_exhaustive()
    }
}
