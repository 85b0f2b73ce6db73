//! Finding unsafe server settings, keys that never expire and big keys.

mod keys;
mod settings;

use std::pin::pin;

use futures_util::TryStreamExt;
use serde::Serialize;

use crate::client::Redkit;
use crate::error::Result;

/// What [`Redkit::doctor`] found.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// How many keys of the prefix were looked at.
    pub keys_scanned: u64,
    /// Faults first.
    pub findings: Vec<Finding>,
}

/// One thing that is wrong or risky, with its cure.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    /// `eviction`, `persistence`, `replicas`, `settings`, `expiry` or `big_keys`.
    pub check: &'static str,
    /// What was seen, and where.
    pub problem: String,
    /// What to do about it.
    pub cure: &'static str,
    /// Up to ten of the keys concerned.
    pub keys: Vec<String>,
}

impl Finding {
    fn new(severity: Severity, check: &'static str, problem: String, cure: &'static str) -> Self {
        Self { severity, check, problem, cure, keys: Vec::new() }
    }
}

/// How much a [`Finding`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// It breaks a guarantee or harms the server.
    Fault,
    /// It may be what you intend.
    Warning,
}

impl Redkit {
    /// Checks each primary's eviction policy, persistence and replicas, and scans this prefix for big keys
    /// and keys that should expire. It works in short steps that never block the server, and tells
    /// `progress` how many keys it has seen so far.
    ///
    /// It changes nothing, so the future can be dropped.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> Result<(), redkit::BoxError> {
    /// # let kit = redkit::testing::kit().await?;
    /// for finding in kit.doctor(|_keys| {}).await?.findings {
    ///     println!("{}\n  {}", finding.problem, finding.cure);
    /// }
    /// # Ok(()) }
    /// ```
    pub async fn doctor(&self, mut progress: impl FnMut(u64) + Send) -> Result<Diagnosis> {
        let mut findings = settings::check(self.engine()).await?;
        let mut audit = keys::Audit::default();
        let mut pages = pin!(self.engine().scan(&self.root()));
        while let Some(page) = pages.try_next().await? {
            audit.examine(self.engine(), &page).await?;
            progress(audit.scanned);
        }
        let keys_scanned = audit.scanned;
        findings.extend(audit.findings());
        findings.sort_by_key(|finding| finding.severity);
        Ok(Diagnosis { keys_scanned, findings })
    }
}
