//! What a pattern declares about each of its commands and scripts.

/// Joins Lua files, named relative to the caller's file, into the text of one script.
macro_rules! lua {
    ($($file:literal),+ $(,)?) => { concat!($(include_str!($file)),+) };
}
pub(crate) use lua;

/// A kind of call. Declare each as a `static`: calls are batched by its address.
///
/// Unless told otherwise an op is a write that is never sent twice, so a lost reply is `OutcomeUnknown`.
pub(crate) struct Op {
    pub(super) form: Form,
    pub(super) effect: Effect,
    pub(super) lane: Lane,
    pub(super) confirmed: bool,
    pub(super) goes_first: bool,
    pub(super) creates: Option<Keys>,
    pub(super) slot_keys: &'static [&'static str],
    pub(super) shared_key: bool,
    pub(super) grouped: bool,
    pub(super) receipted: bool,
    pub(super) signed: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    Command(&'static str),
    Merged(&'static str),
    Get,
    Script(&'static str),
}

/// Native commands that can do a script's usual work. Where the server has them and they pay, the first try
/// of a call that [names one](super::Request::shortcut) is sent as these.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Native {
    /// `SET key payload IFEQ <item argument> PX <batch argument>`, for a script that replies 1 when it has
    /// replaced a value that had not changed. It keeps the payload out of Lua.
    Swap,
    /// `SET key <last argument> NX PX <batch argument>`, for a script that replies 1 when it has done just
    /// that. Used for big batches while their keys keep being new, and merged into `MSETEX` where there is one.
    Insert,
    /// `DELEX key IFEQ <item argument>` for a call that travels alone, whose script has more to do only if
    /// the key is a field of the hash that is its slot key.
    Delete,
    /// `XADD key * job payload` for each of a [receipted](Op::receipted) batch's big payloads, in one
    /// transaction with this script, which gets the key, the receipt, the batch argument and the count.
    Append(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Read,
    Repeatable,
    Once,
}

/// Each node has one connection for each lane, opened at first use.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    General,
    /// Writes that may be followed by `WAIT`, which stalls all behind it, and the clean-ups that must
    /// stay in order with them.
    Confirmed,
    /// Renewals alone, so that nothing can make them late.
    Renewal,
}

impl Lane {
    pub(super) const ALL: [Self; 3] = [Self::General, Self::Confirmed, Self::Renewal];
}

/// What an op stores, for the question whether the server might evict it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Keys {
    Expiring,
    Permanent,
}

impl Op {
    /// One native command for each call, pipelined: `NAME key [item keys] [payload] [item args]`. The name may be
    /// two words.
    pub(crate) const fn command(name: &'static str) -> Self {
        Self::new(Form::Command(name))
    }

    /// One native command for a whole batch, such as `MGET`: `NAME`, then the keys and arguments that a
    /// [script](Self::script) would get. Its reply is shared out as a script's is.
    pub(crate) const fn merged(name: &'static str) -> Self {
        Self::new(Form::Merged(name))
    }

    /// `GET`, merged into `MGET`, and yet an error for a key of another type.
    pub(crate) const fn get() -> Self {
        Self::new(Form::Get).reads()
    }

    /// One script call for a whole batch: the concurrent calls of this op that lie in one slot and have
    /// equal batch keys and arguments. The same key can come more than once.
    ///
    /// - `KEYS`: the [slot keys](Self::slot_keys), the batch keys, then for each call its key and item keys.
    /// - `ARGV`: the batch arguments, then for each call its payload and item arguments.
    /// - Reply: an array with one element for each call, or one value that is not an array and answers
    ///   them all. An error table from `redis.pcall` fails just the call in whose place it stands. With the code
    ///   `AGAIN` it says that the call has not run, and is to be sent again at once.
    ///
    /// A batch has at most 256 calls and 3,900 keys and arguments, so `unpack` is safe on them.
    pub(crate) const fn script(source: &'static str) -> Self {
        Self::new(Form::Script(source))
    }

    /// It has no effect that matters: it is resent freely, and a failure is `Unavailable`.
    pub(crate) const fn reads(self) -> Self {
        Self { effect: Effect::Read, ..self }
    }

    /// It recognises its own earlier try, so it is resent after a lost reply.
    pub(crate) const fn repeatable(self) -> Self {
        Self { effect: Effect::Repeatable, ..self }
    }

    /// Its reply counts only once a replica has all that the primary had, where the node has replicas.
    pub(crate) const fn confirmed(self) -> Self {
        Self { confirmed: true, lane: Lane::Confirmed, ..self }
    }

    /// It undoes or ends what a confirmed op began. It shares their connection and leaves ahead of those
    /// still queued, so a call made after it finds its work done. Repeatable.
    pub(crate) const fn clean_up(self) -> Self {
        Self { goes_first: true, lane: Lane::Confirmed, ..self.repeatable() }
    }

    /// It extends a lease. Confirmed and repeatable, on a connection of its own.
    pub(crate) const fn renewal(self) -> Self {
        Self { lane: Lane::Renewal, ..self.confirmed().repeatable() }
    }

    /// It is `Refused` where the server may evict such keys, unless the user accepts that.
    pub(crate) const fn must_keep(self, keys: Keys) -> Self {
        Self { creates: Some(keys), ..self }
    }

    /// Puts `prefix:aux:role` for each role at the start of `KEYS`: one key for all of a prefix, or in a
    /// Cluster for all of a slot.
    pub(crate) const fn slot_keys(self, roles: &'static [&'static str]) -> Self {
        Self { slot_keys: roles, ..self }
    }

    /// Only calls on one key are batched together, and that key is passed once, before the batch keys.
    pub(crate) const fn shared_key(self) -> Self {
        Self { shared_key: true, ..self }
    }

    /// Its script gets the calls on each key together, and that key once. `KEYS` has the key of each group,
    /// then the first [group key](super::Request::group_key) of each, and so on, then the item keys. The last
    /// of `ARGV` has a byte for each group: the number of its calls, less one.
    pub(crate) const fn grouped(self) -> Self {
        Self { grouped: true, ..self }
    }

    /// Makes a script repeatable by one token for each batch, which follows the item arguments and is the
    /// same in any resend. No item key comes twice in a batch, so under it the token stands for one call.
    pub(crate) const fn signed(self) -> Self {
        Self { signed: true, ..self.repeatable() }
    }

    /// Makes a script repeatable by a receipt for each batch. The last of `KEYS` is a key that is new
    /// for this batch and the same in any resend. A resend can hold just some of the calls, so the last
    /// of `ARGV` lists their places in the first try (`"1,4,5"`); in the first try it is empty.
    pub(crate) const fn receipted(self) -> Self {
        Self { receipted: true, ..self.repeatable() }
    }

    const fn new(form: Form) -> Self {
        Self {
            form,
            effect: Effect::Once,
            lane: Lane::General,
            confirmed: false,
            goes_first: false,
            creates: None,
            slot_keys: &[],
            shared_key: false,
            grouped: false,
            receipted: false,
            signed: false,
        }
    }
}
