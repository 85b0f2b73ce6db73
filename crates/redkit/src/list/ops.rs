//! The commands of a list.

use crate::engine::{Keys, Op, lua};

pub(super) static PUSH: Op = Op::merged("LPUSH").shared_key().confirmed().must_keep(Keys::Permanent);
pub(super) static POP: Op = Op::command("RPOP");
pub(super) static LENGTH: Op = Op::command("LLEN").reads();
pub(super) static PUT_BACK: Op = Op::script(lua!("put_back.lua"));
