//! Reports for people and for programs.

use std::fmt::Display;
use std::io::{self, Write};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::exit::{SUCCESS, Status};

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Format {
    pub fn print<T: Serialize>(self, report: &T, as_text: impl FnOnce(&T) -> String) -> Status {
        print(if self.json { serde_json::to_string_pretty(report)? } else { as_text(report) })
    }
}

/// A reader that has seen enough, as `head` has, is no failure.
pub fn print(text: impl Display) -> Status {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(SUCCESS),
    }
}

/// Text from Redis or a file, with nothing left in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

/// Drawn on standard error, only if that is a terminal, and cleared when dropped.
pub fn progress(template: &str, length: Option<u64>) -> anyhow::Result<ProgressBar> {
    let bar = length.map_or_else(ProgressBar::no_length, ProgressBar::new);
    Ok(bar.with_style(ProgressStyle::with_template(template)?).with_finish(ProgressFinish::AndClear))
}
