//! Exit statuses, and the one line that explains each failure.

use std::fmt;
use std::process::ExitCode;

use clap::error::ErrorKind as Usage;
use redkit::ErrorKind;

/// How a command ended: its exit status, or an error that has yet to be told.
pub type Status = anyhow::Result<u8>;

pub const SUCCESS: u8 = 0;
pub const FAULT: u8 = 1;
pub const BAD_USAGE: u8 = 2;
pub const UNAVAILABLE: u8 = 69;
pub const TRY_LATER: u8 = 75;

/// An error that calls for a certain exit status.
#[derive(Debug)]
pub struct Failure(u8, String);

pub fn failure(status: u8, cause: impl fmt::Display) -> anyhow::Error {
    Failure(status, cause.to_string()).into()
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.1)
    }
}

impl std::error::Error for Failure {}

/// What a shell reports for a process that a signal ended.
pub fn for_signal(signal: i32) -> u8 {
    (128 + signal) as u8
}

pub fn for_error(error: &anyhow::Error) -> ExitCode {
    eprintln!("redkit: {}", crate::output::printable(&format!("{error:#}")));
    let status = match (error.downcast_ref::<Failure>(), error.downcast_ref().map(redkit::Error::kind)) {
        (Some(Failure(status, _)), _) => *status,
        (_, Some(ErrorKind::Invalid)) => BAD_USAGE,
        (_, Some(ErrorKind::Unavailable | ErrorKind::OutcomeUnknown | ErrorKind::Refused)) => UNAVAILABLE,
        _ => FAULT,
    };
    status.into()
}

pub fn for_usage(usage: &clap::Error) -> ExitCode {
    if !usage.use_stderr() || usage.kind() == Usage::DisplayHelpOnMissingArgumentOrSubcommand {
        usage.exit();
    }
    let text = usage.to_string();
    let cause =
        text.split("\n\n").take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more"));
    let words: Vec<_> = cause.flat_map(str::split_whitespace).skip(1).collect();
    for_error(&failure(BAD_USAGE, format_args!("{} (see --help)", words.join(" "))))
}
