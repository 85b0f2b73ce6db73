//! A process group that cannot outlive redkit. Its leader is a watchdog, a second `redkit` process,
//! which kills the whole group when the first one stops feeding it.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Context;
use nix::sys::signal::Signal::{self, SIGCONT, SIGKILL, SIGTSTP, SIGTTIN, SIGTTOU};
use nix::sys::signal::killpg;
use nix::unistd::{Pid, getpid};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::{Instant, timeout_at};

use crate::exit::{Status, failure};
use crate::signals::Signals;

pub struct Group {
    id: Pid,
    /// Never waited for, so that its id cannot pass to another process while this lives.
    watchdog: Child,
    patience: Duration,
    fed: Instant,
    starved: bool,
}

impl Group {
    /// `patience`: how long the watchdog goes unfed before it kills the group.
    pub async fn start(patience: Duration) -> anyhow::Result<Self> {
        let mut watchdog = Command::new(std::env::current_exe()?)
            .args(["watchdog", &humantime::format_duration(patience).to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0)
            .spawn()?;
        let id = Pid::from_raw(watchdog.id().context("the watchdog has gone")?.try_into()?);
        // It speaks once it is proof against the signals that will be passed on.
        watchdog.stdout.take().context("the watchdog is mute")?.read_u8().await?;
        Ok(Self { id, watchdog, patience, fed: Instant::now(), starved: false })
    }

    pub fn id(&self) -> Pid {
        self.id
    }

    pub fn spawn(&self, command: &[OsString], fence: u64) -> anyhow::Result<Child> {
        let (program, args) = command.split_first().context("no command was given")?;
        let mut command = Command::new(program);
        command.args(args).env("REDKIT_FENCE", fence.to_string()).process_group(self.id.as_raw());
        command.spawn().map_err(|error| {
            // The statuses that a shell gives.
            let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
            failure(status, format_args!("cannot run {}: {error}", program.display()))
        })
    }

    pub async fn feed(&mut self) {
        (self.starved, self.fed) = (self.was_starved(), Instant::now());
        if let Some(pipe) = &mut self.watchdog.stdin {
            // A watchdog that is gone has taken the command with it, which the caller will see.
            let _ = pipe.write_u8(0).await;
        }
    }

    /// Whether the watchdog has had reason to strike.
    pub fn was_starved(&self) -> bool {
        self.starved || self.fed.elapsed() >= self.patience
    }

    pub fn signal(&self, signal: Signal) {
        // It fails only if the group is empty already.
        let _ = killpg(self.id, signal);
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(SIGKILL);
    }
}

/// The watchdog's whole life.
pub async fn watch(patience: Duration) -> Status {
    let _ignored = (super::passed_on()?, Signals::catch([SIGTTIN, SIGTTOU])?);
    let mut suspensions = Signals::catch([SIGTSTP])?;
    println!();
    let mut food = tokio::io::stdin();
    let mut deadline = Instant::now() + patience;
    loop {
        tokio::select! {
            bite = timeout_at(deadline, food.read_u8()) => match bite {
                Ok(Ok(_)) => deadline = Instant::now() + patience,
                _ => killpg(getpid(), SIGKILL)?,
            },
            // A command suspended from the keyboard would keep both the lock and the terminal.
            _ = suspensions.next() => killpg(getpid(), SIGCONT)?,
        }
    }
}
