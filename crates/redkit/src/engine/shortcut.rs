//! Native commands in place of a script's usual case. Each either does all that the script would have done,
//! or leaves the call to the script.

use std::vec::IntoIter;

use foldhash::{HashSet, HashSetExt};
use redis::{Cmd, Pipeline, RedisWrite, Value};

use super::batch::{Batch, Stationery, address_of};
use super::entry::Entry;
use super::op::Native;
use super::request::{Request, Role};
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
            Native::Insert | Native::InsertAll => {
                let pays = calls >= FEWEST_TO_INSERT && self.with_new_keys.contains(&address_of(batch.op));
                if pays && self.can_insert_all && is_distinct() {
                    return Some(Shortcut::Take(Native::InsertAll));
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

    /// Takes from `replies` those to what [`Batch::write_native`] sent, and says how each call has fared.
    pub(super) fn read(
        &mut self,
        native: Native,
        batch: &Batch,
        replies: &mut IntoIter<Value>,
    ) -> Vec<Attempt> {
        let calls = batch.entries.len();
        let done_if =
            |is_done| if is_done { Attempt::Answered(Value::Int(1)) } else { Attempt::Passed(false) };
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
            Native::InsertAll => {
                let reply = replies.next();
                self.can_insert_all &= !reply.as_ref().is_some_and(is_not_offered);
                self.saw_keys(batch, reply == Some(Value::Int(1)));
                (0..calls).map(|_| done_if(reply == Some(Value::Int(1)))).collect()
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

impl Batch {
    pub(super) fn write_native(
        &mut self,
        native: Native,
        flight: &mut Pipeline,
        stationery: &Stationery<'_>,
    ) {
        match native {
            Native::Swap => {
                for request in self.requests() {
                    let (key, new, old) = (request.key.as_bytes(), arg(request, 0), arg(request, 1));
                    flight.add_command(command([b"SET", key, new, b"IFEQ", old, b"PX", lifetime(request)]));
                }
            }
            Native::Insert => {
                for request in self.requests() {
                    let (key, value) = (request.key.as_bytes(), last_arg(request));
                    flight.add_command(command([b"SET", key, value, b"NX", b"PX", lifetime(request)]));
                }
            }
            Native::InsertAll => {
                let mut insert = self.blank();
                insert.arg("MSETEX").arg(self.entries.len());
                for request in self.requests() {
                    insert.write_arg(request.key.as_bytes());
                    insert.write_arg(last_arg(request));
                }
                insert.arg("NX").arg("PX").arg(lifetime(self.first().request()));
                flight.add_command(insert);
            }
            Native::Delete => {
                let (entry, role) = (self.first(), self.op.slot_keys.first().copied().unwrap_or_default());
                let key = &entry.request().key;
                let hash = stationery.slot_key(key, role, entry.slot);
                flight.add_command(delete(entry.request()));
                flight.add_command(command([b"HEXISTS", hash.as_bytes(), key.as_bytes()]));
            }
            Native::Append(seal) => {
                let (receipt, _) = self.receipt(stationery.tokens);
                let (first, stream) = (self.first().request(), self.first().request().key.as_bytes());
                flight.cmd("MULTI");
                for request in self.requests() {
                    flight.add_command(command([b"XADD", stream, b"*", b"job", arg(request, 0)]));
                }
                // In full, since a script that the server has forgotten would fail after the jobs were added.
                flight.cmd("EVAL").arg(seal).arg(2).arg(stream).arg(receipt.as_bytes());
                flight.arg(lifetime(first)).arg(self.entries.len()).cmd("EXEC");
            }
        }
    }

    pub(super) fn write_trial(&self, native: Native, flight: &mut Pipeline) {
        match native {
            Native::Append(_) => flight.cmd("MULTI").cmd("EXEC"),
            _ => flight.add_command(delete(self.first().request())),
        };
    }
}

fn is_not_offered(reply: &Value) -> bool {
    matches!(reply, Value::ServerError(error) if error.code() == "NOPERM" || server_words(error).contains("unknown command"))
}

fn command<const N: usize>(args: [&[u8]; N]) -> Cmd {
    let mut command = Cmd::with_capacity(N, args.iter().map(|arg| arg.len()).sum());
    args.into_iter().for_each(|arg| command.write_arg(arg));
    command
}

fn delete(request: &Request) -> Cmd {
    command([b"DELEX", request.key.as_bytes(), b"IFEQ", arg(request, 0)])
}

fn arg(request: &Request, place: usize) -> &[u8] {
    request.item_args().nth(place).unwrap_or_default()
}

fn last_arg(request: &Request) -> &[u8] {
    request.item_args().last().or_else(|| request.batch.of(Role::Arg).last()).unwrap_or_default()
}

fn lifetime(request: &Request) -> &[u8] {
    request.batch.of(Role::Arg).next().unwrap_or_default()
}
