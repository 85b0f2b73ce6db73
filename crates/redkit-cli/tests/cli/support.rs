use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rig::{World, secs, within};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// Checks the status, and that one line names the cause.
    #[track_caller]
    pub fn failed(&self, status: i32, cause: &str) {
        assert!(
            self.status == Some(status) && self.err.contains(cause) && self.err.lines().count() == 1,
            "{self:?}"
        );
    }
}

pub fn bare(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_redkit"));
    command.args(args).env_remove("REDIS_URL").env_remove("REDKIT_PREFIX").kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn command(world: &World, args: &[&str]) -> Command {
    let mut command = bare(args);
    command.env("REDIS_URL", world.url()).env("REDKIT_PREFIX", world.prefix());
    command
}

pub fn start(world: &World, args: &[&str]) -> Child {
    command(world, args).spawn().unwrap()
}

pub async fn run(world: &World, args: &[&str]) -> Ran {
    finish(start(world, args)).await
}

pub async fn feed(mut child: Child, input: &[u8]) -> Ran {
    let mut pipe = child.stdin.take().unwrap();
    tokio::join!(finish(child), async move { pipe.write_all(input).await }).0
}

/// Ends only when every process that shares the child's output has ended.
pub async fn finish(child: Child) -> Ran {
    let output = within(secs(90), "the command ends", child.wait_with_output()).await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
}

/// Reads no further than the line's end.
pub async fn next_line(child: &mut Child) -> String {
    let (mut output, mut line) = (BufReader::with_capacity(1, child.stdout.as_mut().unwrap()), String::new());
    within(secs(30), "a line comes", output.read_line(&mut line)).await.unwrap();
    line.trim_end().to_owned()
}

pub fn signal(child: &Child, signal: Signal) {
    kill(Pid::from_raw(child.id().unwrap() as i32), signal).unwrap();
}
