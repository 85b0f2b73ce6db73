//! The scripts of a Bloom filter. Setting a bit twice does no harm.

use crate::engine::{Op, Reply, lua};
use crate::error::{Error, Result};
use crate::key::Key;

macro_rules! script {
    ($file:literal) => {
        Op::script(lua!("../lua/clock.lua", "segment.lua", $file)).shared_key()
    };
}

pub(super) static OPEN: Op = script!("open.lua").repeatable().confirmed();
pub(super) static INSERT: Op = script!("insert.lua").repeatable().confirmed();
pub(super) static CHECK: Op =
    Op::script(lua!("../lua/clock.lua", "segment.lua", "check.lua")).grouped().reads();
pub(super) static STATE: Op = script!("state.lua").reads();
pub(super) static READY: Op = script!("ready.lua").repeatable().confirmed();
pub(super) static DELETE: Op = Op::command("UNLINK").confirmed();

pub(super) static DRAFT_BEGIN: Op = script!("draft_begin.lua").repeatable().confirmed();
pub(super) static DRAFT_INSERT: Op = script!("draft_insert.lua").repeatable().confirmed();
pub(super) static DRAFT_RENEW: Op = script!("draft_keep.lua").renewal();
pub(super) static DRAFT_DISCARD: Op = script!("draft_keep.lua").clean_up();
pub(super) static DRAFT_SWAP: Op = script!("draft_swap.lua").repeatable().confirmed();

/// Replies of `STATE`.
pub(super) const MISSING: i64 = 0;
pub(super) const IS_READY: i64 = 2;

/// The reply, unless it is how `read_header` reports a key that is no segment.
pub(super) fn checked(reply: Reply, key: &Key) -> Result<Reply> {
    match reply {
        Reply::Int(-1) => Err(Error::refused("WRONGTYPE: the key is not a string").about(key)),
        Reply::Int(-2) => Err(Reply::unexpected(key)),
        reply => Ok(reply),
    }
}

pub(super) fn is_yes(reply: Reply, key: &Key) -> Result<bool> {
    Ok(checked(reply, key)?.is_yes())
}
