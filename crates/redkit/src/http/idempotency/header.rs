//! Reading the `Idempotency-Key` header.

use http::HeaderMap;

const LONGEST_KEY: usize = 255;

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
