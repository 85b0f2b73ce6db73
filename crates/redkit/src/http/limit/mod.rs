//! Rate limiting, with the header fields of the IETF's RateLimit draft.

mod address;
mod fields;
mod service;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use fields::Policy;
use http::HeaderName;
use http::request::Parts;
pub use service::RateLimitService;
use tower_layer::Layer;

use crate::{Id, Limiter, Result};

type Identify = dyn Fn(&Parts) -> Option<Box<dyn Id>> + Send + Sync;

/// Checks each request against a [`Limiter`], and answers 429 with `Retry-After` if it is refused.
/// Responses tell the client where it stands, in `RateLimit-Policy` and `RateLimit`.
///
/// While Redis is away it answers 503, unless the limiter's [`on_outage`](Limiter::on_outage) says otherwise.
///
/// ```
/// use std::net::SocketAddr;
/// use axum::{Router, extract::ConnectInfo, routing::get};
/// use redkit::{Rate, http::RateLimitLayer};
///
/// fn app(kit: &redkit::Redkit) -> Router {
///     let limit = RateLimitLayer::per_address(kit.limiter("api", Rate::per_minute(200)), |request| {
///         Some(request.extensions.get::<ConnectInfo<SocketAddr>>()?.ip())
///     });
///     Router::new().route("/", get(async || "hello")).layer(limit)
/// }
/// ```
#[derive(Clone)]
pub struct RateLimitLayer(Arc<Setup>);

struct Setup {
    limiter: Limiter,
    /// The error of a limiter with a bad name or rate.
    policy: Result<Policy>,
    identify: Box<Identify>,
}

impl RateLimitLayer {
    /// Gives an allowance to each id that `identify` finds, such as a user. The layer itself reads no header.
    ///
    /// A request without an id is answered with 403, so that leaving it out is no way round the limit.
    /// If ids are secrets, pass a limiter with [`hashed_ids`](Limiter::hashed_ids).
    pub fn new<I, F>(limiter: Limiter, identify: F) -> Self
    where
        I: Id + 'static,
        F: Fn(&Parts) -> Option<I> + Send + Sync + 'static,
    {
        Self(Arc::new(Setup {
            policy: Policy::of(&limiter),
            limiter,
            identify: Box::new(move |request| Some(Box::new(identify(request)?))),
        }))
    }

    /// Gives an allowance to each client address; `peer` reads the connection's. The addresses of an IPv6
    /// /64 share one, because a single client commonly has them all.
    pub fn per_address<F>(limiter: Limiter, peer: F) -> Self
    where
        F: Fn(&Parts) -> Option<IpAddr> + Send + Sync + 'static,
    {
        Self::new(limiter, move |request| peer(request).map(address::network))
    }

    /// As [`per_address`](Self::per_address), for a service that can be reached only through `proxies`
    /// proxies in a row, each of which adds to `header` the address that it was called from.
    ///
    /// The client is that many entries from the end; what it wrote into the header itself is ignored.
    /// `header` is `Forwarded`, or a list of addresses such as `X-Forwarded-For` or `X-Real-IP`.
    ///
    /// ```
    /// # use redkit::http::RateLimitLayer;
    /// # fn example(limiter: redkit::Limiter) {
    /// let header = axum::http::HeaderName::from_static("x-forwarded-for");
    /// let behind_a_load_balancer = RateLimitLayer::per_forwarded_address(limiter, header, 1);
    /// # }
    /// ```
    pub fn per_forwarded_address(limiter: Limiter, header: HeaderName, proxies: usize) -> Self {
        Self::per_address(limiter, move |request| address::forwarded(&request.headers, &header, proxies))
    }
}

impl<S> Layer<S> for RateLimitLayer {
    type Service = RateLimitService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        RateLimitService { inner, layer: self.clone() }
    }
}

impl fmt::Debug for RateLimitLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RateLimitLayer").field("limiter", &self.0.limiter).finish_non_exhaustive()
    }
}
