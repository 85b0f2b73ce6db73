//! Starting, killing and stopping the worker processes of a sale.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::books::Books;
use super::history::{Event, Journal};
use super::{Finding, Plan, audit, checks};

const TIME_TO_STOP: Duration = Duration::from_secs(120);

/// A sale under way, as the process that runs it sees it.
pub struct Sale {
    pub plan: Plan,
    books: Books,
    journal: Journal,
    opened: Instant,
    folder: TempDir,
}

impl Sale {
    pub fn open(plan: Plan) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new().prefix("redkit-sale-").tempdir()?;
        let (books, journal) = (Books::open(folder.path())?, Journal::create(folder.path())?);
        let plan = Plan { folder: folder.path().to_owned(), ..plan };
        Ok(Self { plan, books, journal, opened: Instant::now(), folder })
    }

    /// Whether every buyer has been taken up by some worker.
    pub fn has_seen_all_buyers(&self) -> anyhow::Result<bool> {
        Ok(self.books.groups_of_buyers.read()? >= self.plan.groups_of_buyers())
    }

    pub fn record(&self, event: &Event) -> anyhow::Result<()> {
        self.journal.commit(event)
    }

    /// Lets the workers finish, completes what killed ones left, and checks the history.
    pub async fn close(&self, workers: Vec<Worker>) -> anyhow::Result<Vec<Finding>> {
        let length = self.opened.elapsed();
        futures_util::future::try_join_all(workers.into_iter().map(Worker::stop)).await?;
        let (record, audit) = audit::run(&self.plan).await?;
        Ok(checks::run(&self.plan, record, &audit, length))
    }

    /// Keeps the history on disk, and says where.
    pub fn keep_history(self) -> std::path::PathBuf {
        self.folder.keep()
    }
}

/// A worker process, which is killed when this is dropped.
pub struct Worker(Child);

impl Worker {
    /// Runs this program again as `sale-worker`, and waits until it is ready. The plan goes by pipe,
    /// since its URL may hold a password.
    pub async fn start(plan: &Plan) -> anyhow::Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("sale-worker").stdin(Stdio::piped()).stdout(Stdio::piped());
        // In a group of its own, so that Ctrl-C reaches only the process that tidies up.
        let mut child = command.process_group(0).kill_on_drop(true).spawn()?;
        let (orders, answers) = child.stdin.as_mut().zip(child.stdout.as_mut()).context("no pipes")?;
        orders.write_all((serde_json::to_string(plan)? + "\n").as_bytes()).await?;
        answers.read_u8().await.context("a worker could not start")?;
        Ok(Self(child))
    }

    pub fn pause(&self) -> anyhow::Result<()> {
        self.signal(Signal::SIGSTOP)
    }

    pub fn resume(&self) -> anyhow::Result<()> {
        self.signal(Signal::SIGCONT)
    }

    fn signal(&self, signal: Signal) -> anyhow::Result<()> {
        Ok(kill(Pid::from_raw(self.0.id().context("the worker has ended")?.try_into()?), signal)?)
    }

    /// Waiting closes its standard input, which is its sign to finish.
    async fn stop(mut self) -> anyhow::Result<()> {
        let status =
            tokio::time::timeout(TIME_TO_STOP, self.0.wait()).await.context("a worker did not stop")??;
        ensure!(status.success(), "a worker ended with {status}");
        Ok(())
    }
}
