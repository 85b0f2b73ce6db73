//! Schedules: cron for a fleet, where each tick runs on one instance.

mod calendar;
mod ops;
mod plan;
mod runner;
mod sight;

use std::time::{Duration, SystemTime};

use runner::Runner;

use crate::client::{Redkit, Scope};
use crate::error::{BoxError, Result};
use crate::key::Kind;

/// A job that is due at fixed times. Every instance runs the schedule, and each tick runs on one of them.
///
/// A tick never overlaps the one before, and is run again if it fails or its runner dies. Time is the
/// server's, so the instances' clocks do not matter.
///
/// ```no_run
/// # async fn close_the_books(day: std::time::SystemTime) -> std::io::Result<()> { Ok(()) }
/// # async fn example(kit: redkit::Redkit, shutdown: impl Future<Output = ()> + Send) -> redkit::Result<()> {
/// let nightly = kit.schedule("books", "30 2 * * *").zone("Europe/Berlin");
/// nightly.run(shutdown, |tick| close_the_books(tick.due)).await
/// # }
/// ```
#[derive(Clone, Debug)]
pub struct Schedule {
    scope: Scope,
    cron: String,
    zone: Option<String>,
    lease: Duration,
    max_attempts: u32,
    catch_up: Duration,
}

/// One run of a [`Schedule`]'s job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tick {
    /// When it was due, in whole seconds. It is the same for every attempt, so it can serve as an id.
    pub due: SystemTime,
    /// Counts from 1. Above 1, an earlier try failed or died part-way, and may have had some effect.
    pub attempt: u32,
}

impl Redkit {
    /// The schedule called `name`, with its record at the key `prefix:schedule:name`.
    ///
    /// `cron` has the five fields of a crontab (minute, hour, day, month, weekday), or six with seconds
    /// in front.
    pub fn schedule(&self, name: &str, cron: &str) -> Schedule {
        Schedule {
            scope: self.scope(Kind::Schedule, name),
            cron: cron.to_owned(),
            zone: None,
            lease: Duration::from_secs(10),
            max_attempts: 3,
            catch_up: Duration::ZERO,
        }
    }
}

impl Schedule {
    /// The time zone, by its IANA name, such as `Europe/Berlin`. Default: UTC.
    ///
    /// A time of day that the clocks skip is due when they have jumped, and one that they repeat is due
    /// the first time only. An interval, such as `*/15 * * * *`, keeps its pace.
    #[must_use]
    pub fn zone(self, name: &str) -> Self {
        Self { zone: Some(name.to_owned()), ..self }
    }

    /// How long a dead runner keeps others waiting. A live one may take any time. Default: 10 s.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// How often a tick is tried before it is given up. The pause after a failure is 1 s, doubling to a
    /// minute, and later ticks wait meanwhile. Default: 3.
    #[must_use]
    pub fn max_attempts(self, attempts: u32) -> Self {
        Self { max_attempts: attempts, ..self }
    }

    /// Runs every missed tick that is less than `window` overdue, oldest first. Default: none.
    ///
    /// Without it, ticks that fall due while no instance runs the schedule are skipped; and of those that
    /// fall due during an outage or a long tick, only the newest runs.
    #[must_use]
    pub fn catch_up(self, window: Duration) -> Self {
        Self { catch_up: window, ..self }
    }

    /// Takes part in the schedule until `stop` resolves, and then lets a running job finish.
    ///
    /// An `Err` or a panic of the job is logged and its tick retried. If the lease is lost, the job is
    /// dropped. Outages are sat out: the only errors are a bad setting, a server that refuses from the
    /// start, and [`Unavailable`](crate::ErrorKind::Unavailable) once the client has closed, which drops
    /// a running job.
    ///
    /// Dropping the future drops a running job, and another instance runs its tick again.
    pub async fn run<F, Fut, E>(self, stop: impl Future<Output = ()> + Send, job: F) -> Result<()>
    where
        F: FnOnce(Tick) -> Fut + Clone + Send,
        Fut: Future<Output = Result<(), E>> + Send,
        E: Into<BoxError>,
    {
        let key = self.scope.stem()?;
        let runner = Runner::new(&self, key).map_err(|error| error.about(key))?;
        tokio::select! {
            biased;
            ended = runner.run(stop, job) => ended,
            closed = self.scope.engine().closed() => Err(closed.about(key)),
        }
    }
}
