//! Reading ids from a file as people really save it.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use tokio::sync::mpsc;

use crate::exit::{BAD_USAGE, failure};

const BUFFER: usize = 128 * 1024;
const LONGEST_ID: usize = 1024;

type Batch = anyhow::Result<Vec<String>>;

/// The ids of `input` in batches, ending with an error at the first line that is none. What has come is
/// sent on without waiting for more, so a slow pipe is answered line by line.
pub fn read(input: impl Read + Send + 'static) -> mpsc::Receiver<Batch> {
    let (sender, batches) = mpsc::channel(1);
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    std::thread::spawn(move || {
        let mut lines = Lines { text, buffer: vec![0; BUFFER], filled: 0, number: 1, after_cr: false };
        loop {
            let mut ids = Vec::new();
            let more = lines.read_some(&mut ids);
            let is_heard = ids.is_empty() || sender.blocking_send(Ok(ids)).is_ok();
            match more {
                Ok(true) if is_heard => {}
                Ok(_) => return,
                Err(cause) => return drop(sender.blocking_send(Err(failure(BAD_USAGE, cause)))),
            }
        }
    });
    batches
}

struct Lines<R> {
    text: R,
    buffer: Vec<u8>,
    /// The start of the buffer holds this much of an unfinished line.
    filled: usize,
    number: u64,
    after_cr: bool,
}

impl<R: Read> Lines<R> {
    /// Reads once, and adds the lines that are whole to `ids`. False at the end of the input.
    fn read_some(&mut self, ids: &mut Vec<String>) -> Result<bool, String> {
        let count = match self.text.read(&mut self.buffer[self.filled..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(true),
            count => count.map_err(|error| format!("cannot read the input: {error}"))?,
        };
        let (text, mut used) = (&self.buffer[..self.filled + count], 0);
        let is_ending = |byte: &u8| matches!(byte, b'\n' | b'\r');
        for line in text.split_inclusive(is_ending) {
            if count > 0 && !line.last().is_some_and(is_ending) && line.len() < BUFFER {
                break;
            }
            ids.extend(id_of(line).map_err(|cause| format!("line {} {cause}", self.number))?);
            self.number += u64::from(!(self.after_cr && line == b"\n"));
            self.after_cr = line.ends_with(b"\r");
            used += line.len();
        }
        self.filled = text.len() - used;
        self.buffer.copy_within(used..used + self.filled, 0);
        Ok(count > 0)
    }
}

fn id_of(line: &[u8]) -> Result<Option<String>, &'static str> {
    const TOO_LONG: &str = "is longer than 1 KiB, the limit for an id";
    if line.len() >= BUFFER {
        return Err(TOO_LONG);
    }
    let line = str::from_utf8(line).ok().filter(|line| !line.contains('\0'));
    let line = line.ok_or("is not UTF-8 text; save the file as UTF-8")?;
    // A byte order mark turns up inside a stream where files were joined.
    match line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}') {
        id if id.len() > LONGEST_ID => Err(TOO_LONG),
        id => Ok((!id.is_empty()).then(|| id.to_owned())),
    }
}
