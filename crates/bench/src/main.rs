//! Runs redkit, hand-written redis-rs and other crates side by side, and checks their results.
//!
//! A [row](rows) is a [workload](workloads) under a [load](load), with its [targets](target).
//! The [driver] measures one contender for one round, and [race] interleaves the rounds.

mod cores;
mod driver;
mod item;
mod link;
mod load;
mod meter;
#[cfg(feature = "peers")]
mod peers;
mod race;
mod report;
mod rows;
mod sample;
mod site;
mod target;
mod trial;
mod workloads;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::cores::Cores;
use crate::load::Length;
use crate::race::Schedule;
use crate::report::{chart, table};

/// Prints a Markdown table. Fails if a result was wrong, but not if a target was missed.
#[derive(Parser)]
#[command(name = "scripts/bench", after_help = EXAMPLES)]
struct Options {
    /// Run the rows whose name holds every word of a filter; the `wide` rows only if it says "wide"
    filters: Vec<String>,
    /// Rounds for each contender, of which the median is shown
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Length of a round
    #[arg(long, default_value = "0.25", value_parser = seconds)]
    seconds: Duration,
    /// Length of the soak row, which runs only if a filter says "soak"
    #[arg(long, default_value = "600", value_parser = seconds)]
    soak: Duration,
    /// Run only the contenders whose name holds this text
    #[arg(long, value_name = "CONTENDER")]
    only: Option<String>,
    /// Also draw the rows as a chart
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    /// Name the rows without running them
    #[arg(long)]
    list: bool,
    /// Print one line for each row
    #[arg(long)]
    brief: bool,
    /// Be the second process of a row
    #[arg(long, hide = true, num_args = 2)]
    writer: Vec<String>,
}

const EXAMPLES: &str = "Examples:
  scripts/bench main --svg chart.svg > table.md
  scripts/bench 'main limiter' 'wide 10KB'
  perf record -g scripts/bench 'main stock' --only redkit --rounds 1 --seconds 5";

fn seconds(text: &str) -> Result<Duration> {
    let length = Duration::try_from_secs_f64(text.parse()?)?;
    ensure!(!length.is_zero(), "must be above zero");
    Ok(length)
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let [store, url] = &*options.writer {
        return workloads::near::write_for_parent(store, url);
    }
    let mut rows = rows::all();
    rows.retain_mut(|row| {
        if let Some(only) = &options.only {
            row.contenders.retain(|contender| contender.name.contains(only));
        }
        row.is_chosen_by(&options.filters) && !row.contenders.is_empty()
    });
    ensure!(!rows.is_empty(), "no row matches; `--list` and `--list wide` name them all");
    if options.list {
        rows.iter().for_each(|row| println!("{}", row.title()));
        return Ok(());
    }

    let soaks = rows.iter().any(|row| row.load.length == Length::Soak);
    ensure!(
        !soaks || rows.len() == 1,
        "run the soak alone: memory that other rows have freed would hide a leak"
    );
    rows.iter().try_for_each(|row| (row.prepare)())?;

    let schedule = Schedule { rounds: options.rounds, round: options.seconds, soak: options.soak };
    let cores = Cores::find();
    let mut finishes = Vec::new();
    for row in rows {
        let finish = race::run(row, &schedule, &cores)?;
        if finishes.is_empty() {
            print!("{}", table::head(&finish.server, &schedule, &cores, options.brief));
        }
        print!("{}", if options.brief { table::brief(&finish) } else { table::lines(&finish) });
        finishes.push(finish);
    }
    print!("{}", table::foot(&finishes));
    if let Some(path) = options.svg {
        std::fs::write(&path, chart::draw(&finishes))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }

    let wrong = finishes.iter().flat_map(|finish| &finish.standings).filter(|s| s.failed()).count();
    ensure!(wrong == 0, "{wrong} of the contenders failed or gave a wrong result");
    Ok(())
}
