//! Reading the `Idempotency-Key` header.

use std::fmt;

use http::HeaderMap;

const LONGEST_KEY: usize = 255;

/// A request's `Idempotency-Key`, checked and without its quotes. The [layer](super::IdempotencyLayer) puts it
/// into the request's extensions, so that the handler can keep it, with the owner, under a unique constraint.
///
/// ```
/// use axum::Extension;
/// use redkit::http::IdempotencyKey;
///
/// async fn place_order(Extension(key): Extension<IdempotencyKey>) -> String {
///     // INSERT INTO orders (customer, key) VALUES ($1, $2) ON CONFLICT DO NOTHING
///     format!("ordered under {key}")
/// }
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IdempotencyKey(pub(super) String);

impl IdempotencyKey {
    /// The key as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for IdempotencyKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The key, if the request has one; or what is wrong with it, in words for the client.
pub(super) fn key(headers: &HeaderMap) -> Result<Option<String>, &'static str> {
    let mut values = headers.get_all("idempotency-key").iter();
    let Some(value) = values.next() else { return Ok(None) };
    if values.next().is_some() {
        return Err("The request has more than one Idempotency-Key.");
    }
    let text = value.to_str().map_err(|_| "The Idempotency-Key must be printable ASCII.")?.trim();
    let key = match text.strip_prefix('"') {
        Some(quoted) => unquote(quoted).ok_or("The Idempotency-Key is not properly quoted.")?,
        None => text.to_owned(),
    };
    match key.len() {
        1..=LONGEST_KEY => Ok(Some(key)),
        _ => Err("The Idempotency-Key must have 1 to 255 characters."),
    }
}

/// A structured-field string (RFC 9651), given what follows its opening quote. Parameters are ignored.
fn unquote(quoted: &str) -> Option<String> {
    let (mut key, mut chars) = (String::new(), quoted.chars());
    loop {
        match chars.next()? {
            '"' => return matches!(chars.next(), None | Some(';')).then_some(key),
            '\\' => key.push(chars.next().filter(|escaped| matches!(escaped, '"' | '\\'))?),
            plain => key.push(plain),
        }
    }
}
