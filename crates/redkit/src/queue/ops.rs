//! The scripts of a queue, and the keys that they take.

use crate::engine::{Keys, Native, Op, Request, lua};
use crate::key::Key;

/// A script with the helpers for all of a queue's keys.
macro_rules! on_queue {
    ($file:literal) => {
        Op::script(lua!("../lua/clock.lua", "delay.lua", "store.lua", "holding.lua", $file)).shared_key()
    };
}

pub(super) static PUSH: Op = Op::script(lua!("seal.lua", "push.lua", "receipt.lua", "push_again.lua"))
    .shared_key()
    .receipted()
    .confirmed()
    .must_keep(Keys::Permanent);

pub(super) const APPEND: Native = Native::Append(lua!("seal.lua", "push_native.lua"));

pub(super) static PUSH_AFTER: Op =
    Op::script(lua!("../lua/clock.lua", "delay.lua", "receipt.lua", "push_after.lua"))
        .shared_key()
        .receipted()
        .confirmed()
        .must_keep(Keys::Permanent);

pub(super) static PUSH_ONCE: Op =
    Op::script(lua!("push_once.lua")).shared_key().repeatable().confirmed().must_keep(Keys::Expiring);

pub(super) static FETCH: Op = on_queue!("fetch.lua").repeatable().confirmed();
pub(super) static RENEW: Op =
    Op::script(lua!("../lua/clock.lua", "store.lua", "renew.lua")).shared_key().renewal();
pub(super) static ACK: Op =
    Op::script(lua!("../lua/clock.lua", "store.lua", "ack.lua")).shared_key().clean_up();
pub(super) static SETTLE: Op = on_queue!("settle.lua").clean_up();

pub(super) static DEPTH: Op = on_queue!("depth.lua").reads();
pub(super) static PAUSE: Op = on_queue!("pause.lua").confirmed();
pub(super) static DELETE: Op = on_queue!("delete.lua").confirmed();
pub(super) static LIST_DEAD: Op = on_queue!("dead_list.lua").reads();
pub(super) static REMOVE_DEAD: Op = on_queue!("dead_remove.lua").confirmed();

pub(super) struct QueueKeys {
    pub(super) stream: Key,
    held: Key,
    leases: Key,
    returned: Key,
    pub(super) delayed: Key,
    pub(super) bell: Key,
    dead: Key,
    dead_ids: Key,
    paused: Key,
}

impl QueueKeys {
    pub(super) fn new(stream: &Key) -> Self {
        Self {
            stream: stream.clone(),
            held: stream.helper("held"),
            leases: stream.helper("leases"),
            returned: stream.helper("returned"),
            delayed: stream.helper("delayed"),
            bell: stream.helper("bell"),
            dead: stream.helper("dead"),
            dead_ids: stream.helper("dead-ids"),
            paused: stream.helper("paused"),
        }
    }

    /// A call with only the keys of the jobs that are held.
    pub(super) fn holder_request(&self, op: &'static Op) -> Request {
        Request::new(op, self.stream.clone()).batch_key(&self.held).batch_key(&self.leases)
    }

    /// A call with all the keys, in the order of `store.lua`.
    pub(super) fn request(&self, op: &'static Op) -> Request {
        let Self { stream, held, leases, returned, delayed, bell, dead, dead_ids, paused } = self;
        [held, leases, returned, delayed, bell, dead, dead_ids, paused]
            .into_iter()
            .fold(Request::new(op, stream.clone()), Request::batch_key)
    }
}
