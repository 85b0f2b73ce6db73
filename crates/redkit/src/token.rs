//! Tokens by which a write recognises itself and a holder proves who it is.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use smallvec::SmallVec;

use crate::error::{Error, Result};

const DIGITS: &[u8; 64] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_.";

/// Printable ASCII with no spaces, unique across all clients.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Token(SmallVec<[u8; 48]>);

impl Token {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    fn push(mut self, bits: u64) -> Self {
        let digits: [u8; 11] = std::array::from_fn(|place| DIGITS[(bits >> (6 * place)) as usize % 64]);
        self.0.extend_from_slice(&digits);
        self
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

/// A client's source of tokens: 64 random bits for the client, and 64 that it never repeats.
pub(crate) struct Tokens {
    client: Token,
    /// `client` behind the host name and process id.
    signature: Token,
    counter: AtomicU64,
}

impl Tokens {
    pub(crate) fn new() -> Result<Self> {
        let client = random()?;
        let mut host = gethostname::gethostname().to_string_lossy().into_owned();
        host.retain(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let process = format!("{host}:{}:", std::process::id());
        Ok(Self {
            client: Token(SmallVec::new()).push(client),
            signature: Token(process.as_bytes().into()).push(client),
            counter: AtomicU64::new(random()?),
        })
    }

    /// The 11 characters that stand for this client.
    pub(crate) fn client(&self) -> &Token {
        &self.client
    }

    /// How every [signed](Self::signed) token of this client begins.
    pub(crate) fn signature(&self) -> &Token {
        &self.signature
    }

    /// A new token of 22 characters.
    pub(crate) fn next(&self) -> Token {
        self.numbered(self.unrepeated())
    }

    /// The token for an [unrepeated](Self::unrepeated) number.
    pub(crate) fn numbered(&self, number: u64) -> Token {
        self.client.clone().push(number)
    }

    /// A new token that starts with `host:pid:`, so that people can see who holds something.
    pub(crate) fn signed(&self) -> Token {
        self.signature.clone().push(self.unrepeated())
    }

    pub(crate) fn unrepeated(&self) -> u64 {
        // An odd step visits every value once, and leaves neighbouring tokens looking unalike.
        self.counter.fetch_add(0x9E37_79B9_7F4A_7C15, Ordering::Relaxed)
    }
}

fn random() -> Result<u64> {
    getrandom::u64()
        .map_err(|error| Error::unavailable(format_args!("the system gave no random bits: {error}")))
}
