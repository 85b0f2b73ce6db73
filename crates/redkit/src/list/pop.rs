//! Taking items off a list, so that none is lost to a caller who has stopped waiting.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::{List, ops};
use crate::client::Scope;
use crate::codec;
use crate::engine::{Answer, Engine, Lookout, Reply, Request, Sign};
use crate::error::{Error, ErrorKind, Result};
use crate::key::Key;
use crate::observe::Outcome;

/// The most items that one command pops.
const MOST_PER_POP: usize = 1024;
/// How long an item that nobody received is offered back to an absent server.
const PUT_BACK_WITHIN: Duration = Duration::from_secs(60);
/// For so long after one item, `pop` goes for the next without looking first.
const STREAK: Duration = Duration::from_millis(100);

/// What a client's calls of `pop` on one list share.
#[derive(Default)]
struct Waiters {
    lookout: Lookout,
    last_served: Mutex<Option<Instant>>,
}

impl<T: DeserializeOwned> List<T> {
    /// Takes the oldest item. `None` always means that the list is empty.
    ///
    /// An item that does not decode is moved to a list of its own, which the
    /// [`Decode`](ErrorKind::Decode) error names. After [`OutcomeUnknown`](ErrorKind::OutcomeUnknown) an item
    /// may have been lost with its reply.
    ///
    /// Dropping the future puts back any item that it had just taken.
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
        let (timer, waiters) = (self.scope.meter().timer(), self.scope.state(Waiters::default));
        let item = self.wait_and_take(&waiters).await;
        *waiters.last_served.lock() = item.is_ok().then(Instant::now);
        timer.finish(item, |_| Outcome::Delivered)
    }

    /// Pops only when an item has just been seen, since a pop sent into an outage could lose one.
    async fn wait_and_take(&self, waiters: &Waiters) -> Result<T> {
        let (engine, key) = (self.scope.engine(), self.scope.stem()?);
        let is_streak = waiters.last_served.lock().is_some_and(|served| served.elapsed() < STREAK);
        if (is_streak || self.is_seen_filled().await?)
            && let Some(item) = self.take_unless_away().await?
        {
            return Ok(item);
        }
        let mut watch = waiters.lookout.lock().await;
        loop {
            let is_filled = watch.wait(engine, key, Sign::Item).await || self.is_seen_filled().await?;
            if is_filled && let Some(item) = self.take_unless_away().await? {
                return Ok(item);
            }
        }
    }

    async fn is_seen_filled(&self) -> Result<bool> {
        let length = self.scope.engine().ride_out(self.length().await).await?;
        Ok(length.is_some_and(|length| length > 0))
    }

    async fn take_unless_away(&self) -> Result<Option<T>> {
        match self.take(1).await {
            Err(error) if error.kind() == ErrorKind::Unavailable && !self.scope.engine().is_closed() => {
                Ok(None)
            }
            items => Ok(items?.pop()),
        }
    }

    async fn take(&self, most: usize) -> Result<Vec<T>> {
        let (scope, key) = (&self.scope, self.scope.stem()?);
        let mut popped = scopeguard::guard(Vec::new(), |items| put_back(scope.engine(), key, items));
        let mut failure = pop_into(scope, key, most, &mut popped).await.err();
        let mut items = Vec::with_capacity(popped.len());
        for json in scopeguard::ScopeGuard::into_inner(popped) {
            match codec::decode(key, &json) {
                Ok(item) => items.push(item),
                Err(error) => {
                    let aside = key.helper("undecoded");
                    put_back(scope.engine(), &aside, vec![json]);
                    let cause = format!("{}; it was moved to {aside}", error.cause());
                    failure = Some(Error::new(ErrorKind::Decode, cause).about(key));
                }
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

async fn pop_into(scope: &Scope, key: &Key, most: usize, popped: &mut Vec<Vec<u8>>) -> Result<()> {
    let undo = || {
        let (runtime, key) = (scope.runtime().clone(), key.clone());
        move |answer: Result<Answer>| {
            answer.into_iter().for_each(|answer| put_back(&runtime.engine, &key, items_of(answer.reply)));
        }
    };
    while popped.len() < most {
        let count = (most - popped.len()).min(MOST_PER_POP);
        let pop = scope.engine().send(Request::new(&ops::POP, key.clone()).arg(count));
        let items = items_of(pop.or_on_drop(undo).await?.reply);
        let is_drained = items.len() < count;
        popped.extend(items);
        if is_drained {
            break;
        }
    }
    Ok(())
}

fn items_of(reply: Reply) -> Vec<Vec<u8>> {
    let Reply::List(items) = reply else { return Vec::new() };
    items
        .into_iter()
        .filter_map(|item| if let Reply::Bytes(json) = item { Some(json) } else { None })
        .collect()
}

/// Makes `items` the next to be popped from `key`, in the background.
fn put_back(engine: &Engine, key: &Key, items: Vec<Vec<u8>>) {
    for item in items.into_iter().rev() {
        engine.insist(
            Request::new(&ops::PUT_BACK, key.clone()).payload(item),
            Instant::now() + PUT_BACK_WITHIN,
        );
    }
}
