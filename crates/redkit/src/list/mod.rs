//! A plain Redis list: pushed on the left, popped on the right.

mod ops;
mod pop;
mod receipt;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use receipt::Receipts;
use serde::Serialize;

use crate::client::{Redkit, Scope};
use crate::engine::Request;
use crate::error::Result;
use crate::key::Kind;
use crate::observe::Outcome;

/// Items in order, each delivered at most once. Programs in other languages can share it, with `LPUSH` and
/// `RPOP` of JSON.
///
/// An item is gone once it is popped. For work that must survive its worker, use a [`Queue`](crate::Queue).
///
/// ```
/// # #[tokio::main] async fn main() -> redkit::Result<()> {
/// # let kit = redkit::testing::kit().await?;
/// let views = kit.list::<u64>("view");
/// views.push_many(&[7, 8]).await?;
/// assert_eq!(views.pop().await?, 7);
/// assert_eq!(views.len().await?, 1);
/// # Ok(()) }
/// ```
pub struct List<T> {
    scope: Scope,
    receipts: Arc<Receipts>,
    items: PhantomData<fn() -> T>,
}

impl Redkit {
    /// The list called `name`, at the key `prefix:list:name`.
    pub fn list<T>(&self, name: &str) -> List<T> {
        let scope = self.scope(Kind::List, name);
        List { receipts: scope.state(Receipts::default), scope, items: PhantomData }
    }
}

impl<T: Serialize> List<T> {
    /// Adds an item at the back. It is never sent twice, so a lost reply is
    /// [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown).
    ///
    /// If the future is dropped, the item has been added once or not at all.
    pub async fn push(&self, item: &T) -> Result<()> {
        self.scope.call(|| self.push_request(item), |_, _| Ok(()), |()| Outcome::Pushed).await
    }

    /// Adds any number of items, in order. If one cannot be encoded, none is sent.
    ///
    /// It is not atomic: after [`OutcomeUnknown`](crate::ErrorKind::OutcomeUnknown), or if the future is
    /// dropped, some of the items may have been added.
    pub async fn push_many(&self, items: &[T]) -> Result<()> {
        let requests = items.iter().map(|item| self.push_request(item)).collect();
        self.scope.call_built(requests, |_, _| Ok(()), Outcome::Pushed).await.map(drop)
    }

    fn push_request(&self, item: &T) -> Result<Request> {
        let key = self.scope.stem()?;
        Ok(Request::new(&ops::PUSH, key.clone()).payload(self.scope.encode(key, item)?))
    }
}

impl<T> List<T> {
    /// How many items wait. It changes nothing, so the future can be dropped.
    pub async fn len(&self) -> Result<u64> {
        let timer = self.scope.meter().timer();
        timer.finish(self.length().await, |_| Outcome::Done)
    }

    /// Whether no item waits. It changes nothing, so the future can be dropped.
    pub async fn is_empty(&self) -> Result<bool> {
        Ok(self.len().await? == 0)
    }

    async fn length(&self) -> Result<u64> {
        let request = Request::new(&ops::LENGTH, self.scope.stem()?.clone());
        self.scope.engine().call(request, |reply, key| reply.int(key).map(i64::unsigned_abs)).await
    }
}

impl<T> Clone for List<T> {
    fn clone(&self) -> Self {
        Self { scope: self.scope.clone(), receipts: self.receipts.clone(), items: PhantomData }
    }
}

impl<T> fmt::Debug for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("List").field("key", &self.scope).finish()
    }
}
