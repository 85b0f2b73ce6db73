//! Middleware for axum and other [tower](https://docs.rs/tower) services (feature `tower`).
//!
//! A layer that turns a request away answers with `application/problem+json` (RFC 9457).

mod idempotency;
mod limit;
mod problem;
#[cfg(feature = "sessions")]
mod sessions;

use bytes::Bytes;
use http_body_util::BodyExt;
use http_body_util::combinators::UnsyncBoxBody;

pub use idempotency::{IdempotencyKey, IdempotencyLayer, IdempotencyService};
pub use limit::{RateLimitLayer, RateLimitService};
#[cfg(feature = "sessions")]
pub use sessions::Sessions;

use crate::error::BoxError;

/// The body of a layer's response: the inner service's, or one that the layer made.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;

fn boxed<B>(body: B) -> Body
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    body.map_err(Into::into).boxed_unsync()
}
