//! One call's keys and arguments.

use smallvec::SmallVec;

use super::op::{Native, Op};
use crate::key::Key;
use crate::span::Span;
use crate::token::Token;

/// A call of an [`Op`]. `batch_` parts are sent once for all the calls that travel together; the others
/// belong to this call. All keys must share the main key's slot.
#[must_use]
pub(crate) struct Request {
    pub(super) op: &'static Op,
    /// Routes the call, and is named in its errors.
    pub(super) key: Key,
    pub(super) batch: Parts,
    pub(super) item: Parts,
    /// Kept apart so that a big value is not copied again.
    pub(super) payload: Option<Vec<u8>>,
    pub(super) impatient: bool,
    pub(super) native: Option<Native>,
}

impl Request {
    #[inline]
    pub(crate) fn new(op: &'static Op, key: Key) -> Self {
        Self {
            op,
            key,
            batch: Parts::default(),
            item: Parts::default(),
            payload: None,
            impatient: false,
            native: None,
        }
    }

    /// One call for a page of keys, which needs [one server](super::Engine::is_one_server).
    pub(crate) fn for_page(op: &'static Op, first: &Key, rest: &[Key]) -> Self {
        let mut request = Self::new(op, first.clone());
        request.item.bytes.reserve(rest.iter().map(|key| size_of::<u32>() + key.as_bytes().len()).sum());
        rest.iter().for_each(|key| request.item.push(Role::Key, key.as_bytes()));
        request
    }

    #[inline]
    pub(crate) fn batch_key(mut self, key: &Key) -> Self {
        self.batch.push(Role::Key, key.as_bytes());
        self
    }

    #[inline]
    pub(crate) fn batch_arg(mut self, arg: impl Arg) -> Self {
        arg.with_bytes(|bytes| self.batch.push(Role::Arg, bytes));
        self
    }

    /// A key that all the calls on the main key share, for a [grouped](Op::grouped) op.
    #[inline]
    pub(crate) fn group_key(mut self, key: &Key) -> Self {
        self.item.push(Role::GroupKey, key.as_bytes());
        self
    }

    #[inline]
    pub(crate) fn item_key(mut self, key: &Key) -> Self {
        self.item.push(Role::Key, key.as_bytes());
        self
    }

    #[inline]
    pub(crate) fn arg(mut self, arg: impl Arg) -> Self {
        arg.with_bytes(|bytes| self.item.push(Role::Arg, bytes));
        self
    }

    /// An encoded value. It is this call's first item argument, whenever it was added.
    #[inline]
    pub(crate) fn payload(mut self, payload: Vec<u8>) -> Self {
        self.payload = Some(payload);
        self
    }

    /// Fails at once while the node is known to be away, for callers who have a fallback.
    #[inline]
    pub(crate) fn impatient(mut self) -> Self {
        self.impatient = true;
        self
    }

    #[inline]
    pub(crate) fn shortcut(mut self, native: Native) -> Self {
        self.native = Some(native);
        self
    }

    /// Bytes and number of the keys and arguments that this call adds to a batch.
    pub(super) fn size(&self) -> (usize, usize) {
        let payload = self.payload.as_ref();
        let bytes = self.key.as_bytes().len() + self.item.bytes.len() + payload.map_or(0, Vec::len);
        (bytes, 1 + self.item.count + usize::from(payload.is_some()))
    }

    pub(super) fn item_args(&self) -> impl Iterator<Item = &[u8]> {
        self.payload.as_deref().into_iter().chain(self.item.of(Role::Arg))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Key,
    GroupKey,
    Arg,
}

/// Keys and arguments in one buffer, inline at the usual sizes. Each follows its length and role.
#[derive(Default)]
pub(super) struct Parts {
    pub(super) bytes: SmallVec<[u8; 72]>,
    pub(super) count: usize,
    pub(super) keys: usize,
}

impl Parts {
    #[inline]
    fn push(&mut self, role: Role, part: &[u8]) {
        // Nothing reaches 1 GiB: values are limited to what a server takes, which is 512 MiB.
        let header = (part.len() as u32) << 2 | role as u32;
        self.bytes.extend_from_slice(&header.to_le_bytes());
        self.bytes.extend_from_slice(part);
        self.count += 1;
        self.keys += usize::from(role == Role::Key);
    }

    pub(super) fn of(&self, role: Role) -> impl Iterator<Item = &[u8]> {
        let mut rest = &self.bytes[..];
        std::iter::from_fn(move || {
            loop {
                let (header, after) = rest.split_first_chunk()?;
                let header = u32::from_le_bytes(*header);
                let part;
                (part, rest) = after.split_at_checked(header as usize >> 2)?;
                if header & 3 == role as u32 {
                    return Some(part);
                }
            }
        })
    }
}

/// What can be an argument. Numbers go as exact decimal text, and a [`Span`] as milliseconds.
pub(crate) trait Arg {
    fn with_bytes(&self, take: impl FnOnce(&[u8]));
}

macro_rules! args {
    (|$arg:ident| $bytes:expr; $($type:ty),*) => {$(
        impl Arg for $type {
            #[inline]
            fn with_bytes(&self, take: impl FnOnce(&[u8])) {
                let $arg = self;
                take($bytes);
            }
        }
    )*};
}

args!(|bytes| bytes; [u8], Vec<u8>);
args!(|text| text.as_bytes(); str, String, Key, Token);
args!(|number| itoa::Buffer::new().format(*number).as_bytes(); u32, u64, usize, i64);
args!(|span| itoa::Buffer::new().format(span.millis()).as_bytes(); Span);

impl<T: Arg + ?Sized> Arg for &T {
    #[inline]
    fn with_bytes(&self, take: impl FnOnce(&[u8])) {
        (**self).with_bytes(take);
    }
}
