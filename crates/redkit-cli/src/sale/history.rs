//! What each process saw, as lines of JSON in a file of its own. Times are those of [`now`](super::now).

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

const EXTENSION: &str = "history";

/// One of the things that the shop does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Trade {
    Products,
    Payments,
    Accounts,
    Exports,
    Flood,
    Buyers,
    Emails,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Gate {
    Account(u64),
    Printers,
    Catalogue,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Event {
    /// A read that began at `asked` gave this version.
    Read {
        product: u64,
        version: u64,
        asked: u64,
        near: bool,
    },
    Invalidated {
        product: u64,
        version: u64,
        at: u64,
    },

    /// The work ran at `at`, in a call that began at `asked`.
    Booked {
        payment: u64,
        asked: u64,
        at: u64,
    },
    /// Redis has confirmed this receipt, by storing or replaying it.
    Settled {
        payment: u64,
        receipt: u64,
        at: u64,
    },

    /// The guard was trusted all the way from `from` to `until`. It took up `weight` of the gate's room.
    Held {
        gate: Gate,
        weight: u32,
        fence: u64,
        balance: u64,
        from: u64,
        until: u64,
    },

    Admitted {
        limiter: usize,
        from: u64,
        until: u64,
    },

    Sold {
        buyer: u64,
    },
    /// Every buyer of this group has had a definite answer.
    Served {
        group: u64,
        turned_away: u64,
    },

    Pushed {
        email: u64,
    },
    Sent {
        email: u64,
    },

    Calls {
        trade: Trade,
        answered: u64,
        failed: u64,
    },
    /// A call that hung, or failed in a way that no fault explains.
    Wrong {
        trade: Trade,
        what: String,
    },
    /// A primary was being replaced.
    Failover {
        from: u64,
        until: u64,
    },
}

pub struct Journal(Mutex<BufWriter<File>>);

impl Journal {
    pub fn create(folder: &Path) -> anyhow::Result<Self> {
        let (file, _) =
            tempfile::Builder::new().suffix(&format!(".{EXTENSION}")).tempfile_in(folder)?.keep()?;
        Ok(Self(Mutex::new(BufWriter::with_capacity(1 << 16, file))))
    }

    /// For what the process has seen. If it is killed first, the checks merely have less to go on.
    pub fn note(&self, event: &Event) -> anyhow::Result<()> {
        let mut file = self.0.lock();
        serde_json::to_writer(&mut *file, event)?;
        Ok(file.write_all(b"\n")?)
    }

    /// For what the process has done, which must be on record even if it is killed next.
    pub fn commit(&self, event: &Event) -> anyhow::Result<()> {
        self.note(event)?;
        self.flush()
    }

    pub fn flush(&self) -> anyhow::Result<()> {
        Ok(self.0.lock().flush()?)
    }
}

/// Passes on every event in `folder`, with a number for the process that wrote it.
pub fn read(folder: &Path, mut take: impl FnMut(usize, Event)) -> anyhow::Result<()> {
    for (process, entry) in fs::read_dir(folder)?.enumerate() {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            let (mut file, mut line) = (BufReader::new(File::open(path)?), Vec::new());
            // A killed process can leave its last line unfinished.
            while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                take(process, serde_json::from_slice(&line)?);
                line.clear();
            }
        }
    }
    Ok(())
}
