//! The scripts of an idempotency record.

use crate::engine::{Keys, Op, lua};

pub(super) static CLAIM: Op = Op::script(lua!(
    "../lua/clock.lua",
    "../lua/many.lua",
    "../lua/new.lua",
    "../lua/record.lua",
    "contend.lua",
    "claim.lua"
))
.repeatable()
.confirmed()
.must_keep(Keys::Expiring);

pub(super) static QUEUE: Op =
    Op::script(lua!("../lua/clock.lua", "../lua/line.lua", "../lua/record.lua", "contend.lua", "queue.lua"))
        .slot_keys(&["line"])
        .repeatable()
        .confirmed()
        .must_keep(Keys::Expiring);

pub(super) static RENEW: Op = Op::script(lua!("../lua/many.lua", "../lua/record.lua", "renew.lua")).renewal();

pub(super) static COMPLETE: Op = Op::script(lua!(
    "../lua/clock.lua",
    "../lua/many.lua",
    "../lua/line.lua",
    "../lua/record.lua",
    "../lua/wake.lua",
    "complete.lua"
))
.slot_keys(&["line"])
.clean_up()
.confirmed();

pub(super) static RELEASE: Op = Op::script(lua!(
    "../lua/clock.lua",
    "../lua/line.lua",
    "../lua/record.lua",
    "../lua/wake.lua",
    "release.lua"
))
.slot_keys(&["line"])
.clean_up();

/// Confirmed, as a result that no replica has may yet be lost and must not be replayed.
pub(super) static READ: Op = Op::command("GET").reads().confirmed();

pub(super) static LOOK: Op = Op::script(lua!("look.lua")).reads();

pub(super) static FORGET: Op = Op::script(lua!("forget.lua")).confirmed();
