//! `redkit doctor`.

use clap::Args;
use redkit::{Diagnosis, Redkit, Severity};

use crate::exit::{FAULT, SUCCESS, Status};
use crate::output::{self, Format, printable};

/// Find unsafe server settings, keys that never expire and big keys
///
/// It scans the prefix in short steps, changes nothing and never blocks the server.
#[derive(Args)]
#[command(after_help = "\
Examples:
  redkit --prefix shop doctor
  redkit --prefix shop doctor --json | jq '.findings[].cure'

Exit status: 1 if it found a fault; warnings alone leave it 0.")]
pub struct Doctor {
    #[command(flatten)]
    format: Format,
}

impl Doctor {
    pub async fn run(self, kit: &Redkit, prefix: &str) -> Status {
        let bar = output::progress("{spinner} {human_pos} keys scanned", None)?;
        let diagnosis = kit.doctor(move |keys| bar.set_position(keys)).await?;
        self.format.print(&diagnosis, |diagnosis| as_text(diagnosis, prefix))?;
        Ok(if faults(&diagnosis) > 0 { FAULT } else { SUCCESS })
    }
}

fn faults(diagnosis: &Diagnosis) -> usize {
    diagnosis.findings.iter().filter(|finding| finding.severity == Severity::Fault).count()
}

fn as_text(diagnosis: &Diagnosis, prefix: &str) -> String {
    let mut lines = Vec::new();
    for finding in &diagnosis.findings {
        let severity = if finding.severity == Severity::Fault { "FAULT" } else { "warning" };
        lines.push(format!("{severity} ({}): {}", finding.check, printable(&finding.problem)));
        lines.extend(finding.keys.iter().map(|key| format!("    {}", printable(key))));
        lines.push(format!("  cure: {}\n", finding.cure));
    }
    let (keys, faults) = (diagnosis.keys_scanned, faults(diagnosis));
    let warnings = diagnosis.findings.len() - faults;
    lines.push(format!("keys under {prefix}: {keys}, faults: {faults}, warnings: {warnings}"));
    lines.join("\n")
}
