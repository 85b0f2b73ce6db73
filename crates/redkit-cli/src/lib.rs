//! The `redkit` command line. It is a library only so that the chaos run can share the demo's sale;
//! nothing here is a stable interface.

mod args;
mod dashboard;
mod dedup;
mod demo;
mod doctor;
mod exit;
mod inspect;
mod lock;
mod output;
pub mod sale;
mod signals;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use args::{Cli, Command};

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(usage) => return exit::for_usage(&usage),
    };
    let runtime = match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => runtime,
        Err(error) => return exit::for_error(&error.into()),
    };
    let status = runtime.block_on(run(cli));
    // A read of standard input may still be blocked, and must not hold up the exit.
    runtime.shutdown_background();
    status.map_or_else(|error| exit::for_error(&error), ExitCode::from)
}

async fn run(Cli { server, command }: Cli) -> exit::Status {
    match command {
        Command::Demo(demo) => demo.run(&server).await,
        Command::Lock(lock) => server.with(async |kit| lock.run(kit).await).await,
        Command::Dedup(dedup) => server.with(async |kit| dedup.run(kit).await).await,
        Command::Doctor(doctor) => server.with(async |kit| doctor.run(kit, server.prefix()).await).await,
        Command::Dashboard(page) => server.with(async |kit| page.run(kit, server.prefix()).await).await,
        Command::Inspect(inspect) => server.with(async |kit| inspect.run(kit).await).await,
        Command::Repair(repair) => server.with(async |kit| repair.run(kit).await).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "redkit", &mut script);
            output::print(String::from_utf8_lossy(&script).trim_end())
        }
        Command::SaleWorker => sale::work().await.map(|()| exit::SUCCESS),
        Command::Watchdog { patience } => lock::watch(patience).await,
    }
}
