//! The commands and scripts of a list.

use crate::engine::{Keys, Op, lua};

pub(super) static PUSH: Op = Op::merged("LPUSH").shared_key().confirmed().must_keep(Keys::Permanent);
pub(super) static POP: Op = Op::script(lua!("receipt.lua", "pop.lua")).shared_key().repeatable().confirmed();
pub(super) static PUT_BACK: Op =
    Op::script(lua!("receipt.lua", "put_back.lua")).shared_key().clean_up().confirmed();
pub(super) static LENGTH: Op = Op::command("LLEN").reads();
