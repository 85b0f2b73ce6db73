//! The commands, and the options that all of them take.

use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use redkit::Redkit;

use crate::exit::Status;
use crate::{dashboard, dedup, demo, doctor, inspect, lock};

/// Locks, de-duplication and a look inside, for the Redis or Valkey that your services share.
#[derive(Parser)]
#[command(
    name = "redkit",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  redkit demo
  redkit lock backup nightly -- ./backup.sh
  redkit dedup orders --ttl 24h today.txt
  redkit --prefix shop doctor

Exit status: 2 for bad usage or input, 69 if the server is away or refuses; see also each command's help."
)]
pub struct Cli {
    #[command(flatten)]
    pub server: Server,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Demo(demo::Demo),
    Lock(lock::Lock),
    Dedup(dedup::Dedup),
    Doctor(doctor::Doctor),
    Dashboard(dashboard::Dashboard),
    Inspect(inspect::Inspect),
    Repair(inspect::Repair),
    /// Print a completion script for your shell
    #[command(
        after_help = "Example:\n  redkit completions bash > ~/.local/share/bash-completion/completions/redkit"
    )]
    Completions {
        shell: clap_complete::Shell,
    },
    #[command(hide = true)]
    SaleWorker,
    #[command(hide = true)]
    Watchdog {
        #[arg(value_parser = humantime::parse_duration)]
        patience: Duration,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct Server {
    /// A server, any node of a Cluster, or redis+sentinel://host:port,…/service [default: redis://127.0.0.1]
    #[arg(long, global = true, env = "REDIS_URL", hide_env_values = true)]
    pub url: Option<String>,
    /// The application's key prefix [default: redkit]
    #[arg(long, global = true, env = "REDKIT_PREFIX")]
    pub prefix: Option<String>,
    /// Make locks and marks even though the server may evict them
    #[arg(long, global = true)]
    pub accept_eviction: bool,
}

impl Server {
    pub fn prefix(&self) -> &str {
        self.prefix.as_deref().unwrap_or("redkit")
    }

    /// Runs `command` with a client, and sees its releases out however it ends.
    pub async fn with(&self, command: impl AsyncFnOnce(&Redkit) -> Status) -> Status {
        let url = self.url.as_deref().unwrap_or("redis://127.0.0.1");
        let kit = builder(url, self.prefix(), self.accept_eviction).connect().await?;
        let status = command(&kit).await;
        kit.close().await;
        status
    }
}

pub fn builder(url: &str, prefix: &str, accept_eviction: bool) -> redkit::Builder {
    let builder = Redkit::builder(url, prefix);
    if accept_eviction { builder.accept_eviction() } else { builder }
}
