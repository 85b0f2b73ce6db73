//! A response as it is kept for replay.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::response::Parts;
use http::{HeaderName, HeaderValue, Response, StatusCode};
use http_body_util::Full;
use serde::{Deserialize, Serialize};

use crate::http::problem::problem;
use crate::http::{Body, boxed};

/// Cookies are credentials. The others belong to one connection or one transmission.
const NEVER_STORED: [&str; 9] = [
    "set-cookie",
    "set-cookie2",
    "connection",
    "content-length",
    "date",
    "keep-alive",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    status: u16,
    /// Each byte of a value is one character, as in Latin-1.
    headers: Vec<(String, String)>,
    /// `None` if it could not be kept.
    body: Option<Content>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Content {
    Text(String),
    Base64(String),
}

impl Stored {
    pub(super) fn new(response: &Parts, body: Option<Bytes>) -> Self {
        let headers = response.headers.iter().filter(|(name, _)| !NEVER_STORED.contains(&name.as_str()));
        let latin1 = |value: &HeaderValue| value.as_bytes().iter().copied().map(char::from).collect();
        Self {
            status: response.status.as_u16(),
            headers: headers.map(|(name, value)| (name.to_string(), latin1(value))).collect(),
            body: body.map(|body| match str::from_utf8(&body) {
                Ok(text) => Content::Text(text.to_owned()),
                Err(_) => Content::Base64(BASE64_STANDARD.encode(body)),
            }),
        }
    }

    /// `None` if what was stored is not a response.
    pub(super) fn replay(self) -> Option<Response<Body>> {
        let body = match self.body {
            Some(Content::Text(text)) => text.into_bytes(),
            Some(Content::Base64(text)) => BASE64_STANDARD.decode(text).ok()?,
            None => {
                let detail = format!(
                    "This request was handled, with status {}, but its response could not be kept.",
                    self.status
                );
                return Some(problem(StatusCode::GONE, &detail));
            }
        };
        let mut response = Response::new(boxed(Full::from(body)));
        *response.status_mut() = StatusCode::from_u16(self.status).ok()?;
        let headers = response.headers_mut();
        for (name, value) in self.headers {
            let value: Vec<u8> = value.chars().map(|c| c.try_into().ok()).collect::<Option<_>>()?;
            headers.try_append(HeaderName::try_from(name).ok()?, value.try_into().ok()?).ok()?;
        }
        headers.try_insert("idempotent-replayed", HeaderValue::from_static("true")).ok()?;
        Some(response)
    }
}
