//! Writing the native commands of a [shortcut](super::shortcut).

use redis::{Cmd, Pipeline, RedisWrite};

use super::batch::{Batch, Stationery};
use super::op::Native;
use super::request::{Request, Role};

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

    pub(super) fn write_insert_all(&self, flight: &mut Pipeline) {
        let mut insert = self.blank();
        insert.arg("MSETEX").arg(self.entries.len());
        for request in self.requests() {
            insert.write_arg(request.key.as_bytes());
            insert.write_arg(last_arg(request));
        }
        insert.arg("NX").arg("PX").arg(lifetime(self.first().request()));
        flight.add_command(insert);
    }

    pub(super) fn write_trial(&self, native: Native, flight: &mut Pipeline) {
        match native {
            Native::Append(_) => flight.cmd("MULTI").cmd("EXEC"),
            _ => flight.add_command(delete(self.first().request())),
        };
    }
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
