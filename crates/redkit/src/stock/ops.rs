//! The scripts of a stock. Calls on one item travel together, so its level is written once for them all.

use crate::engine::{Keys, Op, lua};

pub(super) static TAKE: Op = Op::script(concat!(
    lua!("log.lua", "take_lone.lua", "../lua/clock.lua", "../lua/many.lua", "budget.lua"),
    "local function review(KEYS, amounts, token, reserves)\n",
    lua!("../lua/strings.lua", "shelf.lua", "record.lua", "review.lua"),
    "end\n",
    lua!("take.lua")
))
.grouped()
.signed()
.confirmed()
.must_keep(Keys::Expiring);

pub(super) static SETTLE: Op =
    Op::script(lua!("../lua/clock.lua", "budget.lua", "shelf.lua", "record.lua", "settle.lua"))
        .shared_key()
        .repeatable()
        .confirmed();

const LEVEL: &str = lua!("../lua/clock.lua", "budget.lua", "shelf.lua", "level.lua");

pub(super) static READ_LEVEL: Op = Op::script(LEVEL).shared_key().reads();

pub(super) static RAISE_LEVEL: Op = Op::script(LEVEL).shared_key().confirmed().must_keep(Keys::Permanent);

pub(super) static REMOVE: Op = Op::command("UNLINK").confirmed();

pub(super) static LOOK: Op =
    Op::script(lua!("../lua/clock.lua", "record.lua", "look.lua")).shared_key().reads();

pub(super) static READ_LOG: Op = Op::command("LRANGE").reads();
