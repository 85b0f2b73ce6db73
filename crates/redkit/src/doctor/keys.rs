//! The checks on a prefix's keys, in memory that does not grow with their number.

use std::cmp::Reverse;

use super::{Finding, Severity};
use crate::engine::{Engine, Op, Reply, Request};
use crate::error::{ErrorKind, Result};
use crate::key::{Key, Kind};

const BIG: i64 = 1024 * 1024;
const LISTED: usize = 10;
const NO_EXPIRY: i64 = -1;

static LIFETIME: Op = Op::command("PTTL").reads();
/// It samples a collection, so its cost does not depend on the size.
static MEMORY: Op = Op::command("MEMORY USAGE").reads();

#[derive(Default)]
pub(super) struct Audit {
    pub(super) scanned: u64,
    immortal: Tally,
    permanent_values: Tally,
    big: Tally,
    /// Queues, lists, stock and filters, which are big by nature.
    big_collections: Tally,
    sizes_refused: Option<String>,
}

/// A count of keys, with the biggest few.
#[derive(Default)]
struct Tally {
    count: u64,
    biggest: Vec<(Reverse<i64>, String)>,
}

impl Tally {
    fn add(&mut self, key: &Key, bytes: i64) {
        self.count += 1;
        self.biggest.push((Reverse(bytes), key.to_string()));
        self.biggest.sort_unstable();
        self.biggest.truncate(LISTED);
    }

    fn finding(
        self,
        severity: Severity,
        check: &'static str,
        what: &str,
        cure: &'static str,
    ) -> Option<Finding> {
        let Reverse(bytes) = self.biggest.first()?.0;
        let size = if bytes >= BIG { format!(", the biggest of {} MiB", bytes / BIG) } else { String::new() };
        let keys = self.biggest.into_iter().map(|(_, key)| key).collect();
        Some(Finding { severity, check, problem: format!("{what}: {}{size}", self.count), cure, keys })
    }
}

impl Audit {
    pub(super) async fn examine(&mut self, engine: &Engine, keys: &[Key]) -> Result<()> {
        let ask = |op| {
            let number = |reply: Reply, key: &Key| if reply == Reply::Nil { Ok(0) } else { reply.int(key) };
            engine.call_all(keys.iter().map(move |key| Ok(Request::new(op, key.clone()))), number)
        };
        let (lifetimes, sizes) = tokio::join!(ask(&LIFETIME), ask(&MEMORY));
        let sizes = match sizes {
            Err(error) if error.kind() == ErrorKind::Refused => {
                self.sizes_refused = Some(error.cause().to_owned());
                vec![0; keys.len()]
            }
            sizes => sizes?,
        };
        for ((key, lifetime), bytes) in keys.iter().zip(lifetimes?).zip(sizes) {
            self.scanned += 1;
            let kind = key.kind();
            let is_collection = kind.is_some_and(Kind::is_permanent);
            if lifetime == NO_EXPIRY && !is_collection {
                let tally =
                    if kind == Some(Kind::Value) { &mut self.permanent_values } else { &mut self.immortal };
                tally.add(key, bytes);
            }
            if bytes >= BIG {
                if is_collection { &mut self.big_collections } else { &mut self.big }.add(key, bytes);
            }
        }
        Ok(())
    }

    pub(super) fn findings(self) -> impl Iterator<Item = Finding> {
        use Severity::{Fault, Warning};
        let unmeasured = self.sizes_refused.map(|cause| {
            let problem = format!("the sizes of keys could not be read: {cause}");
            Finding::new(Warning, "big_keys", problem, "Allow this user MEMORY USAGE.")
        });
        let findings = [
            self.immortal.finding(
                Fault,
                "expiry",
                "keys that should expire and never will",
                "redkit always sets an expiry on these, so find what else writes them; then PEXPIRE or delete them.",
            ),
            self.permanent_values.finding(
                Warning,
                "expiry",
                "plain values without an expiry",
                "Unless `set_if_absent_forever` made them on purpose, PEXPIRE or delete them.",
            ),
            self.big.finding(
                Fault,
                "big_keys",
                "keys of 1 MiB or more, each use of which holds up the server",
                "Split them, or keep the data elsewhere and its address in Redis.",
            ),
            self.big_collections.finding(
                Warning,
                "big_keys",
                "queues, lists, stock and filters of 1 MiB or more",
                "If it is a backlog, add workers. Remove such a key with UNLINK, never with DEL.",
            ),
            unmeasured,
        ];
        findings.into_iter().flatten()
    }
}
