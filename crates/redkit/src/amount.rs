//! Counts as the server's Lua holds them.

use crate::error::{Error, Result};

/// Lua's numbers are exact up to here.
const LARGEST: u64 = 1 << 53;

/// Checks a count that cannot be zero. `what` names it in the error.
pub(crate) fn positive(what: &str, amount: u64) -> Result<u64> {
    if amount == 0 {
        return Err(Error::invalid(format_args!("the {what} is zero")));
    }
    or_zero(what, amount)
}

pub(crate) fn or_zero(what: &str, amount: u64) -> Result<u64> {
    if amount > LARGEST {
        return Err(Error::invalid(format_args!("the {what} is above 2^53")));
    }
    Ok(amount)
}
