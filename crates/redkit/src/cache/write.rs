//! Overwriting and invalidating.

use std::iter::repeat_n;
use std::pin::pin;
use std::slice;
use std::time::Duration;

use futures_util::TryStreamExt;
use futures_util::future::join_all;
use scopeguard::ScopeGuard;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::entry::{self, lease_key};
use super::policy::Policy;
use super::read::Fallback;
use super::shared::Invalidation;
use super::{Cache, ops};
use crate::engine::{Reply, Request, WINDOW};
use crate::error::{Error, Result};
use crate::key::{Id, Key};
use crate::observe::Outcome;

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Cache<T> {
    /// Stores `value`, and cancels any load of `id` that is under way.
    ///
    /// After a database write prefer [`invalidate`](Self::invalidate): two writers' `set`s can arrive in
    /// another order than their commits.
    ///
    /// If the call fails in Redis or the future is dropped, `id` is invalidated in the background.
    pub async fn set(&self, id: impl Id, value: &T) -> Result<()> {
        self.counted(async {
            let policy = self.policy()?;
            let key = self.scope.key(&id)?;
            let json = self.scope.encode(&key, value)?;
            let unless_stored =
                scopeguard::guard((), |()| drop(self.remove_entries(slice::from_ref(&key), policy)));
            let header = self.stamp(policy, Fallback::None).await?;
            let header =
                header.ok_or_else(|| Error::refused("the server has no room for a tag").about(&key))?;
            let stored = entry::join(&header, json);
            let request = Request::new(&ops::SET, key.clone()).item_key(&lease_key(&key));
            self.scope.engine().send(request.payload(stored).arg(policy.lifetime(true))).await?;
            ScopeGuard::into_inner(unless_stored);
            self.shared.forget_copy(&key);
            Ok(())
        })
        .await
    }

    /// Removes what is cached for `id`. Call it after the database write has been committed.
    ///
    /// After `Ok`, no load that began earlier is stored, or handed to a caller that begins later. Just
    /// after a failover it takes up to 2 s longer, until no client reads from the old primary.
    ///
    /// If the call fails or the future is dropped, it is retried in the background, and until it lands
    /// this client takes `id` straight to the loader.
    pub async fn invalidate(&self, id: impl Id) -> Result<()> {
        self.counted(async { self.remove_entries(&[self.scope.key(&id)?], self.policy()?).landed().await })
            .await
    }

    /// [Invalidates](Self::invalidate) each of `ids`. If one of them is invalid, nothing is sent.
    ///
    /// If the call fails or the future is dropped, all that have not landed are retried in the background.
    pub async fn invalidate_many(&self, ids: &[impl Id]) -> Result<()> {
        self.counted(async {
            let policy = self.policy()?;
            let (keys, length) = (self.scope.all_keys(ids)?, self.scope.engine().page_length());
            let mut unsent = scopeguard::guard(keys.chunks(length), |unsent| {
                unsent.for_each(|page| drop(self.remove_entries(page, policy)));
            });
            while unsent.len() > 0 {
                let window = unsent.by_ref().take(WINDOW / length);
                for invalidation in window.map(|page| self.remove_entries(page, policy)).collect::<Vec<_>>() {
                    invalidation.landed().await?;
                }
            }
            Ok(())
        })
        .await
    }

    /// [Invalidates](Self::invalidate) every entry of this cache that was stored through a handle
    /// [`tagged`](Self::tagged) with `tag`. It deletes one key, however many entries there are.
    ///
    /// If the call fails or the future is dropped, it is retried in the background, and until it lands
    /// this client counts those entries as misses.
    pub async fn invalidate_tag(&self, tag: impl Id) -> Result<()> {
        self.counted(async {
            let policy = self.policy()?;
            let key = self.tag_key(&tag)?;
            self.remove(slice::from_ref(&key), Request::new(&ops::REMOVE, key.clone()), policy).landed().await
        })
        .await
    }

    /// [Invalidates](Self::invalidate) every entry of this cache. It scans the keys of each primary twice,
    /// or in a Cluster four times, in short steps, so it takes time in proportion to them and does not hold
    /// the server up.
    ///
    /// If the call fails or the future is dropped, some entries stay. It is safe to call again.
    pub async fn clear(&self) -> Result<()> {
        self.counted(async {
            let (engine, stem) = (self.scope.engine(), self.policy().and(self.scope.stem())?);
            let _at_the_end = scopeguard::guard((), |()| self.shared.forget_copies());
            let mut has_removed = false;
            let removing = async {
                // Leases first: a load that escapes their scan has stored its entry before the next begins.
                // In a Cluster each twice, as a key can migrate to a node that has just been scanned.
                let (leases, passes) = (entry::lease_stem(stem), if engine.is_one_server() { 1 } else { 2 });
                for scanned in repeat_n(&leases, passes).chain(repeat_n(stem, passes)) {
                    let mut pages = pin!(engine.scan(scanned));
                    while let Some(keys) = pages.try_next().await.map_err(|error| error.about(stem))? {
                        let removals: Vec<_> =
                            keys.into_iter().map(|key| Ok(Request::new(&ops::REMOVE, key))).collect();
                        has_removed |=
                            !engine.call_all(removals.into_iter(), |_, _| Ok(())).await?.is_empty();
                    }
                }
                Ok::<_, Error>(())
            };
            removing.await.map_err(|error| if has_removed { error.after_other_writes() } else { error })
        })
        .await
    }

    /// The header for entries that are loaded from now on, with the present version of each of this
    /// handle's tags. `None` if the server can store nothing.
    pub(super) async fn stamp(&self, policy: &Policy, fallback: Fallback) -> Result<Option<Vec<u8>>> {
        if self.tags.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let runtime = self.scope.runtime();
        let stamps = join_all(self.tags.iter().map(|tag| {
            let request = Request::new(&ops::STAMP, tag.clone()).batch_arg(policy.longest_life());
            runtime.engine.call(fallback.apply(request.arg(runtime.tokens.next())), |reply, tag| {
                let Reply::Bytes(version) = reply else { return Ok(None) };
                Ok(Some((tag.clone(), String::from_utf8(version).map_err(|_| Reply::unexpected(tag))?)))
            })
        }));
        let stamps = stamps.await.into_iter().collect::<Result<Option<Vec<_>>>>()?;
        stamps.map(|stamps| entry::header(self.scope.stem()?, &stamps)).transpose()
    }

    async fn counted<R>(&self, write: impl Future<Output = Result<R>>) -> Result<R> {
        let timer = self.scope.meter().timer();
        let written = write.await;
        if written.is_ok() {
            self.scope.engine().mandate().handover().await;
        }
        timer.finish(written, |_| Outcome::Done)
    }

    /// `keys` are a page, and at least one.
    fn remove_entries(&self, keys: &[Key], policy: &Policy) -> Invalidation {
        let request = Request::new(&ops::REMOVE, keys[0].clone()).item_key(&lease_key(&keys[0]));
        let request =
            keys[1..].iter().fold(request, |request, key| request.item_key(key).item_key(&lease_key(key)));
        self.remove(keys, request, policy)
    }

    fn remove(&self, keys: &[Key], request: Request, policy: &Policy) -> Invalidation {
        self.shared.invalidate(
            self.scope.engine(),
            keys,
            request,
            Duration::from_millis(policy.longest_life()),
        )
    }
}
