//! What a server's error means for the call that got it.

use redis::ServerError;

use crate::topology::{Address, server_words};

#[derive(Clone, PartialEq)]
pub(super) enum Verdict {
    Moved(u16, Address),
    Ask(Address),
    /// The keys are on both sides of a slot migration.
    Migrating,
    /// A script ran into a migration part-way, and what it had written stays.
    Interrupted,
    ScriptMissing,
    /// A script has used its run for a share of some other work, and must be called again.
    Unfinished,
    /// The node is a replica now, or wants a new login.
    Reconnect,
    /// Loading, busy, or short of a quorum: nothing ran, and it will pass.
    NotNow,
    WrongType,
    /// The server turned the command down before it did anything.
    Refused,
    /// A whole script stopped with an error of no known kind.
    Crashed,
    Other,
}

impl Verdict {
    pub(super) fn is_passing(&self) -> bool {
        !matches!(self, Self::WrongType | Self::Refused | Self::Crashed | Self::Other)
    }
}

/// The verdict on an error from `node`, and the error as text.
pub(super) fn judge(error: &ServerError, node: &Address) -> (Verdict, String) {
    let words = server_words(error);
    // Redis 6.2 wraps an error raised inside a script in one of its own.
    let is_wrapped = words.starts_with("ERR Error running script") || words.starts_with("@user_script");
    let unwrapped = words.rsplit_once(": ").filter(|_| is_wrapped);
    let mut parts = unwrapped.map_or(&*words, |(_, inner)| inner).trim_start_matches('-').split_whitespace();
    let code = parts.next().unwrap_or_default();
    let mut redirect = || {
        let slot = parts.next()?.parse().ok()?;
        let (host, port) = parts.next()?.rsplit_once(':')?;
        Some((slot, node.announced(host, port.parse().ok()?)))
    };
    let verdict = match code {
        "MOVED" => redirect().map_or(Verdict::Refused, |(slot, owner)| Verdict::Moved(slot, owner)),
        "ASK" => redirect().map_or(Verdict::Refused, |(_, importer)| Verdict::Ask(importer)),
        "TRYAGAIN" => Verdict::Migrating,
        "AGAIN" => Verdict::Unfinished,
        "NOSCRIPT" => Verdict::ScriptMissing,
        "READONLY" | "NOAUTH" | "MASTERDOWN" => Verdict::Reconnect,
        "LOADING" | "BUSY" | "CLUSTERDOWN" | "NOREPLICAS" => Verdict::NotNow,
        "WRONGTYPE" => Verdict::WrongType,
        "OOM" | "NOPERM" | "MISCONF" | "CROSSSLOT" => Verdict::Refused,
        _ if words.contains("non local key") || words.contains("being migrated") => Verdict::Interrupted,
        _ if words.contains("user executing the script") || words.contains("ACL failure") => Verdict::Refused,
        _ => Verdict::Other,
    };
    (verdict, words)
}
