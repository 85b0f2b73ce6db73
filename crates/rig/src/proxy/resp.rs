//! Just enough of RESP2 and RESP3 to cut a stream into frames and look inside.

use bytes::{Bytes, BytesMut};

/// Cuts a byte stream into whole frames, never reading a byte twice.
#[derive(Default)]
pub(super) struct Splitter {
    pub(super) buffer: BytesMut,
    scanned: usize,
    /// Values still missing from the frame being read; 0 between frames.
    missing: usize,
}

impl Splitter {
    pub(super) fn next_frame(&mut self) -> Option<Bytes> {
        self.missing = self.missing.max(1);
        while self.missing > 0 {
            let (kind, size, header) = header(&self.buffer[self.scanned..])?;
            let (body, children) = match (kind, size) {
                (b'$' | b'=' | b'!', Some(size)) => (size + 2, 0),
                (b'*' | b'~' | b'>', Some(size)) => (0, size),
                (b'%', Some(size)) => (0, size * 2),
                (b'|', Some(size)) => (0, size * 2 + 1),
                _ => (0, 0),
            };
            if self.buffer.len() < self.scanned + header + body {
                return None;
            }
            self.scanned += header + body;
            self.missing = self.missing - 1 + children;
        }
        Some(self.buffer.split_to(std::mem::take(&mut self.scanned)).freeze())
    }
}

/// The first line's type byte, its number if it has one, and its length.
fn header(bytes: &[u8]) -> Option<(u8, Option<usize>, usize)> {
    let end = bytes.windows(2).position(|pair| pair == b"\r\n")?;
    let size = bytes.get(1..end).and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
    Some((bytes[0], size, end + 2))
}

/// The strings that an array or push begins with.
pub(super) fn strings(frame: &Bytes) -> impl Iterator<Item = Bytes> {
    let mut at = match header(frame) {
        Some((b'*' | b'>', _, length)) => length,
        _ => frame.len(),
    };
    std::iter::from_fn(move || {
        let (b'$', Some(size), length) = header(&frame[at..])? else { return None };
        let start = at + length;
        at = start + size + 2;
        Some(frame.slice(start..start + size))
    })
}

/// Replaces each five-digit word for which `port` has another. Free ports all have five digits, so no length
/// in the frame changes.
pub(super) fn replace_ports(frame: &[u8], port: impl Fn(u16) -> Option<u16>) -> Bytes {
    let mut frame = frame.to_vec();
    for word in frame.split_mut(|byte| !byte.is_ascii_alphanumeric()).filter(|word| word.len() == 5) {
        if let Some(other) = str::from_utf8(word).ok().and_then(|word| port(word.parse().ok()?)) {
            word.copy_from_slice(other.to_string().as_bytes());
        }
    }
    frame.into()
}
