//! Reading ids from a file as people really save it.

use std::io::{self, Read};

use encoding_rs::{Decoder, DecoderResult, UTF_8};
use tokio::sync::mpsc;

use crate::exit::{BAD_USAGE, failure};

const BUFFER: usize = 128 * 1024;
const LONGEST_ID: usize = 1024;
const NOT_TEXT: &str = "is not UTF-8 text; save the file as UTF-8";

/// The ids of `input` in batches, ending with an error at the first line that is none. What has come is
/// sent on without waiting for more, so a slow pipe is answered line by line.
pub fn read(mut input: impl Read + Send + 'static) -> mpsc::Receiver<anyhow::Result<Vec<String>>> {
    let (sender, batches) = mpsc::channel(1);
    std::thread::spawn(move || {
        let mut lines =
            Lines { decoder: UTF_8.new_decoder(), text: String::new(), number: 1, after_cr: false };
        let mut bytes = vec![0; BUFFER];
        let trouble = loop {
            let count = match input.read(&mut bytes) {
                Ok(count) => count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => break format!("cannot read the input: {error}"),
            };
            let mut ids = Vec::new();
            let taken = lines.take(&bytes[..count], &mut ids);
            let is_heard = ids.is_empty() || sender.blocking_send(Ok(ids)).is_ok();
            match taken {
                Ok(()) if count > 0 && is_heard => {}
                Ok(()) => return,
                Err(cause) => break format!("line {} {cause}", lines.number),
            }
        };
        let _ = sender.blocking_send(Err(failure(BAD_USAGE, trouble)));
    });
    batches
}

struct Lines {
    decoder: Decoder,
    /// The start of a line whose end has not come yet.
    text: String,
    number: u64,
    after_cr: bool,
}

impl Lines {
    /// Adds the lines that `bytes` complete to `ids`. No bytes means the end of the input.
    fn take(&mut self, bytes: &[u8], ids: &mut Vec<String>) -> Result<(), &'static str> {
        self.text.reserve(4 * BUFFER);
        let (decoded, _) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.text, bytes.is_empty());
        let is_text = decoded == DecoderResult::InputEmpty;
        let mut used = 0;
        for line in self.text.split_inclusive(['\n', '\r']) {
            if !(line.ends_with(['\n', '\r']) || line.len() > BUFFER || bytes.is_empty() && is_text) {
                break;
            }
            ids.extend(id_of(line)?);
            self.number += u64::from(!(self.after_cr && line == "\n"));
            self.after_cr = line.ends_with('\r');
            used += line.len();
        }
        self.text.drain(..used);
        if is_text { Ok(()) } else { Err(NOT_TEXT) }
    }
}

fn id_of(line: &str) -> Result<Option<String>, &'static str> {
    // A byte order mark turns up inside a stream where files were joined.
    match line.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}') {
        id if id.contains('\0') => Err(NOT_TEXT),
        id if id.len() > LONGEST_ID || line.len() > BUFFER => {
            Err("is longer than 1 KiB, the limit for an id")
        }
        id => Ok((!id.is_empty()).then(|| id.to_owned())),
    }
}
