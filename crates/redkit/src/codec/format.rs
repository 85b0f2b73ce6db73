//! How a handle's values become the bytes that Redis holds: JSON, or text as it is.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec;
use crate::error::{Error, ErrorKind, Result};
use crate::key::Key;

pub(crate) struct Format<T> {
    pub(crate) encode: fn(&Key, &T) -> Result<Vec<u8>>,
    pub(crate) decode: fn(&Key, Vec<u8>) -> Result<T>,
}

impl<T: Serialize + DeserializeOwned> Format<T> {
    pub(crate) const JSON: Self =
        Self { encode: codec::encode, decode: |key, json| codec::decode(key, &json) };
}

impl Format<String> {
    pub(crate) const TEXT: Self = Self {
        encode: |_, text| Ok(text.as_bytes().to_vec()),
        decode: |key, bytes| {
            String::from_utf8(bytes)
                .map_err(|_| Error::new(ErrorKind::Decode, "the stored value is not UTF-8 text").about(key))
        },
    };
}

impl<T> Clone for Format<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Format<T> {}
