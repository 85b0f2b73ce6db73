//! The responses with which a layer turns a request away.

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};
use http_body_util::Full;
use serde_json::json;

use super::{Body, boxed};
use crate::error::{Error, ErrorKind};

/// Problem details, as RFC 9457 has them.
pub(super) fn problem(status: StatusCode, detail: &str) -> Response<Body> {
    let details = json!({"title": status.canonical_reason(), "status": status.as_u16(), "detail": detail});
    let mut response = Response::new(boxed(Full::from(details.to_string())));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/problem+json"));
    response
}

/// A problem that may have passed in so many seconds.
pub(super) fn passing_problem(status: StatusCode, detail: &str, seconds: u64) -> Response<Body> {
    let mut response = problem(status, detail);
    response.headers_mut().insert(RETRY_AFTER, seconds.into());
    response
}

/// The answer when a call to Redis has failed. The error names keys and servers, so only the log gets it.
pub(super) fn failure(error: &Error) -> Response<Body> {
    tracing::warn!(%error, "a request was turned away");
    match error.kind() {
        ErrorKind::Unavailable | ErrorKind::OutcomeUnknown | ErrorKind::Refused | ErrorKind::LeaseLost => {
            passing_problem(StatusCode::SERVICE_UNAVAILABLE, "The request was not handled. Try again.", 1)
        }
        _ => problem(StatusCode::INTERNAL_SERVER_ERROR, "The request was not handled."),
    }
}
