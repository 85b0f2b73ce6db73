//! The commands behind values. No write can recognise its own first try, so none is sent twice.

use crate::engine::Op;

pub(super) static GET: Op = Op::get();
pub(super) static GET_PAGE: Op = Op::command("MGET").reads();
pub(super) static COUNT_PAGE: Op = Op::command("EXISTS").reads();
pub(super) static GET_AND_EXTEND: Op = Op::command("GETEX");
pub(super) static LIFETIME: Op = Op::command("PTTL").reads();
pub(super) static SET: Op = Op::command("SET");
pub(super) static SET_IF_ABSENT: Op = Op::command("SET").confirmed();
pub(super) static EXPIRE: Op = Op::command("PEXPIRE");
pub(super) static DELETE: Op = Op::command("UNLINK");
