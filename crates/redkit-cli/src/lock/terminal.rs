//! Lending the terminal to the command, which could not read from it in a background process group.

use std::io::stdin;

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, getpgrp, tcgetpgrp, tcsetpgrp};

/// Takes the terminal back when dropped.
pub struct Loan;

/// `None` if standard input is no terminal, or is not ours to lend.
pub fn lend(group: Pid) -> Option<Loan> {
    let is_ours = tcgetpgrp(stdin()) == Ok(getpgrp());
    (is_ours && tcsetpgrp(stdin(), group).is_ok()).then(|| Loan)
}

impl Drop for Loan {
    fn drop(&mut self) {
        // Asking from the background stops a process that does not block this signal.
        if SigSet::from(Signal::SIGTTOU).thread_block().is_ok() {
            let _ = tcsetpgrp(stdin(), getpgrp());
        }
    }
}
