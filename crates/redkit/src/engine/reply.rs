//! What comes back for one call.

use std::time::Instant;

use redis::{ServerError, Value};

use crate::error::{Error, ErrorKind, Result};
use crate::key::Key;

/// A reply, the same in RESP2 and RESP3. It has no `Debug`, because it holds values.
#[derive(Clone, PartialEq)]
pub(crate) enum Reply {
    Nil,
    /// `OK`.
    Done,
    Int(i64),
    Bytes(Vec<u8>),
    List(Vec<Reply>),
}

/// A reply, with what the engine knows of how it came about.
pub(crate) struct Answer {
    pub(crate) reply: Reply,
    /// A moment just before the try that got this reply left. A lease counts from here.
    pub(crate) sent: Instant,
    /// An earlier try may have had its effect as well.
    pub(crate) resent: bool,
}

impl Reply {
    /// Fails with the first error at any depth.
    #[inline]
    pub(super) fn read(value: Value) -> Result<Self, ServerError> {
        Ok(match value {
            Value::Int(number) => Self::Int(number),
            Value::BulkString(bytes) => Self::Bytes(bytes),
            Value::Okay => Self::Done,
            Value::Boolean(true) => Self::Int(1),
            Value::SimpleString(text) | Value::VerbatimString { text, .. } => Self::Bytes(text.into_bytes()),
            Value::Double(number) => Self::Bytes(number.to_string().into_bytes()),
            Value::Array(values) | Value::Set(values) => Self::read_all(values)?,
            Value::Map(pairs) => Self::read_all(pairs.into_iter().flat_map(<[Value; 2]>::from).collect())?,
            Value::ServerError(error) => return Err(error),
            _ => Self::Nil,
        })
    }

    fn read_all(values: Vec<Value>) -> Result<Self, ServerError> {
        let mut replies = Vec::with_capacity(values.len());
        for value in values {
            // The usual element of a long list, which need not pay for a call.
            replies.push(if let Value::BulkString(bytes) = value {
                Self::Bytes(bytes)
            } else {
                Self::read(value)?
            });
        }
        Ok(Self::List(replies))
    }

    /// The error for a reply of a shape that the call about `key` cannot give.
    pub(crate) fn unexpected(key: &Key) -> Error {
        Error::new(ErrorKind::Decode, "the key holds something that redkit did not put there").about(key)
    }

    pub(crate) fn int(&self, key: &Key) -> Result<i64> {
        match self {
            Self::Int(number) => Ok(*number),
            _ => Err(Self::unexpected(key)),
        }
    }

    /// The bytes, or `None` for nil.
    pub(crate) fn bytes(self, key: &Key) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Bytes(bytes) => Ok(Some(bytes)),
            Self::Nil => Ok(None),
            _ => Err(Self::unexpected(key)),
        }
    }

    pub(crate) fn list(self, key: &Key) -> Result<Vec<Self>> {
        match self {
            Self::List(replies) => Ok(replies),
            _ => Err(Self::unexpected(key)),
        }
    }

    /// False for nil and 0, which is how commands and scripts say no.
    pub(crate) fn is_yes(&self) -> bool {
        !matches!(self, Self::Nil | Self::Int(0))
    }
}
