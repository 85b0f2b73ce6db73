//! What tells one request from another under the same id.

use std::any::type_name;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::codec;
use crate::error::{Error, ErrorKind, Result};

/// The first half of a SHA-256, in hexadecimal.
#[derive(Clone, Copy)]
pub(super) struct Fingerprint([u8; 32]);

impl Fingerprint {
    /// Of `request` as compact JSON with sorted keys, so that the order of a map does not matter.
    pub(super) fn of<R: Serialize + ?Sized>(request: &R) -> Result<Self> {
        let hash = || {
            let mut json = serde_json::to_value(request).ok()?;
            // It has become `null`, and would match other requests.
            if codec::any_not_finite(request) {
                return None;
            }
            json.sort_all_objects();
            let mut hasher = Sha256::new();
            serde_json::to_writer(&mut hasher, &json).ok()?;
            format!("{:.32x}", hasher.finalize()).into_bytes().try_into().ok().map(Self)
        };
        hash().ok_or_else(|| {
            let cause = format!("the request, a {}, cannot be written as JSON", type_name::<R>());
            Error::new(ErrorKind::Encode, cause)
        })
    }

    pub(super) fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}
