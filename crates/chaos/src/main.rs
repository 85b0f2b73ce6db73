//! Several processes run the demo's sale while a seeded schedule harms them, their links and their servers.
//! Then their history is checked.

mod client_faults;
mod schedule;
mod server_faults;

use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use redkit_cli::sale::{self, Plan, Sale};
use rig::Setup;

use client_faults::Client;
use schedule::Schedule;

const CLIENTS: usize = 4;
const PREFIX: &str = "chaos";

#[derive(Parser)]
#[command(about = "Runs a sale under faults, and checks its history")]
struct Chaos {
    /// Decides the faults and their order [default: random]
    seed: Option<u64>,
    #[arg(default_value_t = 60)]
    seconds: u64,
    #[arg(long, env = "REDKIT_TOPOLOGY", value_enum, default_value_t = Topology::Standalone)]
    topology: Topology,
    /// Each task's mean rest between steps, in milliseconds
    #[arg(long, default_value_t = 20)]
    rest: u64,
    /// Give each process its own keys, so that nothing is coordinated and the checks must fail
    #[arg(long)]
    broken: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Topology {
    Standalone,
    Sentinel,
    Cluster,
}

fn main() -> anyhow::Result<ExitCode> {
    // Workers are this program, started again.
    if std::env::args().nth(1).is_some_and(|command| command == "sale-worker") {
        return Ok(redkit_cli::main());
    }
    tokio::runtime::Runtime::new()?.block_on(Chaos::parse().run())
}

impl Chaos {
    async fn run(self) -> anyhow::Result<ExitCode> {
        let (seed, length) =
            (self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000)), Duration::from_secs(self.seconds));
        println!("seed {seed}, {} s, {:?}", self.seconds, self.topology);
        let setup = match self.topology {
            // With its log on disk, a server that is killed loses nothing.
            Topology::Standalone => Setup::standalone().args(&["--appendonly", "yes"]),
            Topology::Sentinel => Setup::sentinel(),
            Topology::Cluster => Setup::cluster().replicated(),
        };
        let servers = setup.start().await;
        let plan = Plan::new(&servers.url(), PREFIX).endless(Duration::from_millis(self.rest));
        let sale = Sale::open(Plan { ttl: length + Duration::from_secs(3600), ..plan })?;
        let mut clients = Vec::new();
        for number in 0..CLIENTS {
            let prefix =
                if self.broken && number > 0 { format!("{PREFIX}{number}") } else { PREFIX.to_owned() };
            clients.push(Client::start(&servers, Plan { prefix, ..sale.plan.clone() }).await?);
        }

        let (mut on_clients, mut on_servers) = (Schedule::new(seed, length), Schedule::new(!seed, length));
        tokio::try_join!(
            client_faults::run(&mut on_clients, &mut clients),
            server_faults::run(&mut on_servers, &servers, &sale),
        )?;
        let (workers, _proxies): (_, Vec<_>) = clients.into_iter().map(Client::into_parts).unzip();
        let findings = sale.close(workers).await?;

        println!("\n{}\n", sale::table(&findings));
        let faults: Vec<_> = on_clients.tally().chain(on_servers.tally()).collect();
        faults.iter().for_each(|(fault, count)| println!("{count:6} {fault}"));
        let (calls, failed) = findings.last().map_or((0, 0), |all| (all.calls, all.failed_calls));
        let faults: u64 = faults.iter().map(|(_, count)| count).sum();
        let violations: u64 = findings.iter().map(|finding| finding.violations).sum();
        println!("\n{calls} calls answered, {failed} errors, {faults} faults, {violations} violations");
        if violations > 0 && !self.broken {
            println!("The history is in {}", sale.keep_history().display());
        }
        Ok(if violations == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
