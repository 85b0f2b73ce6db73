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
    bucket: Op::script(concat!(lua!("../lua/clock.lua", "bucket_lone.lua"), check_one!("bucket.lua"))),
    fixed: Op::script(concat!(lua!("../lua/clock.lua"), check_one!("fixed.lua"))),
    any: Op::script(concat!(lua!("../lua/clock.lua"), check_all!())),
    look: Op::script(concat!(lua!("../lua/clock.lua"), check_all!())).reads(),
};

/// The same scripts on a clock that the caller sets: the last argument, in microseconds.
#[cfg(all(test, feature = "testing"))]
pub(super) static ON_TEST_CLOCK: Scripts = {
    macro_rules! on_test_clock {
        ($script:expr) => {
            Op::script(concat!(lua!("model/clock.lua"), "return outlasting(function()\n", $script, "end)"))
        };
    }
    Scripts {
        bucket: on_test_clock!(concat!(lua!("bucket_lone.lua"), check_one!("bucket.lua"))),
        fixed: on_test_clock!(check_one!("fixed.lua")),
        any: on_test_clock!(check_all!()),
        look: on_test_clock!(check_all!()),
    }
};

pub(super) static RESET: Op = Op::command("DEL");
