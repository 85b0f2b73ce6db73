//! Counted calls, for the methods that are one request, or one for each id.

use super::Scope;
use crate::engine::{Op, Reply, Request};
use crate::error::Result;
use crate::key::{Id, Key};
use crate::observe::Outcome;

impl Scope {
    /// The keys of all these ids, or the first error.
    pub(crate) fn all_keys(&self, ids: &[impl Id]) -> Result<Vec<Key>> {
        let mut keys = Vec::with_capacity(self.stem().map(|_| ids.len())?);
        for id in ids {
            keys.push(self.key(id)?);
        }
        Ok(keys)
    }

    /// Builds a request, sends it, reads its reply, and counts how that ended.
    pub(crate) async fn call<T>(
        &self,
        request: impl FnOnce() -> Result<Request>,
        read: impl FnOnce(Reply, &Key) -> Result<T>,
        outcome: impl FnOnce(&T) -> Outcome,
    ) -> Result<T> {
        let timer = self.meter().timer();
        let result = async { self.engine().call(request()?, read).await }.await;
        timer.finish(result, outcome)
    }

    /// As [`call`](Self::call) for any number of requests. Each answer is counted, or else the one error.
    pub(crate) async fn call_all<T>(
        &self,
        requests: impl Iterator<Item = Result<Request>>,
        read: impl FnMut(Reply, &Key) -> Result<T>,
        outcome: impl Fn(&T) -> Outcome,
    ) -> Result<Vec<T>> {
        let answers = async {
            self.stem()?;
            self.engine().call_all(requests, read).await
        };
        let answers = answers.await.inspect_err(|error| self.meter().count(error.kind().into(), 1))?;
        answers.iter().for_each(|answer| self.meter().count(outcome(answer), 1));
        Ok(answers)
    }

    /// A write whose reply is yes or no.
    pub(crate) async fn write(&self, request: impl FnOnce() -> Result<Request>) -> Result<bool> {
        self.call(request, |reply, _| Ok(reply.is_yes()), |_| Outcome::Done).await
    }

    /// As [`call_all`](Self::call_all) for requests that were all built first, so that one bad id or value
    /// stops them all.
    pub(crate) async fn call_built<T>(
        &self,
        requests: Result<Vec<Request>>,
        read: impl FnMut(Reply, &Key) -> Result<T>,
        outcome: Outcome,
    ) -> Result<Vec<T>> {
        let requests = requests.inspect_err(|error| self.meter().count(error.kind().into(), 1))?;
        self.call_all(requests.into_iter().map(Ok), read, move |_| outcome).await
    }

    /// Deletes the keys of `ids` with `op`, a page at a time, and says how many there were.
    pub(crate) async fn delete_all(&self, op: &'static Op, ids: &[impl Id]) -> Result<usize> {
        let deleted = async {
            let keys = self.all_keys(ids)?;
            let pages = keys.chunks(self.engine().page_length()).filter_map(<[Key]>::split_first);
            let requests: Vec<_> =
                pages.map(|(first, rest)| Ok(Request::for_page(op, first, rest))).collect();
            self.engine().call_all(requests.into_iter(), |reply, key| reply.int(key)).await
        };
        let deleted = deleted.await.inspect_err(|error| self.meter().count(error.kind().into(), 1))?;
        self.meter().count(Outcome::Done, ids.len() as u64);
        Ok(deleted.into_iter().map(|count| usize::try_from(count).unwrap_or(0)).sum())
    }
}
