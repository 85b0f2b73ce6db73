//! The scripts of semaphores and read-write locks.

use crate::engine::{Keys, Op, lua};
use crate::lock::grip::Scripts;

static ACQUIRE: Op = Op::script(lua!(
    "../../lua/clock.lua",
    "../../lua/fence.lua",
    "../../lua/line.lua",
    "writer.lua",
    "roll.lua",
    "acquire.lua"
))
.slot_keys(&["fence", "line"])
.repeatable()
.confirmed()
.must_keep(Keys::Expiring);

static RENEW: Op = Op::script(lua!("../../lua/clock.lua", "writer.lua", "roll.lua", "renew.lua")).renewal();

static RELEASE: Op = Op::script(lua!(
    "../../lua/clock.lua",
    "../../lua/line.lua",
    "../../lua/wake.lua",
    "writer.lua",
    "release.lua"
))
.slot_keys(&["line"])
.clean_up();

static HOLDERS: Op = Op::script(lua!("../../lua/clock.lua", "writer.lua", "roll.lua", "holders.lua")).reads();

pub(super) static SHARED: Scripts =
    Scripts { acquire: &ACQUIRE, renew: &RENEW, release: &RELEASE, holders: &HOLDERS };
