//! The checks on a server's settings, from `INFO` alone, since managed services block `CONFIG`.

use super::{Finding, Severity};
use crate::engine::{Engine, Reply};
use crate::error::{ErrorKind, Result};
use crate::topology::Info;

pub(super) async fn check(engine: &Engine) -> Result<Vec<Finding>> {
    match engine.ask_primaries(&["INFO"]).await {
        Ok(primaries) => Ok(primaries.iter().flat_map(|(node, info)| check_node(node, info)).collect()),
        Err(error) if error.kind() == ErrorKind::Refused => {
            // A wrong password is no finding.
            engine.ready().await?;
            let cure = "Allow this user INFO; without it, redkit cannot see an eviction policy either.";
            let problem = format!("the settings could not be read: {error}");
            Ok(vec![Finding::new(Severity::Warning, "settings", problem, cure)])
        }
        Err(error) => Err(error),
    }
}

fn check_node(node: &str, info: &Reply) -> Vec<Finding> {
    let text = if let Reply::Bytes(text) = info { String::from_utf8_lossy(text) } else { "".into() };
    let info = Info(&text);
    let mut findings = Vec::new();
    let mut found = |severity, check, problem: &str, cure| {
        findings.push(Finding::new(severity, check, format!("{node} {problem}"), cure));
    };
    if let Some(eviction) = info.eviction() {
        let problem = format!(
            "has a memory limit and the policy {}, so it may evict locks and idempotency records",
            eviction.policy
        );
        let cure = "Set maxmemory-policy to noeviction, or keep caches on a server of their own.";
        found(Severity::Fault, "eviction", &problem, cure);
    }
    if ["rdb_last_bgsave_status", "aof_last_write_status"]
        .iter()
        .any(|status| info.field(status) == Some("err"))
    {
        let cure = "See the server's log; most often its disk is full or its folder is not writable.";
        found(Severity::Fault, "persistence", "failed to write its data to disk", cure);
    } else if info.field("aof_enabled") == Some("0") {
        let problem = "keeps no append-only file, so a restart loses recent records, stock and jobs";
        let cure = "Set appendonly to yes, unless it only holds caches.";
        found(Severity::Warning, "persistence", problem, cure);
    }
    if info.is_replica() == Some(true) {
        let cure = "Point the URL at the primary, or at Sentinel.";
        found(Severity::Fault, "replicas", "is a replica, and takes no writes", cure);
    } else if !info.has_replica() {
        let cure = "Add a replica, under Sentinel or in a Cluster; redkit then waits for it by itself.";
        found(Severity::Warning, "replicas", "has no replica, so nothing can take over from it", cure);
    }
    findings
}
