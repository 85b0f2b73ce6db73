//! Keeps the server and the client on different cores, where `taskset` exists.
//!
//! Only the main thread is ever moved. Processes and threads inherit its cores as they start.

use std::process::Command;

/// The cores this process may use; empty where it cannot be pinned.
pub struct Cores(Vec<usize>);

impl Cores {
    pub fn find() -> Self {
        let mask = taskset(&["-p"]).unwrap_or_default();
        let digits = mask.trim().rsplit(' ').next().unwrap_or_default().chars().rev();
        let bits = digits
            .filter_map(|digit| digit.to_digit(16))
            .flat_map(|digit| (0..4).map(move |bit| digit >> bit & 1 == 1));
        Self(bits.enumerate().filter_map(|(core, allowed)| allowed.then_some(core)).collect())
    }

    pub fn are_pinned(&self) -> bool {
        self.0.len() > 1
    }

    /// What starts from now on runs on the first core.
    pub fn enter_server(&self) {
        self.enter(self.0.iter().take(1));
    }

    /// What starts from now on runs on the last cores, which take in the server's if they must.
    pub fn enter_client(&self, threads: usize) {
        self.enter(self.0.iter().rev().take(threads));
    }

    fn enter<'a>(&self, cores: impl Iterator<Item = &'a usize>) {
        if self.are_pinned() {
            let list = cores.map(usize::to_string).collect::<Vec<_>>().join(",");
            if taskset(&["-c", "-p", &list]).is_none() {
                eprintln!("warning: taskset could not move to cores {list}");
            }
        }
    }
}

fn taskset(args: &[&str]) -> Option<String> {
    let pid = std::process::id().to_string();
    let output = Command::new("taskset").args(args).arg(pid).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
