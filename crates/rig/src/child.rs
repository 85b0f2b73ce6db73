//! Client processes to kill and pause.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::{env, thread};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use redkit::{Builder, Redkit};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::wait::PATIENCE;
use crate::{World, within};

const ROLE: &str = "REDKIT_RIG_ROLE";
const URL: &str = "REDKIT_RIG_URL";
const PREFIX: &str = "REDKIT_RIG_PREFIX";
/// Sets a child's own lines apart from the test harness's.
const MARK: &str = "rig says: ";

pub(crate) fn signal(process: &std::process::Child, signal: Signal) {
    kill(Pid::from_raw(process.id() as i32), signal).expect("signal a child process");
}

/// The running test, started again in a process of its own with a [`Role`]. It is killed on drop.
///
/// ```no_run
/// # use rig::{Child, Role, World};
/// # async fn test() {
/// if let Some(mut role) = Role::of_this_process() {
///     let kit = role.kit().await;
///     // ... take a lock ...
///     role.say("holding");
///     role.hear().await;
///     return;
/// }
/// let world = World::shared().await;
/// let mut holder = Child::spawn(&world, "holder");
/// assert_eq!(holder.hear().await, "holding");
/// holder.kill();
/// # }
/// ```
#[derive(Debug)]
pub struct Child {
    process: std::process::Child,
    lines: UnboundedReceiver<String>,
}

impl Child {
    /// Runs the calling test again as `role`. Call it from the test's body, not from a spawned task.
    pub fn spawn(world: &World, role: &str) -> Child {
        Child::spawn_in(world, role, &[])
    }

    /// As [`spawn`](Child::spawn), with more environment variables.
    pub fn spawn_in(world: &World, role: &str, environment: &[(&str, &str)]) -> Child {
        // The harness names each test's thread after the test.
        let test = thread::current().name().expect("a test's thread").to_owned();
        let args = ["--exact", &test, "--include-ignored", "--nocapture"];
        Child::start(&args, environment, [role, &world.url(), world.prefix()])
    }

    /// Runs this program again with `args`, as `role`. For programs that are not tests.
    pub fn spawn_with(args: &[&str], role: &str, url: &str, prefix: &str) -> Child {
        Child::start(args, &[], [role, url, prefix])
    }

    fn start(args: &[&str], environment: &[(&str, &str)], [role, url, prefix]: [&str; 3]) -> Child {
        assert!(env::var_os(ROLE).is_none(), "a child must return once it has played its role");
        let mut command = Command::new(env::current_exe().expect("this program's path"));
        command
            .args(args)
            .envs([(ROLE, role), (URL, url), (PREFIX, prefix)])
            .envs(environment.iter().copied());
        // The system hangs up on an orphaned group that has a paused member, so none is left behind.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().expect("start a child process");

        let output = BufReader::new(process.stdout.take().expect("piped output"));
        let (sender, lines) = unbounded_channel();
        thread::spawn(move || {
            for line in output.lines().map_while(Result::ok) {
                if let Some((_, said)) = line.split_once(MARK) {
                    let _ = sender.send(said.to_owned());
                }
            }
        });
        Child { process, lines }
    }

    /// Sends the child a line.
    pub fn say(&mut self, line: impl std::fmt::Display) {
        writeln!(self.process.stdin.as_mut().expect("a living child"), "{line}").expect("write to the child");
    }

    /// The child's next line. Panics if it ends or stays silent.
    pub async fn hear(&mut self) -> String {
        within(PATIENCE, "the child speaks", self.next_line()).await.expect("the child ended without a word")
    }

    /// The child's next line, or `None` once it has ended and all its lines are read.
    pub async fn next_line(&mut self) -> Option<String> {
        self.lines.recv().await
    }

    /// How much memory the child occupies, in KiB.
    pub fn resident_kib(&self) -> u64 {
        let ps = Command::new("ps").args(["-o", "rss=", "-p", &self.process.id().to_string()]).output();
        String::from_utf8_lossy(&ps.expect("run ps").stdout).trim().parse().expect("a living child")
    }

    /// Stops the child in its tracks, as a long pause of its machine would.
    pub fn pause(&self) {
        signal(&self.process, Signal::SIGSTOP);
    }

    /// Lets a paused child go on.
    pub fn resume(&self) {
        signal(&self.process, Signal::SIGCONT);
    }

    /// Kills the child, giving it no chance to clean up. What it said can still be read.
    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

/// What a [`Child`] knows about itself.
#[derive(Debug)]
pub struct Role {
    /// The role that the parent named.
    pub name: String,
    /// The URL of the parent's servers.
    pub url: String,
    /// The parent's key prefix.
    pub prefix: String,
    lines: UnboundedReceiver<String>,
}

impl Role {
    /// `Some` in a child, which from then on ends when its parent does.
    pub fn of_this_process() -> Option<Role> {
        let (name, url, prefix) = (env::var(ROLE).ok()?, env::var(URL).ok()?, env::var(PREFIX).ok()?);
        let (sender, lines) = unbounded_channel();
        thread::spawn(move || {
            for line in std::io::stdin().lines().map_while(Result::ok) {
                let _ = sender.send(line);
            }
            std::process::exit(1);
        });
        Some(Role { name, url, prefix, lines })
    }

    /// A client's builder for the parent's servers and prefix.
    pub fn builder(&self) -> Builder {
        Redkit::builder(&self.url, &self.prefix)
    }

    /// A client with default settings.
    pub async fn kit(&self) -> Redkit {
        self.builder().connect().await.expect("connect")
    }

    /// Sends the parent a line.
    pub fn say(&self, line: impl std::fmt::Display) {
        println!("{MARK}{line}");
    }

    /// Waits, for however long, for the parent's next line.
    pub async fn hear(&mut self) -> String {
        self.lines.recv().await.expect("a living parent")
    }
}
