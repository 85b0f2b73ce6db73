//! Native commands that newer servers offer in place of a script's usual case. Each either does all that the
//! script would have done, or leaves the call to the script.

use foldhash::{HashSet, HashSetExt};
use redis::{Cmd, Pipeline, RedisWrite, Value};

use super::batch::{Batch, Stationery};
use super::request::{Request, Role};
use crate::topology::server_words;

/// For fewer calls, the server gains too little to risk a second round trip.
const FEWEST_TO_INSERT: usize = 16;

/// How a whole batch leaves. A [swap](super::Op::swaps) is decided for each call instead.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shortcut {
    /// See [`Op::inserts`](super::Op::inserts).
    Insert,
    /// See [`Request::usually_deletes`].
    Delete,
    /// The script, and then a `DELEX` that only shows whether the server has it. Finding out by failing
    /// would let later calls overtake the clean-up.
    DeleteTrial,
}

/// What a link has learnt of its node.
pub(super) struct Shortcuts {
    /// Until the node shows that it lacks `SET … IFEQ`.
    pub(super) can_swap: bool,
    pub(super) can_delete: Option<bool>,
    /// The latest batch of an op that inserts held only new keys, so the next is likely to.
    pub(super) keys_were_new: bool,
}

impl Shortcuts {
    pub(super) fn new() -> Self {
        Self { can_swap: true, can_delete: None, keys_were_new: false }
    }

    pub(super) fn choose(&self, batch: &Batch) -> Option<Shortcut> {
        // Only the script can tell a key's second call from its first, or a resend from a first try.
        let is_plain = || {
            let mut keys = HashSet::with_capacity(batch.entries.len());
            batch.entries.iter().all(|entry| entry.tries == 0 && keys.insert(&entry.request().key))
        };
        match &batch.entries[..] {
            [lone] if lone.request().deletes && lone.tries == 0 && !lone.alone => match self.can_delete {
                Some(can) => can.then_some(Shortcut::Delete),
                None => Some(Shortcut::DeleteTrial),
            },
            many if batch.op.inserts && self.keys_were_new && many.len() >= FEWEST_TO_INSERT => {
                is_plain().then_some(Shortcut::Insert)
            }
            _ => None,
        }
    }

    /// Learns from the reply to a `DELEX`.
    pub(super) fn saw_delete(&mut self, reply: Option<&Value>) {
        match reply {
            Some(Value::Int(_)) => self.can_delete = Some(true),
            Some(Value::ServerError(error))
                if error.code() == "NOPERM" || server_words(error).contains("unknown command") =>
            {
                self.can_delete = Some(false);
            }
            _ => {}
        }
    }
}

fn command<const N: usize>(args: [&[u8]; N]) -> Cmd {
    let mut command = Cmd::with_capacity(N, args.iter().map(|arg| arg.len()).sum());
    args.into_iter().for_each(|arg| command.write_arg(arg));
    command
}

pub(super) fn swap(request: &Request) -> Cmd {
    let mut args = request.item_args();
    let (new, old, lifetime) = (args.next(), args.next(), request.batch.of(Role::Arg).next());
    let [new, old, lifetime] = [new, old, lifetime].map(Option::unwrap_or_default);
    command([b"SET", request.key.as_bytes(), new, b"IFEQ", old, b"PX", lifetime])
}

impl Batch {
    pub(super) fn insert(&self) -> Cmd {
        let mut command = self.blank();
        command.arg("MSETEX").arg(self.entries.len());
        for request in self.requests() {
            command.write_arg(request.key.as_bytes());
            request.item_args().for_each(|arg| command.write_arg(arg));
        }
        command.arg("NX").arg("PX").arg(self.first().request().batch.of(Role::Arg).next());
        command
    }

    pub(super) fn delete(&self) -> Cmd {
        let request = self.first().request();
        command([b"DELEX", request.key.as_bytes(), b"IFEQ", request.item_args().next().unwrap_or_default()])
    }

    pub(super) fn delete_and_look(&self, flight: &mut Pipeline, stationery: &Stationery<'_>) {
        let (entry, role) = (self.first(), self.op.slot_keys.first().copied().unwrap_or_default());
        let (key, hash) = (&entry.request().key, stationery.slot_key(&entry.request().key, role, entry.slot));
        flight.add_command(self.delete()).add_command(command([b"HEXISTS", hash.as_bytes(), key.as_bytes()]));
    }
}
