//! The commands and the script behind hashes.

use crate::engine::{Op, lua};

pub(super) static GET: Op = Op::command("HGET").reads();
pub(super) static GET_ALL: Op = Op::command("HGETALL").reads();
pub(super) static WRITE: Op = Op::script(lua!("write.lua"));
pub(super) static DELETE: Op = Op::command("UNLINK");
