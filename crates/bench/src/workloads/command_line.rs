//! Give a file of new lines to `redkit dedup`, and the same marks to `redis-cli --pipe`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;

use crate::link::set_if_absent;
use crate::meter::Window;
use crate::race::{Contender, Role};
use crate::sample::{Metric, Sample};
use crate::trial::Trial;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// For each second of a round.
const LINES: f64 = 1_000_000.0;

pub fn contenders() -> Vec<Contender> {
    let timed = |name, role, round: fn(&Trial) -> Result<Sample>| Contender {
        name,
        role,
        round: Rc::new(move |trial| async move { round(&trial) }.boxed_local()),
    };
    vec![timed("redkit", Role::Redkit, dedup), timed("redis-cli --pipe", Role::Yardstick, pipe)]
}

/// Builds the command line as this program was built: for release, or not.
pub fn build() -> Result<()> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(ROOT).args(["build", "--package", "redkit-cli", "--target-dir", "target"]);
    cargo.args((!cfg!(debug_assertions)).then_some("--release"));
    ensure!(cargo.status()?.success(), "cannot build the command line");
    Ok(())
}

fn ids(trial: &Trial) -> impl Iterator<Item = String> {
    (0..(trial.length.as_secs_f64() * LINES) as u64).map(|line| format!("SN{line:012}"))
}

fn dedup(trial: &Trial) -> Result<Sample> {
    let profile = if cfg!(debug_assertions) { "debug" } else { "release" };
    let mut command = Command::new(format!("{ROOT}/target/{profile}/redkit"));
    command.args(["--url", &trial.url, "--prefix", "bench", "dedup", "event", "--ttl"]);
    let lines: String = ids(trial).map(|id| id + "\n").collect();
    let (sample, printed) =
        time(trial, command.arg(format!("{}s", trial.load.ttl.as_secs())), lines.as_bytes())?;
    ensure!(printed == lines, "did not print exactly the new lines");
    Ok(sample)
}

/// Its input is made beforehand, and it does not say which lines were new.
fn pipe(trial: &Trial) -> Result<Sample> {
    let beside_server =
        std::env::var_os("REDKIT_SERVER").map(|server| Path::new(&server).with_file_name("redis-cli"));
    let mut command =
        Command::new(beside_server.filter(|path| path.exists()).unwrap_or(PathBuf::from("redis-cli")));
    let mark = |id| set_if_absent(&super::dedup::key(id), 1, trial.load.ttl).get_packed_command();
    let marks: Vec<u8> = ids(trial).flat_map(mark).collect();
    Ok(time(trial, command.args(["-u", &trial.url, "--pipe"]), &marks)?.0)
}

/// From the program's start to its exit, reading one file and writing another.
fn time(trial: &Trial, command: &mut Command, input: &[u8]) -> Result<(Sample, String)> {
    let folder = tempfile::tempdir()?;
    let (read, written) = (folder.path().join("in"), folder.path().join("out"));
    fs::write(&read, input)?;
    command.stdin(File::open(read)?).stdout(File::create(&written)?);

    let (mut window, start) = (Window::default(), trial.meter.read()?);
    let output = command.output().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    window.extend(&trial.meter, &start)?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));

    let lines = ids(trial).count() as f64;
    ensure!(trial.meter.keys()? >= lines, "the server does not have every mark");
    let mut sample = window.into_sample(lines);
    // It leaves out child processes.
    sample.figures.remove(&Metric::ClientCpu);
    Ok((sample, fs::read_to_string(written)?))
}
