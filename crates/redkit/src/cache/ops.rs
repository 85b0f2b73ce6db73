//! The commands and scripts of a cache.

use crate::engine::{Op, lua};

/// A script that ends leases, and so wakes those who wait for them.
macro_rules! waking {
    ($file:literal) => {
        Op::script(lua!("../lua/clock.lua", "../lua/line.lua", "wake.lua", $file)).slot_keys(&["line"])
    };
}

pub(super) static GET: Op = Op::get();
/// Shows a key of another type as a miss, which is enough where a miss leads to `CLAIM`.
pub(super) static GLANCE: Op = Op::merged("MGET").reads();
/// As `GLANCE`, for many keys in one call.
pub(super) static PAGE: Op = Op::command("MGET").reads();
pub(super) static TIME_LEFT: Op = Op::command("PTTL").reads();

pub(super) static CLAIM: Op = Op::script(lua!(
    "../lua/clock.lua",
    "../lua/many.lua",
    "../lua/new.lua",
    "../lua/line.lua",
    "full.lua",
    "claim.lua"
))
.slot_keys(&["line"])
.repeatable();
/// No `renewal()`: claims are not confirmed, so a stalled replica need not end them.
pub(super) static RENEW: Op = Op::script(lua!("renew.lua")).repeatable();
pub(super) static STORE: Op = waking!("store.lua").repeatable();
/// No `clean_up()`: claims are not confirmed, and it shares their connection.
pub(super) static RELEASE: Op = waking!("release.lua").repeatable();

/// Never sent twice, since a second try could undo an invalidation that followed the first.
pub(super) static SET: Op = waking!("set.lua").confirmed();
/// Given an entry's lease too, it cancels the load. Those who wait for that are woken when it ends.
pub(super) static REMOVE: Op = Op::merged("UNLINK").repeatable().confirmed();

pub(super) static STAMP: Op = Op::script(lua!("../lua/clock.lua", "full.lua", "stamp.lua")).repeatable();
