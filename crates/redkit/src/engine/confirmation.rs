//! Replica confirmation: one `WAIT` at the end of a flight.

use std::time::Duration;

use redis::{Pipeline, Value};

use crate::error::Error;
use crate::key::Key;
use crate::topology::{Address, server_words};

pub(super) const MARK_ROLE: &str = "confirm";

/// A full server refuses a `SET`, except to a script that has already made a write of another kind.
const MARK_WHEN_FULL: &str =
    "redis.call('PEXPIRE', KEYS[1], '1000') return redis.call('SET', KEYS[1], '1', 'PX', '1000')";

/// The write that makes `WAIT` cover everything that a flight saw: a call that only finds "already done"
/// writes nothing, and would be confirmed by no replica at all.
pub(super) struct Mark {
    pub(super) key: Key,
    /// The node serves no slot yet, and is importing its first.
    pub(super) importing: bool,
    pub(super) has_been_full: bool,
}

/// Ends `flight` with the mark and a `WAIT`.
pub(super) fn write(flight: &mut Pipeline, mark: &Mark, replicas: u32, timeout: Duration) {
    // A call may wait for the flight ahead and then for its own, and both must end within its timeout.
    let limit = (timeout.as_millis() * 2 / 5).max(1) as u64;
    if mark.importing {
        flight.cmd("ASKING");
    }
    if mark.has_been_full {
        flight.cmd("EVAL").arg(MARK_WHEN_FULL).arg(1).arg(mark.key.as_bytes());
    } else {
        flight.cmd("SET").arg(mark.key.as_bytes()).arg(1).arg("PX").arg(1000);
    }
    flight.cmd("WAIT").arg(replicas).arg(limit);
}

pub(super) enum Confirmation {
    Given,
    /// The replicas may yet catch up.
    Late(Error),
    /// The node cannot confirm anything for now, as when it has become a replica.
    Missing(Error),
    /// The mark's slot is not this node's, so another must be tried.
    MarkMisplaced(Error),
    /// The server is full, so the mark must be written another way.
    NoRoomForMark(Error),
    /// This server or user cannot `WAIT`.
    NotOffered(String),
}

/// Takes the two replies that [`write`] asked for off the end of `replies`.
pub(super) fn read(replies: &mut Vec<Value>, replicas: u32, node: &Address) -> Confirmation {
    let (wait, mark) = (replies.pop(), replies.pop());
    let missing =
        |why: &str| Error::unavailable(format_args!("{node} got no confirmation from its replicas: {why}"));
    match (mark, wait) {
        (_, Some(Value::ServerError(error))) => {
            let words = server_words(&error);
            let is_passing = words.contains("replica instances") || !matches!(error.code(), "ERR" | "NOPERM");
            if is_passing { Confirmation::Missing(missing(&words)) } else { Confirmation::NotOffered(words) }
        }
        (Some(Value::ServerError(error)), _) if matches!(error.code(), "MOVED" | "ASK") => {
            Confirmation::MarkMisplaced(missing("a slot is moving"))
        }
        (Some(Value::ServerError(error)), _) => {
            let cause = missing(&server_words(&error));
            if error.code() == "OOM" {
                Confirmation::NoRoomForMark(cause)
            } else {
                Confirmation::Missing(cause)
            }
        }
        (_, Some(Value::Int(count))) if count >= i64::from(replicas) => Confirmation::Given,
        _ => Confirmation::Late(missing(&format!("fewer than {replicas} answered in time"))),
    }
}
