//! `redkit demo`.

use std::time::{Duration, Instant};

use clap::Args;
use futures_util::future::try_join_all;
use tokio::time::sleep;

use crate::args::Server;
use crate::dashboard::{self, Listen};
use crate::exit::{FAULT, SUCCESS, Status, UNAVAILABLE, failure};
use crate::output::{self, Format};
use crate::sale::{self, Finding, Plan, Sale, Worker};
use crate::signals::{ENDING, Signals};

const WORKERS: usize = 4;
const LENGTH: Duration = Duration::from_secs(4);
/// With the dashboard, the sale is checked and begun anew this often, so its history stays small.
const ROUND: Duration = Duration::from_secs(180);

/// Run a shop's sale in four processes, kill one, and check that nothing went wrong
///
/// It starts a private server unless --url names one. Each invariant is checked against a record that is
/// kept in files, outside redkit.
#[derive(Args)]
#[command(after_help = "\
Examples:
  redkit demo
  redkit demo --dashboard
  redkit demo --url redis://staging:6379

Exit status: 0 only if every invariant held.")]
pub struct Demo {
    /// Keep the sale running, and serve the dashboard
    #[arg(long)]
    dashboard: bool,
    #[command(flatten)]
    listen: Listen,
    #[command(flatten)]
    format: Format,
}

impl Demo {
    pub async fn run(self, server: &Server) -> Status {
        let mut signals = Signals::catch(ENDING)?;
        let private;
        let url = match &server.url {
            Some(url) => url,
            None => {
                private = redkit::testing::Server::start().map_err(|error| failure(UNAVAILABLE, error))?;
                private.url()
            }
        };
        let prefix = server.prefix.as_deref().unwrap_or("redkit-demo");
        let plan = || Plan { accept_eviction: server.accept_eviction, ..Plan::new(url, prefix) };
        // What would stop every worker is told once, here.
        let kit = plan().client()?;
        drop(kit.locks("account").try_lock(plan().run).await?);

        let place = if server.url.is_some() { "the given server" } else { "a private server" };
        eprintln!("{WORKERS} processes run a sale on {place}. One of them is killed part-way.");
        if !self.dashboard {
            let interrupted = async { _ = signals.next().await };
            return self.report(&hold_sale(plan(), LENGTH, interrupted).await?);
        }
        let mut page = std::pin::pin!(dashboard::serve(&kit, prefix, self.listen.bind().await?));
        let mut interruption = None;
        loop {
            let plan = Plan { reports: true, ..plan().endless(Duration::from_millis(5)) };
            let interrupted = async { interruption = Some(signals.next().await) };
            let findings = tokio::select! {
                findings = hold_sale(plan, ROUND, interrupted) => findings?,
                status = &mut page => return status,
            };
            let status = self.report(&findings)?;
            if status != SUCCESS || interruption.is_some() {
                return Ok(status);
            }
        }
    }

    fn report(&self, findings: &Vec<Finding>) -> Status {
        let held = findings.iter().all(|finding| finding.violations == 0);
        let verdict = if held { "Every invariant held." } else { "An invariant broke." };
        self.format.print(findings, |findings| format!("\n{}\n\n{verdict}", sale::table(findings)))?;
        Ok(if held { SUCCESS } else { FAULT })
    }
}

/// An interruption only cuts the sale short: it is still checked and cleared away.
async fn hold_sale(
    plan: Plan,
    length: Duration,
    interrupted: impl Future<Output = ()>,
) -> anyhow::Result<Vec<Finding>> {
    let (sale, is_endless) = (Sale::open(plan.clone())?, plan.is_endless());
    let mut workers = try_join_all((0..WORKERS).map(|_| Worker::start(&sale.plan))).await?;
    let bar = output::progress("{spinner} {msg} {elapsed}", None)?.with_message("selling");
    bar.enable_steady_tick(Duration::from_millis(100));
    let selling = async {
        let opened = Instant::now();
        sleep(length / 3).await;
        drop(workers.pop());
        // Buyers that the workers have not reached by then are served by the audit.
        while opened.elapsed() < length
            || !is_endless && !sale.has_seen_all_buyers()? && opened.elapsed() < 2 * length
        {
            sleep(Duration::from_millis(50)).await;
        }
        anyhow::Ok(())
    };
    tokio::select! {
        sold = selling => sold?,
        () = interrupted => {}
    }
    bar.set_message("checking");
    sale.close(workers).await
}
