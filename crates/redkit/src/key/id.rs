//! Ids, and how they are written so that no two share a key.

use std::borrow::Cow;
use std::fmt::{self, Display, Write as _};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use super::Key;
use crate::error::{Error, Result};

const LONGEST_ID: usize = 1024;

/// What names one lock, value or record among those of a handle: text, integers, IP addresses, UUIDs
/// (feature `uuid`), references to ids, tuples of ids, and your own types.
///
/// `7` and `"7"` are the same id. `"a:b"`, `("a", "b")` and `("a:", "b")` are three. An id that is
/// empty, or longer than 1 KiB, is [`Invalid`](crate::ErrorKind::Invalid).
///
/// ```
/// use redkit::{Id, KeyWriter};
///
/// struct Seat { show: u64, row: char, number: u8 }
///
/// impl Id for Seat {
///     fn write(&self, key: &mut KeyWriter) {
///         key.part(self.show);
///         key.part(format_args!("{}{}", self.row, self.number));
///     }
/// }
/// ```
pub trait Id: Send + Sync {
    /// Writes this id as one or more parts.
    fn write(&self, key: &mut KeyWriter);
}

/// Takes the parts of an [`Id`].
pub struct KeyWriter {
    key: Key,
    parts: usize,
    /// Bytes of the parts as they were given, before any escaping.
    length: usize,
    unprintable: bool,
}

impl KeyWriter {
    /// Adds one part. Parts are joined by `:`; within a part, `:`, `%`, `{`, `}` and control characters
    /// are percent-encoded.
    pub fn part(&mut self, part: impl Display) {
        self.start_part();
        self.unprintable |= write!(Escaping(self), "{part}").is_err();
    }

    pub(super) fn append(key: Key, id: &(impl Id + ?Sized)) -> Result<Key> {
        let mut writer = Self { key, parts: 0, length: 0, unprintable: false };
        id.write(&mut writer);
        if writer.is_too_long() {
            Err(Error::invalid("the id is longer than 1 KiB"))
        } else if writer.unprintable {
            Err(Error::invalid("the id's `Display` failed"))
        } else if writer.length == 0 {
            Err(Error::invalid("the id is empty"))
        } else {
            Ok(writer.key)
        }
    }

    fn is_too_long(&self) -> bool {
        self.length.saturating_add(self.parts) > LONGEST_ID + 1
    }

    fn start_part(&mut self) {
        self.parts += 1;
        self.key.0.push(b':');
    }

    fn text_part(&mut self, text: &str) {
        self.start_part();
        self.escape(text);
    }

    fn escape(&mut self, text: &str) {
        self.length = self.length.saturating_add(text.len());
        if self.is_too_long() {
            return;
        }
        let is_special = |c: char| matches!(c, ':' | '%' | '{' | '}') || c.is_control();
        if text.bytes().all(|byte| byte.is_ascii() && !is_special(byte.into())) {
            return self.key.0.extend_from_slice(text.as_bytes());
        }
        for c in text.chars() {
            for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                if is_special(c) {
                    let digit = |nibble: u8| b"0123456789ABCDEF"[usize::from(nibble % 16)];
                    self.key.0.extend_from_slice(&[b'%', digit(byte >> 4), digit(byte)]);
                } else {
                    self.key.0.push(byte);
                }
            }
        }
    }
}

// Ids can be secrets, so what was written so far is left out.
impl fmt::Debug for KeyWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyWriter").field("parts", &self.parts).finish_non_exhaustive()
    }
}

struct Escaping<'a>(&'a mut KeyWriter);

impl fmt::Write for Escaping<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.escape(text);
        Ok(())
    }
}

macro_rules! ids {
    (|$id:ident, $key:ident| $write:expr; $($(#[$only:meta])* $type:ty),*) => {$(
        $(#[$only])*
        impl Id for $type {
            fn write(&self, $key: &mut KeyWriter) {
                let $id = self;
                $write
            }
        }
    )*};
}

ids!(|text, key| key.text_part(text); str, String, Cow<'_, str>);
ids!(|number, key| key.text_part(itoa::Buffer::new().format(*number));
    u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
ids!(|id, key| key.part(id); char, IpAddr, Ipv4Addr, Ipv6Addr, #[cfg(feature = "uuid")] uuid::Uuid);

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T: Id + ?Sized> Id for $pointer {
            fn write(&self, key: &mut KeyWriter) {
                (**self).write(key);
            }
        }
    )*};
}

pointers!(&T, Box<T>, Arc<T>);

macro_rules! tuples {
    ($(($($part:ident $place:tt),*))*) => {$(
        impl<$($part: Id),*> Id for ($($part,)*) {
            fn write(&self, key: &mut KeyWriter) {
                $(self.$place.write(key);)*
            }
        }
    )*};
}

tuples! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}
