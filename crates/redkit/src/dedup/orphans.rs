//! Marks whose caller never got its answer. They are taken back, or their ids would pass for repeats.

use std::sync::Arc;
use std::time::Instant;
use std::vec::IntoIter;

use foldhash::HashMap;
use parking_lot::{Mutex, RwLock};

use super::ops;
use crate::engine::{Engine, Request, WINDOW};
use crate::error::{ErrorKind, Result};
use crate::key::Key;
use crate::lease::Runtime;
use crate::token::Token;

/// The marks of one name that this client has yet to take back.
#[derive(Default)]
pub(super) struct Orphans(RwLock<HashMap<Key, Vec<Token>>>);

impl Orphans {
    /// Takes back any orphans among `keys` now, since a new call could overtake a withdrawal that is
    /// waiting for its next try.
    pub(super) async fn clear(&self, engine: &Engine, keys: &[Key]) -> Result<()> {
        let withdrawals = self.withdrawals(keys);
        if withdrawals.is_empty() {
            return Ok(());
        }
        let cleared = engine.call_all(withdrawals.into_iter().map(Ok), |_, _| Ok(())).await;
        // Whatever became of the withdrawal, the caller's own call was never sent.
        cleared.map(drop).map_err(|error| match error.kind() {
            ErrorKind::OutcomeUnknown => error.with_kind(ErrorKind::Unavailable),
            _ => error,
        })
    }

    fn withdrawals(&self, keys: &[Key]) -> Vec<Request> {
        let orphans = self.0.read();
        let marks = keys.iter().filter_map(|key| orphans.get_key_value(key));
        marks.flat_map(|(key, tokens)| tokens.iter().map(|token| withdrawal(key, token))).collect()
    }
}

fn withdrawal(key: &Key, token: &Token) -> Request {
    Request::new(&ops::WITHDRAW, key.clone()).arg(token)
}

/// Takes back the marks of one call.
pub(super) struct Retreat {
    pub(super) runtime: Arc<Runtime>,
    pub(super) orphans: Arc<Orphans>,
    pub(super) token: Token,
    /// When the marks would have expired anyway.
    pub(super) until: Instant,
}

impl Retreat {
    /// Lists `key` as an orphan for as long as the result lives.
    pub(super) fn orphan(self: &Arc<Self>, key: Key) -> Orphan {
        self.orphans.0.write().entry(key.clone()).or_default().push(self.token.clone());
        Orphan { retreat: self.clone(), key }
    }
}

/// One mark that may have to be taken back.
pub(super) struct Orphan {
    retreat: Arc<Retreat>,
    key: Key,
}

impl Drop for Orphan {
    fn drop(&mut self) {
        let mut orphans = self.retreat.orphans.0.write();
        let Some(tokens) = orphans.get_mut(&self.key) else { return };
        tokens.retain(|token| *token != self.retreat.token);
        if tokens.is_empty() {
            orphans.remove(&self.key);
        }
        if orphans.is_empty() {
            orphans.shrink_to_fit();
        }
    }
}

/// Withdraws `orphans` in the background, a window at a time, so that any number fit the client's queue.
pub(super) fn withdraw(orphans: Vec<Orphan>) {
    let at_once = orphans.len().min(WINDOW);
    let rest = Arc::new(Mutex::new(orphans.into_iter()));
    (0..at_once).for_each(|_| withdraw_next(rest.clone()));
}

fn withdraw_next(rest: Arc<Mutex<IntoIter<Orphan>>>) {
    let Some(orphan) = rest.lock().next() else { return };
    let retreat = orphan.retreat.clone();
    retreat.runtime.engine.insist_then(
        withdrawal(&orphan.key, &retreat.token),
        retreat.until,
        move |result| {
            drop(orphan);
            // An error is final: the marks have expired, or the client has closed.
            if result.is_ok() {
                withdraw_next(rest);
            }
        },
    );
}
