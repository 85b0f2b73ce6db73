//! Printing lines while knowing exactly which got out.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::sync::Arc;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, poll};
use tokio_util::sync::CancellationToken;

/// A pipe that has room takes this much at once, so a write never blocks part-way.
const WHOLE_WRITE: usize = nix::libc::PIPE_BUF;
const LOOK_UP_MS: u8 = 50;

#[derive(Clone)]
pub struct Printer {
    file: Arc<File>,
    stop: CancellationToken,
}

impl Printer {
    pub fn new(file: File, stop: CancellationToken) -> Self {
        Self { file: Arc::new(file), stop }
    }

    /// Prints until done, stopped or failing. Gives back the lines that were not printed whole.
    pub async fn print(&self, mut lines: Vec<String>) -> anyhow::Result<(Vec<String>, io::Result<()>)> {
        let printer = self.clone();
        let print = move || {
            let text: String = lines.iter().flat_map(|line| [line, "\n"]).collect();
            let mut written = 0;
            let result = printer.write(text.as_bytes(), &mut written);
            lines.drain(..text.bytes().take(written).filter(|&byte| byte == b'\n').count());
            (lines, result)
        };
        Ok(tokio::task::spawn_blocking(print).await?)
    }

    fn write(&self, text: &[u8], written: &mut usize) -> io::Result<()> {
        while *written < text.len() && !self.stop.is_cancelled() {
            match poll(&mut [PollFd::new(self.file.as_fd(), PollFlags::POLLOUT)], LOOK_UP_MS) {
                Ok(0) | Err(Errno::EINTR) => continue,
                ready => ready?,
            };
            let some = &text[*written..text.len().min(*written + WHOLE_WRITE)];
            let whole_lines = some.iter().rposition(|&byte| byte == b'\n').map_or(some.len(), |end| end + 1);
            *written += (&*self.file).write(&some[..whole_lines])?;
        }
        Ok(())
    }
}
