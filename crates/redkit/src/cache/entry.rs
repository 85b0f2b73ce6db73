//! The stored form of an entry, and the names of its helper keys.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::client::Scope;
use crate::codec;
use crate::error::Result;
use crate::key::Key;

/// Neither marker starts any JSON value.
const ABSENT: &[u8] = b"___EMPTY___";
const TAGS: &[u8] = b"___TAGS___ ";

/// A tag's key, with the version that it had before an entry was loaded.
pub(super) type Stamp = (Key, String);

pub(super) struct Entry<T: ?Sized> {
    /// `None`: known not to exist.
    pub(super) value: Option<Arc<T>>,
    /// `None` for an entry without tags.
    pub(super) stamps: Option<Arc<[Stamp]>>,
}

impl<T: ?Sized> Clone for Entry<T> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), stamps: self.stamps.clone() }
    }
}

pub(super) fn lease_key(entry: &Key) -> Key {
    entry.helper("load")
}

/// `like_an_entry` is the key that an entry would have with the tag for its id.
pub(super) fn tag_key(like_an_entry: &Key) -> Key {
    like_an_entry.helper("tag")
}

/// What the keys of all leases of the cache at `stem` start with, up to the colon before the id.
pub(super) fn lease_stem(stem: &Key) -> Key {
    unclosed(&lease_key(stem))
}

/// What the keys of all tags of the cache at `stem` start with.
pub(super) fn tag_prefix(stem: &Key) -> Vec<u8> {
    unclosed(&tag_key(stem)).and("").as_bytes().to_vec()
}

fn unclosed(helper: &Key) -> Key {
    helper.as_bytes().strip_suffix(b"}").unwrap_or_default().into()
}

/// The line that goes before the value of an entry with tags, from each tag's key and version.
pub(super) fn header(stem: &Key, stamps: &[Stamp]) -> Result<Vec<u8>> {
    let tag_starts = tag_prefix(stem).len();
    let tag = |key: &Key| {
        let tag = key.as_bytes().get(tag_starts..).and_then(|rest| rest.strip_suffix(b"}"));
        String::from_utf8_lossy(tag.unwrap_or_default()).into_owned()
    };
    let versions: BTreeMap<_, _> = stamps.iter().map(|(key, version)| (tag(key), version)).collect();
    Ok([TAGS, &codec::encode(stem, &versions)?, b"\n"].concat())
}

/// `header` is empty for an entry without tags.
pub(super) fn encode<T: Serialize>(
    scope: &Scope,
    key: &Key,
    header: &[u8],
    value: Option<&T>,
) -> Result<Vec<u8>> {
    let body = value.map_or_else(|| Ok(ABSENT.to_vec()), |value| scope.encode(key, value))?;
    Ok(join(header, body))
}

pub(super) fn join(header: &[u8], body: Vec<u8>) -> Vec<u8> {
    if header.is_empty() { body } else { [header, &body].concat() }
}

/// `None` for what does not decode, which is a miss: a release may have changed the type.
#[inline]
pub(super) fn decode<T: DeserializeOwned>(scope: &Scope, key: &Key, stored: &[u8]) -> Option<Entry<T>> {
    let (stamps, body) = match stored.strip_prefix(TAGS) {
        Some(rest) => {
            let (versions, body) = rest.split_at_checked(rest.iter().position(|&byte| byte == b'\n')?)?;
            (Some(read_stamps(scope.stem().ok()?, versions)?), body.get(1..)?)
        }
        None => (None, stored),
    };
    if body == ABSENT {
        return Some(Entry { value: None, stamps });
    }
    let value = codec::decode(key, body).inspect_err(|error| tracing::debug!(%error, "counted as a miss"));
    Some(Entry { value: Some(Arc::new(value.ok()?)), stamps })
}

fn read_stamps(stem: &Key, versions: &[u8]) -> Option<Arc<[Stamp]>> {
    let versions: BTreeMap<String, String> = codec::decode(stem, versions).ok()?;
    Some(versions.into_iter().map(|(tag, version)| (tag_key(&stem.clone().and(tag)), version)).collect())
}
