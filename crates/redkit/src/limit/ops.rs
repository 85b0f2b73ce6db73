//! The scripts of a limiter. A check does not recognise its own first try, so it is never sent twice.

use crate::engine::{Op, lua};

/// The script for a lone bucket or fixed window, without its clock.
macro_rules! check_one {
    ($algorithm:literal) => {
        lua!("../lua/many.lua", "../lua/strings.lua", "counter.lua", $algorithm, "check_one.lua")
    };
}

/// The script for any rates, without its clock.
macro_rules! check_all {
    () => {
        lua!("counter.lua", "bucket.lua", "fixed.lua", "sliding.lua", "check_all.lua")
    };
}

/// The scripts that share one clock.
pub(super) struct Scripts {
    pub(super) bucket: Op,
    pub(super) fixed: Op,
    pub(super) any: Op,
    pub(super) look: Op,
}

pub(super) static SCRIPTS: Scripts = Scripts {
    bucket: Op::script(concat!(lua!("../lua/clock.lua"), check_one!("bucket.lua"))),
    fixed: Op::script(concat!(lua!("../lua/clock.lua"), check_one!("fixed.lua"))),
    any: Op::script(concat!(lua!("../lua/clock.lua"), check_all!())),
    look: Op::script(concat!(lua!("../lua/clock.lua"), check_all!())).reads(),
};

pub(super) static RESET: Op = Op::command("DEL");
