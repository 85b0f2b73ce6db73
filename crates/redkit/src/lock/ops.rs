//! The scripts of a lock, which is a string key that holds its holder's token.

use super::grip::Scripts;
use crate::engine::{Keys, Op, lua};

static ACQUIRE: Op = Op::script(lua!(
    "../lua/clock.lua",
    "../lua/fence.lua",
    "acquire_lone.lua",
    "../lua/many.lua",
    "../lua/new.lua",
    "../lua/line.lua",
    "acquire.lua"
))
.slot_keys(&["fence", "line"])
.repeatable()
.confirmed()
.must_keep(Keys::Expiring);

static RENEW: Op = Op::script(lua!("../lua/many.lua", "renew.lua")).renewal();

static RELEASE: Op = Op::script(lua!(
    "../lua/clock.lua",
    "../lua/many.lua",
    "../lua/line.lua",
    "../lua/wake.lua",
    "release.lua"
))
.slot_keys(&["line"])
.clean_up();

static HOLDERS: Op = Op::script(lua!("holders.lua")).reads();

pub(super) static LOCK: Scripts =
    Scripts { acquire: &ACQUIRE, renew: &RENEW, release: &RELEASE, holders: &HOLDERS };
