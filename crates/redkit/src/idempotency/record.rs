//! The stored format: one string, whose first word is the state.
//!
//! ```text
//! running <attempt> <request> <ttl in ms> <token> [awaited]
//! failed <attempt> <request>
//! done <attempt> <request> <result as JSON>
//! ```
//!
//! It holds no time, so the client can build every record that the usual path stores, and the server has
//! only to compare whole strings. A lease ends when no more than `ttl` is left of the key's life.

use serde::de::DeserializeOwned;
use smallvec::SmallVec;

use crate::codec;
use crate::engine::Reply;
use crate::error::{Error, ErrorKind, Result};
use crate::key::Key;
use crate::span::Span;

/// Stands for the request where none was given.
pub(super) const ANY_REQUEST: &[u8] = b"-";

pub(super) type Text = SmallVec<[u8; 96]>;

pub(crate) struct Record<'a> {
    pub(super) attempt: u32,
    pub(crate) request: &'a [u8],
    pub(super) state: State<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State<'a> {
    Running {
        ttl_millis: u64,
        token: &'a [u8],
    },
    Failed,
    /// Empty if the result could not be stored.
    Done(&'a [u8]),
}

impl<'a> Record<'a> {
    pub(crate) fn parse(key: &Key, text: &'a [u8]) -> Result<Self> {
        let parse = || {
            let (state, rest) = word(text);
            let (attempt, rest) = word(rest);
            let (request, rest) = word(rest);
            let state = match state {
                b"done" => State::Done(rest),
                b"failed" => State::Failed,
                b"running" => {
                    let (ttl, rest) = word(rest);
                    State::Running { ttl_millis: number(ttl)?, token: word(rest).0 }
                }
                _ => return None,
            };
            Some(Self { attempt: number(attempt)?, request, state }).filter(|_| !request.is_empty())
        };
        parse().ok_or_else(|| Reply::unexpected(key))
    }
}

pub(super) fn running(attempt: u32, request: &[u8], ttl: Span, token: &[u8]) -> Text {
    let (mut attempts, mut millis) = (itoa::Buffer::new(), itoa::Buffer::new());
    let mut text = Text::from_slice(b"running");
    for part in [attempts.format(attempt).as_bytes(), request, millis.format(ttl.millis()).as_bytes(), token]
    {
        text.push(b' ');
        text.extend_from_slice(part);
    }
    text
}

/// The done record of the attempt that is `running`, up to where the result follows.
pub(super) fn done_header(running: &[u8]) -> Vec<u8> {
    let (attempt, rest) = word(word(running).1);
    let mut text = Vec::with_capacity(320);
    for part in [b"done ", attempt, b" ", word(rest).0, b" "] {
        text.extend_from_slice(part);
    }
    text
}

pub(super) fn result<T: DeserializeOwned>(key: &Key, json: &[u8]) -> Result<T> {
    if json.is_empty() {
        let cause = "the work is done, but its result was too big to store or could not be written as JSON";
        return Err(Error::new(ErrorKind::Decode, cause).about(key));
    }
    codec::decode(key, json)
}

/// What stands before the first space, and what after.
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = text.splitn(2, |&byte| byte == b' ');
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}

fn number<N: std::str::FromStr>(digits: &[u8]) -> Option<N> {
    str::from_utf8(digits).ok()?.parse().ok()
}
