//! A queue's depth and dead letters.

use std::fmt::Write;

use anyhow::Context;
use clap::{Args, ValueEnum};
use redkit::{DeadLetter, JobId, Redkit};

use super::facts::{Facts, Json};
use crate::exit::{BAD_USAGE, failure};

#[derive(Args)]
pub struct Look {
    /// The queue's name
    name: String,
    /// How many dead letters to list, oldest first
    #[arg(long, value_name = "COUNT", default_value_t = 10)]
    dead: usize,
}

impl Look {
    pub async fn run(self, kit: &Redkit) -> anyhow::Result<Facts> {
        let queue = kit.queue::<Json>(&self.name);
        let letters = queue.dead_letters(None, self.dead).await?;
        let letters = letters.iter().map(describe).collect::<anyhow::Result<_>>()?;
        let depth = queue.depth().await?;
        let facts =
            Facts::of("ready", depth.ready)?.and("delayed", depth.delayed)?.and("running", depth.running)?;
        Ok(facts.and("paused", depth.paused)?.and("dead", depth.dead)?.and_each("dead_letters", letters))
    }
}

fn describe(letter: &DeadLetter) -> anyhow::Result<Facts> {
    let mut failed_at = String::new();
    write!(failed_at, "{}", humantime::format_rfc3339_seconds(letter.failed_at))
        .with_context(|| format!("the dead letter {} is dated after the year 9999", letter.id))?;
    Facts::of("id", letter.id.to_string())?
        .and("failed_at", failed_at)?
        .and("attempts", letter.attempts)?
        .and("error", &letter.error)?
        .and("payload", String::from_utf8_lossy(&letter.payload))
}

#[derive(Args)]
pub struct Mend {
    /// The queue's name
    name: String,
    action: Action,
    /// The dead letter to retry or delete
    job: Option<JobId>,
    /// Retry or delete every dead letter
    #[arg(long, conflicts_with = "job")]
    all: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Action {
    Retry,
    Delete,
    Pause,
    Resume,
}

impl Mend {
    pub async fn run(self, kit: &Redkit) -> anyhow::Result<Facts> {
        let queue = kit.queue::<Json>(&self.name);
        match (self.action, self.job, self.all) {
            (Action::Retry, Some(job), _) => Facts::of("retried", u8::from(queue.retry_dead(job).await?)),
            (Action::Retry, _, true) => Facts::of("retried", queue.retry_all_dead().await?),
            (Action::Delete, Some(job), _) => Facts::of("deleted", u8::from(queue.delete_dead(job).await?)),
            (Action::Delete, _, true) => Facts::of("deleted", queue.delete_all_dead().await?),
            (Action::Pause, None, false) => Facts::of("paused", queue.pause().await.map(|()| true)?),
            (Action::Resume, None, false) => Facts::of("paused", queue.resume().await.map(|()| false)?),
            _ => Err(failure(
                BAD_USAGE,
                "retry and delete take a job's id or --all; pause and resume take neither",
            )),
        }
    }
}
