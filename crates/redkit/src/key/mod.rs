//! Keys: `prefix:kind:name:id`, and the helper keys that share their Cluster slot.

mod id;
mod kind;
#[cfg(test)]
mod tests;

use std::borrow::Borrow;
use std::fmt;

use sha2::{Digest, Sha256};
use smallvec::SmallVec;

pub use id::{Id, KeyWriter};
pub(crate) use kind::Kind;

use crate::error::{Error, Result};

const LONGEST_NAME: usize = 256;

/// A Redis key, held inline at the usual lengths. Always UTF-8.
#[derive(Default, PartialEq, Eq, Hash)]
pub(crate) struct Key(SmallVec<[u8; 64]>);

impl Key {
    /// `prefix:kind:name`, or `prefix:name` for plain values: the start of every key of one handle.
    pub(crate) fn stem(prefix: &str, kind: Kind, name: &str) -> Result<Self> {
        check_name("name", name)?;
        let key = Self::from(prefix.as_bytes());
        match kind {
            Kind::Value if Kind::of_segment(name) != Some(Kind::Value) => Err(Error::invalid(format_args!(
                "the name {name:?} is not allowed for plain values, because redkit keeps its own keys there"
            ))),
            Kind::Value => Ok(key.and(name)),
            _ => Ok(key.and(kind.as_str()).and(name)),
        }
    }

    /// This key followed by an id, or by its SHA-256 if `hashed`.
    pub(crate) fn with_id(&self, id: &(impl Id + ?Sized), hashed: bool) -> Result<Self> {
        let mut key = KeyWriter::append(self.clone(), id).map_err(|error| error.about(self))?;
        if hashed {
            let id_starts = self.0.len() + 1;
            let digest = Sha256::digest(key.0.get(id_starts..).unwrap_or_default());
            key.0.truncate(id_starts);
            key.0.extend_from_slice(format!("{digest:x}").as_bytes());
        }
        Ok(key)
    }

    /// This key followed by `:part`. The part is written as it is, so it is never a user's text.
    pub(crate) fn and(mut self, part: impl AsRef<[u8]>) -> Self {
        self.0.push(b':');
        self.0.extend_from_slice(part.as_ref());
        self
    }

    /// What follows `stem:` in this key, which was made from `stem`.
    pub(crate) fn after(&self, stem: &Self) -> &[u8] {
        self.0.get(stem.0.len() + 1..).unwrap_or_default()
    }

    /// `stem:{id}` for this `stem:id`, so that the id alone decides the Cluster slot. Such a key can have
    /// no [helper](Self::helper).
    #[inline]
    pub(crate) fn tagged_after(mut self, stem: &Self) -> Self {
        self.0.insert(self.0.len().min(stem.0.len() + 1), b'{');
        self.0.push(b'}');
        self
    }

    /// `prefix:aux:role:{this key}`, which lies in the same Cluster slot.
    pub(crate) fn helper(&self, role: &str) -> Self {
        let mut helper = self.auxiliary(role).and("{");
        helper.0.extend_from_slice(&self.0);
        helper.0.push(b'}');
        helper
    }

    /// `prefix:aux:role`, for this key's prefix.
    pub(crate) fn auxiliary(&self, role: &str) -> Self {
        let prefix = self.0.split(|&byte| byte == b':').next().unwrap_or_default();
        Self::from(prefix).and(kind::AUXILIARY).and(role)
    }

    /// The pattern that this key, or the key that it helps, belongs to.
    pub(crate) fn kind(&self) -> Option<Kind> {
        let key = String::from_utf8_lossy(&self.0);
        let kind_of = |key: &str| Kind::of_segment(key.split(':').nth(1)?);
        kind_of(&key).or_else(|| kind_of(key.split_once('{')?.1))
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// Checks a prefix or a name; `what` says which.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    if name.len() > LONGEST_NAME {
        return Err(Error::invalid(format_args!("the {what} is longer than {LONGEST_NAME} bytes")));
    }
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)) {
        return Err(Error::invalid(format_args!(
            "the {what} {name:?} must be one or more of A-Z, a-z, 0-9, `_`, `.` and `-`"
        )));
    }
    Ok(())
}

impl Clone for Key {
    // One `memcpy`, where the derived clone would go byte by byte.
    fn clone(&self) -> Self {
        Self::from(self.as_bytes())
    }
}

impl From<&[u8]> for Key {
    fn from(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }
}

impl Borrow<[u8]> for Key {
    fn borrow(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(&self.0).fmt(f)
    }
}
