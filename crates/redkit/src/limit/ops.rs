//! The scripts of a limiter. A check does not recognise its own first try, so it is never sent twice.

use crate::engine::{Op, lua};

/// The script for any rates, without its clock. A file that is named goes first.
macro_rules! check {
    ($($first:literal)?) => {
        lua!(
            "../lua/many.lua",
            "../lua/strings.lua",
            $($first,)?
            "algorithm.lua",
            "bucket.lua",
            "fixed.lua",
            "sliding.lua",
            "check.lua"
        )
    };
}

/// The scripts that share one clock.
pub(super) struct Scripts {
    pub(super) bucket: Op,
    pub(super) any: Op,
    pub(super) look: Op,
}

pub(super) static SCRIPTS: Scripts = Scripts {
    bucket: Op::script(concat!(lua!("../lua/clock.lua"), check!("bucket_usual.lua"))).grouped(),
    any: Op::script(concat!(lua!("../lua/clock.lua"), check!())).grouped(),
    look: Op::script(concat!(lua!("../lua/clock.lua"), check!())).grouped().reads(),
};

/// The same scripts on a clock that the caller sets: the last batch argument, in microseconds.
#[cfg(all(test, feature = "testing"))]
pub(super) static ON_TEST_CLOCK: Scripts = {
    macro_rules! on_test_clock {
        ($script:expr) => {
            Op::script(concat!(lua!("model/clock.lua"), "return outlasting(function()\n", $script, "end)"))
                .grouped()
        };
    }
    Scripts {
        bucket: on_test_clock!(check!("bucket_usual.lua")),
        any: on_test_clock!(check!()),
        look: on_test_clock!(check!()),
    }
};

pub(super) static RESET: Op = Op::command("DEL");
