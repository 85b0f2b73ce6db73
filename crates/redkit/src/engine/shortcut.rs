//! Native commands in place of a script's usual case. Each either does all that the script would have done,
//! or leaves the call to the script.

use std::vec::IntoIter;

use foldhash::{HashSet, HashSetExt};
use redis::Value;

use super::batch::{Batch, address_of};
use super::entry::Entry;
use super::op::Native;
use crate::topology::server_words;

/// For fewer calls, the server gains too little to risk a second round trip.
const FEWEST_TO_INSERT: usize = 16;
/// A transaction and each command in it cost the server as much as Lua's copying of this many bytes.
const TRANSACTION_BYTES: usize = 8192;
const COMMAND_BYTES: usize = 512;

/// How a whole batch leaves.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shortcut {
    Take(Native),
    /// [`Native::Insert`] for all its calls or none, in one `MSETEX`.
    InsertAll,
    /// The script, and then a command that only shows whether the shortcut would work. Finding out by
    /// failing would let later calls overtake a clean-up, or add jobs outside their transaction.
    Try(Native),
}

/// What a shortcut has made of one call.
pub(super) enum Attempt {
    Answered(Value),
    /// The script is to take over. True if the shortcut may have had its effect.
    Passed(bool),
}

/// What a link has learnt of its node.
pub(super) struct Shortcuts {
    /// Until the node shows that it lacks `SET … IFEQ`, or `MSETEX`.
    can_swap: bool,
    can_insert_all: bool,
    can_delete: Option<bool>,
    can_append: Option<bool>,
    /// The ops that insert, and whose latest batch held only new keys, so that the next is likely to.
    with_new_keys: HashSet<usize>,
}

impl Shortcuts {
    pub(super) fn new() -> Self {
        Self {
            can_swap: true,
            can_insert_all: true,
            can_delete: None,
            can_append: None,
            with_new_keys: HashSet::new(),
        }
    }

    pub(super) fn choose(&self, batch: &Batch) -> Option<Shortcut> {
        let (native, calls) = (batch.first().request().native?, batch.entries.len());
        let is_distinct = || {
            let mut keys = HashSet::with_capacity(calls);
            batch.requests().all(|request| keys.insert(&request.key))
        };
        // Only the script can tell a resend from a first try, and a second round trip would let later calls
        // overtake it.
        if !batch.entries.iter().all(Entry::is_untried) {
            return None;
        }
        let works = match native {
            Native::Swap => Some(self.can_swap),
            Native::Insert => {
                let pays = calls >= FEWEST_TO_INSERT && self.with_new_keys.contains(&address_of(batch.op));
                if pays && self.can_insert_all && is_distinct() {
                    return Some(Shortcut::InsertAll);
                }
                Some(pays)
            }
            Native::Delete if calls == 1 => self.can_delete,
            Native::Append(_) if batch.bytes >= TRANSACTION_BYTES + COMMAND_BYTES * calls => self.can_append,
            Native::Delete | Native::Append(_) => Some(false),
        };
        works.map_or(Some(Shortcut::Try(native)), |works| works.then_some(Shortcut::Take(native)))
    }

    /// Learns from the reply of the script that `batch` has run.
    pub(super) fn saw_script(&mut self, batch: &Batch, reply: Option<&Value>) {
        if batch.first().request().native == Some(Native::Insert) {
            let replies = reply.map(|reply| reply.as_sequence().unwrap_or(std::slice::from_ref(reply)));
            self.saw_keys(batch, replies.is_some_and(|all| all.iter().all(|reply| *reply == Value::Int(1))));
        }
    }

    /// Takes from `replies` those to what [`Batch::write_trial`] sent.
    pub(super) fn saw_trial(&mut self, native: Native, replies: &mut IntoIter<Value>) {
        match native {
            Native::Append(_) => {
                let ends = (replies.next(), replies.next());
                self.can_append = Some(matches!(ends, (Some(Value::Okay), Some(Value::Array(_)))));
            }
            _ => self.saw_delete(replies.next().as_ref()),
        }
    }

    /// If `batch` left as native commands, takes their replies and says how each call has fared.
    pub(super) fn read(&mut self, batch: &Batch, replies: &mut IntoIter<Value>) -> Option<Vec<Attempt>> {
        match batch.shortcut? {
            Shortcut::Take(native) => Some(self.read_native(native, batch, replies)),
            Shortcut::InsertAll => {
                let reply = replies.next();
                self.can_insert_all &= !reply.as_ref().is_some_and(is_not_offered);
                self.saw_keys(batch, reply == Some(Value::Int(1)));
                Some(batch.entries.iter().map(|_| done_if(reply == Some(Value::Int(1)))).collect())
            }
            Shortcut::Try(_) => None,
        }
    }

    fn read_native(&mut self, native: Native, batch: &Batch, replies: &mut IntoIter<Value>) -> Vec<Attempt> {
        let calls = batch.entries.len();
        match native {
            Native::Swap => {
                let swap = |_| {
                    let reply = replies.next();
                    self.can_swap &=
                        !matches!(&reply, Some(Value::ServerError(error)) if error.code() == "ERR");
                    done_if(reply == Some(Value::Okay))
                };
                (0..calls).map(swap).collect()
            }
            Native::Insert => {
                let attempts: Vec<_> =
                    (0..calls).map(|_| done_if(replies.next() == Some(Value::Okay))).collect();
                self.saw_keys(batch, attempts.iter().all(|attempt| matches!(attempt, Attempt::Answered(_))));
                attempts
            }
            Native::Delete => {
                let (deleted, listed) = (replies.next(), replies.next());
                self.saw_delete(deleted.as_ref());
                vec![match (deleted, listed) {
                    (Some(count @ Value::Int(_)), Some(Value::Int(0))) => Attempt::Answered(count),
                    (deleted, _) => Attempt::Passed(deleted == Some(Value::Int(1))),
                }]
            }
            Native::Append(_) => {
                let began = replies.next() == Some(Value::Okay);
                self.can_append = began.then_some(true);
                match replies.nth(calls + 1) {
                    Some(Value::Array(ids)) if ids.len() > calls => {
                        ids.into_iter().take(calls).map(Attempt::Answered).collect()
                    }
                    _ => (0..calls).map(|_| Attempt::Passed(!began)).collect(),
                }
            }
        }
    }

    fn saw_keys(&mut self, batch: &Batch, were_new: bool) {
        if were_new {
            self.with_new_keys.insert(address_of(batch.op));
        } else {
            self.with_new_keys.remove(&address_of(batch.op));
        }
    }

    fn saw_delete(&mut self, reply: Option<&Value>) {
        match reply {
            Some(Value::Int(_)) => self.can_delete = Some(true),
            Some(reply) if is_not_offered(reply) => self.can_delete = Some(false),
            _ => {}
        }
    }
}

fn done_if(is_done: bool) -> Attempt {
    if is_done { Attempt::Answered(Value::Int(1)) } else { Attempt::Passed(false) }
}

fn is_not_offered(reply: &Value) -> bool {
    matches!(reply, Value::ServerError(error) if error.code() == "NOPERM" || server_words(error).contains("unknown command"))
}
