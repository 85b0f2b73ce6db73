//! `redkit dedup`: the lines never seen before.

mod lines;
mod printer;

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::time::Duration;

use anyhow::Context;
use clap::Args;
use futures_util::{StreamExt, stream};
use indicatif::ProgressBar;
use nix::sys::signal::Signal::SIGPIPE;
use redkit::{Redkit, Split};
use tokio_util::sync::CancellationToken;

use printer::Printer;

use crate::exit::{self, BAD_USAGE, SUCCESS, Status, failure};
use crate::output;
use crate::signals::{ENDING, Signals};

/// Print the lines that no machine has seen before
///
/// Each line is an id. Spaces around it, blank lines, line endings and a byte order mark are ignored. If the
/// output closes early or redkit is interrupted, the ids that it did not print stay unmarked.
#[derive(Args)]
#[command(after_help = "\
Examples:
  redkit dedup serials --ttl 24h --repeated again.txt today.txt > new.txt
  tail -f events.log | redkit dedup events --ttl 1h | ./notify.sh")]
pub struct Dedup {
    /// The set of ids to check against
    name: String,
    /// How long an id is remembered
    #[arg(long, value_parser = humantime::parse_duration)]
    ttl: Duration,
    /// Write the lines that were seen before to this file
    #[arg(long, value_name = "FILE")]
    repeated: Option<PathBuf>,
    /// The ids, one on each line [default: standard input]
    file: Option<PathBuf>,
}

/// Batches with Redis at once, so that it works on one while another is read or printed.
const IN_FLIGHT: usize = 3;

impl Dedup {
    pub async fn run(self, kit: &Redkit) -> Status {
        let dedup = kit.dedup(&self.name, self.ttl);
        // Shows a bad name or lifetime before any file is touched.
        let _nothing = dedup.split(Vec::<String>::new()).await?;
        let input = match self.file.as_deref().filter(|path| *path != Path::new("-")) {
            Some(path) => File::open(path).map_err(|error| unusable(path, error))?,
            None => io::stdin().as_fd().try_clone_to_owned()?.into(),
        };
        let stop = CancellationToken::new();
        let fresh = Printer::new(io::stdout().as_fd().try_clone_to_owned()?.into(), stop.clone());
        let repeated = self.repeated.as_deref().map(|path| create(path, &input)).transpose()?;
        let repeated = repeated.map(|file| Printer::new(file, stop.clone()));
        let mut signals = Signals::catch(ENDING)?;

        let mut batches = lines::read(with_progress(input)?);
        let splits = stream::poll_fn(|cx| batches.poll_recv(cx))
            .take_until(stop.cancelled())
            .map(async |ids| anyhow::Ok(dedup.split(ids?).await?))
            .buffered(IN_FLIGHT);
        let mut outlets = Outlets { dedup: &dedup, fresh, repeated, stop: &stop, trouble: None };
        let mut interruption = None;
        let mut streaming = pin!(async {
            let mut splits = pin!(splits);
            while let Some(split) = splits.next().await {
                outlets.deliver(split).await?;
            }
            anyhow::Ok(outlets.trouble)
        });
        let trouble = loop {
            tokio::select! {
                trouble = &mut streaming => break trouble?,
                signal = signals.next() => {
                    interruption = Some(signal);
                    stop.cancel();
                }
            }
        };
        let is_closed = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
        match (interruption, trouble) {
            (Some(signal), _) => Ok(exit::for_signal(signal as i32)),
            (_, Some(error)) if error.downcast_ref().is_some_and(is_closed) => {
                Ok(exit::for_signal(SIGPIPE as i32))
            }
            (_, Some(error)) => Err(error),
            (None, None) => Ok(SUCCESS),
        }
    }
}

struct Outlets<'a> {
    dedup: &'a redkit::Dedup,
    fresh: Printer,
    repeated: Option<Printer>,
    stop: &'a CancellationToken,
    /// The first thing that went wrong. After it, batches are only unmarked.
    trouble: Option<anyhow::Error>,
}

impl Outlets<'_> {
    /// Fails only if ids stay marked that were not printed.
    async fn deliver(&mut self, split: anyhow::Result<Split<String>>) -> anyhow::Result<()> {
        let Split { fresh, repeated } = match split {
            Ok(split) => split,
            Err(error) => {
                self.fail(error);
                return Ok(());
            }
        };
        let (unprinted, printed) = self.fresh.print(fresh).await?;
        printed.context("cannot write the output").unwrap_or_else(|error| self.fail(error));
        if let Some(printer) = &self.repeated {
            let (_, printed) = printer.print(repeated).await?;
            printed.context("cannot write the repeated lines").unwrap_or_else(|error| self.fail(error));
        }
        if let Some(first) = unprinted.first() {
            let stay =
                || format!("{} ids from {first:?} on were not printed, and may stay marked", unprinted.len());
            self.dedup.forget_many(&unprinted).await.with_context(stay)?;
        }
        Ok(())
    }

    fn fail(&mut self, error: anyhow::Error) {
        self.trouble.get_or_insert(error);
        self.stop.cancel();
    }
}

fn create(path: &Path, input: &File) -> anyhow::Result<File> {
    let input = input.metadata()?;
    let is_input =
        |file: std::fs::Metadata| file.is_file() && (file.dev(), file.ino()) == (input.dev(), input.ino());
    if path.metadata().is_ok_and(is_input) {
        return Err(unusable(path, "it is the input, which --repeated would erase"));
    }
    File::create(path).map_err(|error| unusable(path, error))
}

/// No bar where it would mix with lines that a person types or reads.
fn with_progress(input: File) -> anyhow::Result<impl Read + Send + 'static> {
    let bar = match input.metadata()? {
        _ if input.is_terminal() || io::stdout().is_terminal() => ProgressBar::hidden(),
        file if file.is_file() => output::progress("{wide_bar} {percent}%, {eta} left", Some(file.len()))?,
        _ => output::progress("{spinner} {bytes} read", None)?,
    };
    Ok(bar.wrap_read(input))
}

fn unusable(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    failure(BAD_USAGE, format_args!("cannot use {}: {cause}", path.display()))
}
