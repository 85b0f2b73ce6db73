//! `redkit lock`: flock for a fleet.

mod group;
mod terminal;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use clap::Args;
use nix::sys::signal::Signal::{SIGTERM, SIGUSR1, SIGUSR2};
use redkit::{Guard, Redkit};
use tokio::time::{interval, timeout};

use group::Group;
pub use group::watch;

use crate::exit::{self, Status, TRY_LATER, failure};
use crate::signals::{ENDING, Signals};

/// Run a command while holding a lock that all machines share
///
/// The lock is renewed for as long as the command runs, and REDKIT_FENCE holds its fence. Signals are passed
/// on. The command and all that it started are killed if the lock is lost, or if redkit dies or is stopped.
#[derive(Args)]
#[command(after_help = "\
Examples:
  redkit lock backup nightly -- ./backup.sh
  redkit lock deploy eu-west --wait 10m -- sh -c 'deploy --fence $REDKIT_FENCE'

Exit status: the command's; 75 if the lock was not acquired, or was lost.")]
pub struct Lock {
    /// The kind of thing that is locked
    name: String,
    /// Which one
    id: String,
    /// How long others wait if this machine dies
    #[arg(long, default_value = "10s", value_parser = humantime::parse_duration)]
    lease: Duration,
    /// How long to wait for the lock [default: do not wait]
    #[arg(long, value_parser = humantime::parse_duration)]
    wait: Option<Duration>,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
}

fn passed_on() -> std::io::Result<Signals> {
    Signals::catch(ENDING.into_iter().chain([SIGUSR1, SIGUSR2]))
}

impl Lock {
    pub async fn run(self, kit: &Redkit) -> Status {
        let mut signals = passed_on()?;
        let guard = tokio::select! {
            guard = self.acquire(kit) => guard?,
            signal = signals.next() => return Ok(exit::for_signal(signal as i32)),
        };
        // A lease that is being renewed has over half its length left, whenever this process is stopped.
        let mut group = Group::start(self.lease / 2).await?;
        let status = self.supervise(&mut group, &guard, &mut signals).await;
        drop(group);
        let was_held = guard.is_held();
        // A release that fails leaves the lock to expire, and does not undo the command's work.
        if guard.unlock().await.unwrap_or(was_held) { status } else { Err(self.lost()) }
    }

    async fn acquire(&self, kit: &Redkit) -> anyhow::Result<Guard> {
        let locks = kit.locks(&self.name).lease(self.lease);
        let waited = match self.wait.filter(|wait| !wait.is_zero()) {
            Some(wait) => timeout(wait, locks.lock(&self.id)).await.ok().transpose()?,
            None => None,
        };
        // Also after a wait: it tells a lock that is held from a server that is away.
        let guard = if waited.is_some() { waited } else { locks.try_lock(&self.id).await? };
        guard.ok_or_else(|| failure(TRY_LATER, format_args!("{} is held by someone else", self.what())))
    }

    async fn supervise(&self, group: &mut Group, guard: &Guard, signals: &mut Signals) -> Status {
        if !guard.is_held() {
            return Err(self.lost());
        }
        let _terminal = terminal::lend(group.id());
        let mut child = group.spawn(&self.command, guard.fence())?;
        let twentieth = (self.lease / 20).max(Duration::from_millis(1));
        let mut pulse = interval(twentieth);
        loop {
            tokio::select! {
                biased;
                () = guard.lost() => {
                    // Nobody takes over in the last tenth of the lease, so half of that is the command's.
                    group.signal(SIGTERM);
                    let _ = timeout(twentieth, child.wait()).await;
                    return Err(self.lost());
                }
                status = child.wait() => {
                    let status = status?;
                    return match (status.code(), status.signal()) {
                        (Some(code), _) => Ok(code as u8),
                        _ if group.was_starved() => Err(self.lost()),
                        (_, signal) => Ok(exit::for_signal(signal.unwrap_or_default())),
                    };
                }
                signal = signals.next() => group.signal(signal),
                _ = pulse.tick() => group.feed().await,
            }
        }
    }

    fn what(&self) -> String {
        format!("the lock {} {:?}", self.name, self.id)
    }

    fn lost(&self) -> anyhow::Error {
        failure(TRY_LATER, format_args!("{} was lost, and the command was stopped", self.what()))
    }
}
