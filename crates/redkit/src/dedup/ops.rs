//! The scripts and commands behind de-duplication.

use crate::engine::{Keys, Op, lua};

pub(super) static MARK: Op = Op::script(lua!("../lua/clock.lua", "../lua/many.lua", "mark.lua"))
    .repeatable()
    .confirmed()
    .must_keep(Keys::Expiring);

pub(super) static WITHDRAW: Op = Op::script(lua!("../lua/many.lua", "withdraw.lua")).clean_up();

pub(super) static LOOK: Op = Op::get();

/// Never sent twice: a second try could delete a newer mark.
pub(super) static FORGET: Op = Op::command("UNLINK").confirmed();
