//! One request's way through the layer.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response, StatusCode};
use tower_service::Service;

use super::RateLimitLayer;
use super::fields::seconds;
use crate::http::problem::{failure, passing_problem, problem};
use crate::http::{Body, boxed};
use crate::{BoxError, ErrorKind};

/// The service that a [`RateLimitLayer`] makes. A request whose future is dropped may have been counted.
#[derive(Clone, Debug)]
pub struct RateLimitService<S> {
    pub(super) inner: S,
    pub(super) layer: RateLimitLayer,
}

impl<S, In, Out> Service<Request<In>> for RateLimitService<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Send + 'static,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The request goes to the instance that was found ready, and a clone stays for the next.
        let spare = self.inner.clone();
        let (mut inner, setup) = (std::mem::replace(&mut self.inner, spare), self.layer.0.clone());
        Box::pin(async move {
            let policy = match &setup.policy {
                Ok(policy) => policy,
                Err(error) => return Ok(failure(error)),
            };
            let (head, body) = request.into_parts();
            let Some(id) = (setup.identify)(&head) else {
                return Ok(problem(
                    StatusCode::FORBIDDEN,
                    "The request does not say whose rate limit applies.",
                ));
            };
            let decision = match setup.limiter.check(id).await {
                Ok(decision) => decision,
                Err(error) if error.kind() == ErrorKind::Invalid => {
                    return Ok(problem(StatusCode::BAD_REQUEST, "The client's id is empty or too long."));
                }
                Err(error) => return Ok(failure(&error)),
            };
            let mut response = match decision.retry_after() {
                None => inner.call(Request::from_parts(head, body)).await?.map(boxed),
                Some(wait) => passing_problem(
                    StatusCode::TOO_MANY_REQUESTS,
                    "The rate limit is used up.",
                    seconds(wait),
                ),
            };
            policy.announce(&decision, response.headers_mut());
            Ok(response)
        })
    }
}
