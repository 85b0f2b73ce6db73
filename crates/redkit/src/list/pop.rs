//! Taking items off a list, so that none is lost with a reply or to a caller who has stopped waiting.

use futures_util::FutureExt;
use serde::de::DeserializeOwned;

use super::List;
use super::receipt::{Receipt, Receipts};
use crate::client::Scope;
use crate::codec;
use crate::engine::{Answer, Lookout, Reply, Sign, Ticket};
use crate::error::{Error, ErrorKind, Result};
use crate::key::Key;
use crate::observe::Outcome;

/// The most items that one call to Redis pops.
const MOST_PER_POP: usize = 1024;

impl<T: DeserializeOwned> List<T> {
    /// Takes the oldest item. `None` always means that the list is empty.
    ///
    /// An item that does not decode is moved to a list of its own, which the
    /// [`Decode`](ErrorKind::Decode) error names. A lost reply loses no item.
    ///
    /// If the call fails or the future is dropped, any item that it had taken is put back.
    pub async fn try_pop(&self) -> Result<Option<T>> {
        Ok(self.try_pop_many(1).await?.pop())
    }

    /// Takes up to `most` of the oldest items, in order. It fails as [`try_pop`](Self::try_pop) does, but
    /// only if it has no item to give; otherwise the failure is logged.
    ///
    /// Dropping the future puts back the items that it had taken.
    pub async fn try_pop_many(&self, most: usize) -> Result<Vec<T>> {
        let timer = self.scope.meter().timer();
        timer.finish(
            self.take(most).await,
            |items| if items.is_empty() { Outcome::Miss } else { Outcome::Delivered },
        )
    }

    /// Waits for an item, for as long as it takes and through any outage. Otherwise as
    /// [`try_pop`](Self::try_pop).
    ///
    /// Dropping the future puts back any item that it had just taken.
    pub async fn pop(&self) -> Result<T> {
        let timer = self.scope.meter().timer();
        timer.finish(self.wait_and_take().await, |_| Outcome::Delivered)
    }

    async fn wait_and_take(&self) -> Result<T> {
        let (engine, key) = (self.scope.engine(), self.scope.stem()?);
        let take_one = async || Ok(engine.ride_out(self.take(1).await).await?.and_then(|mut one| one.pop()));
        if let Some(item) = take_one().await? {
            return Ok(item);
        }
        let lookout = self.scope.state(Lookout::default);
        let mut watch = lookout.lock().await;
        loop {
            let is_filled = watch.wait(engine, key, Sign::Item).await
                || engine.ride_out(self.length().await).await?.is_some_and(|length| length > 0);
            if is_filled && let Some(item) = take_one().await? {
                return Ok(item);
            }
        }
    }

    async fn take(&self, most: usize) -> Result<Vec<T>> {
        let (scope, key) = (&self.scope, self.scope.stem()?);
        let mut haul = Haul { scope, key, popped: Vec::new(), under_way: None };
        let mut failure = haul.pop(&self.receipts, most).await.err();
        let mut items = Vec::new();
        for (receipt, popped) in haul.popped.drain(..) {
            let mut undecoded = Vec::new();
            for json in popped {
                match codec::decode(key, &json) {
                    Ok(item) => items.push(item),
                    Err(error) => {
                        undecoded.push(json);
                        let cause = format!("{}; it was moved to {}", error.cause(), aside(key));
                        failure = Some(Error::new(ErrorKind::Decode, cause).about(key));
                    }
                }
            }
            if !undecoded.is_empty() {
                undecoded.reverse();
                receipt.put_back(scope.engine(), &aside(key), undecoded);
            }
        }
        match failure {
            Some(error) if items.is_empty() => return Err(error),
            Some(error) => tracing::warn!(%error, "a pop of several items failed in part"),
            None => {}
        }
        Ok(items)
    }
}

fn aside(list: &Key) -> Key {
    list.helper("undecoded")
}

/// What one call has taken so far. Whatever is still here when it is dropped is put back.
struct Haul<'a> {
    scope: &'a Scope,
    key: &'a Key,
    popped: Vec<(Receipt, Vec<Vec<u8>>)>,
    under_way: Option<(Receipt, Ticket)>,
}

impl Haul<'_> {
    async fn pop(&mut self, receipts: &Receipts, mut most: usize) -> Result<()> {
        let engine = self.scope.engine();
        while most > 0 {
            let (receipt, asked) = (receipts.issue(self.scope, self.key), most.min(MOST_PER_POP));
            let ticket = engine.send(receipt.pop(engine, asked));
            let answer = (&mut self.under_way.insert((receipt, ticket)).1).await;
            let Some((receipt, _)) = self.under_way.take() else { break };
            if self.note(receipt, Some(answer))? < asked {
                break;
            }
            most -= asked;
        }
        Ok(())
    }

    /// Keeps the items of `answer`, and says how many it has. A pop without any is ended if a try of it
    /// may have taken some, or may yet.
    fn note(&mut self, receipt: Receipt, answer: Option<Result<Answer>>) -> Result<usize> {
        let (items, is_in_doubt) = match answer {
            Some(Ok(answer)) => (Ok(items_of(answer.reply)), answer.resent),
            Some(Err(error)) => (Err(error.clone()), error.kind() == ErrorKind::OutcomeUnknown),
            None => (Ok(Vec::new()), true),
        };
        let count = items.as_ref().map(Vec::len).map_err(Clone::clone);
        match items {
            Ok(items) if !items.is_empty() => self.popped.push((receipt, items)),
            _ if is_in_doubt => receipt.put_back(self.scope.engine(), self.key, Vec::new()),
            _ => {}
        }
        count
    }
}

impl Drop for Haul<'_> {
    fn drop(&mut self) {
        if let Some((receipt, ticket)) = self.under_way.take() {
            let _ =
                self.note(receipt, Some(ticket).filter(Ticket::is_admitted).and_then(Ticket::now_or_never));
        }
        for (receipt, items) in self.popped.drain(..).rev() {
            receipt.put_back(self.scope.engine(), self.key, items);
        }
    }
}

fn items_of(reply: Reply) -> Vec<Vec<u8>> {
    let Reply::List(items) = reply else { return Vec::new() };
    items
        .into_iter()
        .filter_map(|item| if let Reply::Bytes(json) = item { Some(json) } else { None })
        .collect()
}
