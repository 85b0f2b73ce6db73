//! Values as plain JSON, with errors that never quote them.

mod floats;
mod format;

use std::any::type_name;

pub(crate) use floats::any_not_finite;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use format::Format;

use crate::error::{Error, ErrorKind, Result};
use crate::key::Key;

pub(crate) fn encode<T: Serialize + ?Sized>(key: &Key, value: &T) -> Result<Vec<u8>> {
    let mut json = Vec::with_capacity(256);
    encode_onto(&mut json, key, value).map(|()| json)
}

/// Appends to `text`, which after an error ends in a part of the JSON.
pub(crate) fn encode_onto<T: Serialize + ?Sized>(text: &mut Vec<u8>, key: &Key, value: &T) -> Result<()> {
    let mut has_null = false;
    let mut writer = serde_json::Serializer::with_formatter(text, floats::NotingNull(&mut has_null));
    let cause = match value.serialize(&mut writer) {
        Ok(()) if has_null && any_not_finite(value) => "it has a float that is NaN or infinite".into(),
        Ok(()) => return Ok(()),
        Err(error) if error.is_data() => "its `Serialize` failed".into(),
        Err(error) => error.to_string(),
    };
    let message = format!("a {} cannot be written as JSON: {cause}", type_name::<T>());
    Err(Error::new(ErrorKind::Encode, message).about(key))
}

pub(crate) fn decode<T: DeserializeOwned>(key: &Key, json: &[u8]) -> Result<T> {
    // Checking all of it as text at once is quicker than serde's check of each string.
    let value = str::from_utf8(json).map_or_else(|_| serde_json::from_slice(json), serde_json::from_str);
    value.map_err(|error| {
        // Of serde's messages about data, only this one is sure to quote nothing that was stored.
        let words = error.to_string();
        let cause = if error.is_data() && !words.starts_with("missing field") {
            format!("unexpected data at line {} column {}", error.line(), error.column())
        } else {
            words
        };
        let message = format!("the stored value is not the JSON of a {}: {cause}", type_name::<T>());
        Error::new(ErrorKind::Decode, message).about(key)
    })
}
