//! The scripts of a schedule. Those that renew and end an attempt are idempotency's.

use crate::engine::{Keys, Op, lua};

/// It stores nothing, but a server that may evict must be refused at the start, not at the first tick.
pub(super) static LOOK: Op =
    Op::script(lua!("../lua/clock.lua", "look.lua")).reads().must_keep(Keys::Expiring);

pub(super) static TAKE: Op =
    Op::script(lua!("../lua/record.lua", "take.lua")).repeatable().confirmed().must_keep(Keys::Expiring);
