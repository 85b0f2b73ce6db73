//! The scripts of a limiter. A check does not recognise its own first try, so it is never sent twice.

use crate::engine::{Op, lua};

/// The script for any rates, or for a lone `bucket`, without its clock.
macro_rules! check {
    () => {
        concat!(lua!("../lua/many.lua"), check!(rest))
    };
    (bucket) => {
        concat!(lua!("bucket_usual.lua", "../lua/many.lua", "bucket_usual_end.lua"), check!(rest))
    };
    (rest) => {
        lua!("../lua/strings.lua", "algorithm.lua", "bucket.lua", "fixed.lua", "sliding.lua", "check.lua")
    };
}

/// The scripts that share one clock.
pub(super) struct Scripts {
    pub(super) bucket: Op,
    pub(super) any: Op,
    pub(super) look: Op,
}

pub(super) static SCRIPTS: Scripts = Scripts {
    bucket: Op::script(concat!(lua!("../lua/clock.lua"), check!(bucket))).grouped(),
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
        bucket: on_test_clock!(check!(bucket)),
        any: on_test_clock!(check!()),
        look: on_test_clock!(check!()),
    }
};

pub(super) static RESET: Op = Op::command("DEL");
