//! The `Idempotency-Key` header, after the IETF draft of that name.

mod capture;
mod header;
mod service;
mod stored;
mod unstoppable;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use header::IdempotencyKey;
use http::request::Parts;
pub use service::IdempotencyService;
use stored::Stored;
use tower_layer::Layer;

use crate::{Id, Idempotency, Redkit};

type Owner = dyn Fn(&Parts) -> Option<Box<dyn Id>> + Send + Sync;

/// Handles a request once for each `Idempotency-Key`, and answers its repeats with the first response.
///
/// | Request | Answer |
/// | --- | --- |
/// | `GET`, `HEAD`, `OPTIONS` or `TRACE` | passed on untouched |
/// | the first with its key | handled to the end, even if the client disconnects |
/// | a repeat | the first's status, headers (no cookies) and body, with `Idempotent-Replayed: true` |
/// | a repeat after a 5xx, 408, 425 or 429 | handled again |
/// | a repeat while the first runs | 409 |
/// | the same key with another method, path, query or body | 422 |
/// | a `POST` or `PATCH` without a key, or a malformed key | 400 |
/// | while Redis is away | 503 |
///
/// ```
/// use axum::{Router, routing::post};
/// use redkit::http::IdempotencyLayer;
///
/// /// Put into the request's extensions by the layer that checks the login.
/// #[derive(Clone)]
/// struct User(u64);
///
/// fn orders(kit: &redkit::Redkit) -> Router {
///     let once = IdempotencyLayer::new(kit, "orders", |request| Some(request.extensions.get::<User>()?.0));
///     Router::new().route("/orders", post(async || "ordered")).route_layer(once)
/// }
/// ```
#[derive(Clone)]
pub struct IdempotencyLayer {
    responses: Idempotency<Stored>,
    owner: Arc<Owner>,
    optional: bool,
    max_body_size: usize,
}

impl IdempotencyLayer {
    /// A layer that keeps its responses in the [idempotency records](Redkit::idempotency) called `name`.
    ///
    /// `owner` says whose request this is, so that nobody can get another's response by guessing their
    /// key. A replay does not reach the inner service, so the owner must have been authenticated by then.
    /// A request that has a key and no owner (`None`, or an id that is empty or over 1 KiB) gets 403.
    pub fn new<I, F>(kit: &Redkit, name: &str, owner: F) -> Self
    where
        I: Id + 'static,
        F: Fn(&Parts) -> Option<I> + Send + Sync + 'static,
    {
        Self {
            // An owner may well be an API key.
            responses: kit.idempotency(name).hashed_ids(),
            owner: Arc::new(move |request| Some(Box::new(owner(request)?))),
            optional: false,
            max_body_size: 1024 * 1024,
        }
    }

    /// How long a response is replayed. Default: 72 hours.
    #[must_use]
    pub fn ttl(self, ttl: Duration) -> Self {
        Self { responses: self.responses.ttl(ttl), ..self }
    }

    /// How long repeats get 409 after the process that handled the first has died. Default: 10 s.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { responses: self.responses.lease(lease), ..self }
    }

    /// Passes a `POST` or `PATCH` that has no key on, unprotected, instead of answering 400.
    #[must_use]
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// The most bytes of a body that are held in memory. A request with a key and a bigger body gets 413.
    /// A bigger response is sent in full but not kept, and its repeats get 410. Default: 1 MiB.
    #[must_use]
    pub fn max_body_size(self, bytes: usize) -> Self {
        Self { max_body_size: bytes, ..self }
    }
}

impl<S> Layer<S> for IdempotencyLayer {
    type Service = IdempotencyService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        IdempotencyService { inner, layer: self.clone() }
    }
}

impl fmt::Debug for IdempotencyLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IdempotencyLayer")
            .field("responses", &self.responses)
            .field("optional", &self.optional)
            .field("max_body_size", &self.max_body_size)
            .finish_non_exhaustive()
    }
}
