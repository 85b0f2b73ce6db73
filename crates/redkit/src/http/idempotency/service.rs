//! The way of one request through the layer.

use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use sha2::{Digest, Sha256};
use tower_service::Service;
use tracing::Instrument;

use super::capture::capture;
use super::stored::Stored;
use super::unstoppable::unstoppable;
use super::{IdempotencyKey, IdempotencyLayer, header};
use crate::http::problem::{failure, passing_problem, problem};
use crate::http::{Body, boxed};
use crate::key::Key;
use crate::{Begin, BoxError, Claim, Error, ErrorKind, Id};

/// The service that an [`IdempotencyLayer`] makes.
///
/// Once the inner service has been called for a request with a key, dropping the future does not stop it.
#[derive(Clone, Debug)]
pub struct IdempotencyService<S> {
    pub(super) inner: S,
    pub(super) layer: IdempotencyLayer,
}

impl<S, In, Out> Service<Request<In>> for IdempotencyService<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send, Error: Send> + Clone + Send + 'static,
    In: http_body::Body<Data: Send, Error: Into<BoxError>> + From<Bytes> + Send + 'static,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = Pin<Box<dyn Future<Output = Result<Self::Response, Self::Error>> + Send>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // This one has been polled ready, and a clone of it has not.
        let unready = self.clone();
        let Self { mut inner, layer } = std::mem::replace(self, unready);
        Box::pin(async move {
            let key = match layer.key_of(&request) {
                Ok(Some(key)) => key,
                Ok(None) => return Ok(inner.call(request).await?.map(boxed)),
                Err(fault) => return Ok(problem(StatusCode::BAD_REQUEST, fault)),
            };
            let ((mut head, body), max_body_size) = (request.into_parts(), layer.max_body_size);
            let (claim, body) = match layer.admit(&head, body, &key).await {
                Admission::First(claim, body) => (claim, body),
                Admission::Answered(response) => return Ok(response),
            };
            head.extensions.insert(IdempotencyKey(key));
            let response = inner.call(Request::from_parts(head, body.into()));
            let response = async { response.await.map(|response| response.map(boxed)) };
            // A server drops this future when its client disconnects.
            unstoppable(record(claim, response, max_body_size).in_current_span()).await
        })
    }
}

enum Admission {
    /// With the request's body.
    First(Claim<Stored>, Bytes),
    Answered(Response<Body>),
}

impl IdempotencyLayer {
    /// `None` for a request that passes untouched.
    fn key_of<B>(&self, request: &Request<B>) -> Result<Option<String>, &'static str> {
        if request.method().is_safe() {
            return Ok(None);
        }
        match header::key(request.headers())? {
            None if !self.optional && matches!(*request.method(), Method::POST | Method::PATCH) => {
                Err("This request needs an Idempotency-Key header.")
            }
            key => Ok(key),
        }
    }

    async fn admit<B>(self, head: &Parts, body: B, key: &str) -> Admission
    where
        B: http_body::Body<Error: Into<BoxError>>,
    {
        let refuse = |status, detail: &str| Admission::Answered(problem(status, detail));
        // Checked by itself: beside the key an empty owner would pass, and be shared by all who have none.
        let Some(owner) = (self.owner)(head).filter(is_id) else {
            return refuse(StatusCode::FORBIDDEN, "An Idempotency-Key is only taken from a known caller.");
        };
        let body = match Limited::new(body, self.max_body_size).collect().await {
            Ok(body) => body.to_bytes(),
            Err(error) if error.is::<LengthLimitError>() => {
                let detail = format!("The body is longer than {} bytes.", self.max_body_size);
                return refuse(StatusCode::PAYLOAD_TOO_LARGE, &detail);
            }
            Err(_) => return refuse(StatusCode::BAD_REQUEST, "The body could not be read."),
        };
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        let request = (head.method.as_str(), target, format!("{:x}", Sha256::digest(&body)));
        let responses = self.responses.request(&request);
        let begun = if is_id(&(&owner, key)) {
            responses.begin((owner, key)).await
        } else {
            // Too long together. This id has one part, so it is nobody's owner and key.
            let owner = Key::default().with_id(&owner, true).unwrap_or_default();
            responses.begin(format!("{} {key}", owner.to_string().trim_start_matches(':'))).await
        };
        Admission::Answered(match begun {
            Ok(Begin::First(claim)) => return Admission::First(claim, body),
            Ok(Begin::Done(stored)) => stored.replay().unwrap_or_else(|| {
                failure(&Error::new(ErrorKind::Decode, "a stored response has a bad status, header or body"))
            }),
            Ok(Begin::InProgress) => {
                let detail = "A request with this Idempotency-Key is still being handled.";
                passing_problem(StatusCode::CONFLICT, detail, 1)
            }
            Err(error) if error.kind() == ErrorKind::Mismatch => {
                let detail = "This Idempotency-Key was used with another method, path or body.";
                problem(StatusCode::UNPROCESSABLE_ENTITY, detail)
            }
            Err(error) => failure(&error),
        })
    }
}

/// False if it is empty or too long.
fn is_id(id: &impl Id) -> bool {
    Key::default().with_id(id, false).is_ok()
}

/// Sees the handler out and ends the claim, before the client hears anything that could make it retry.
async fn record<E>(
    claim: Claim<Stored>,
    response: impl Future<Output = Result<Response<Body>, E>>,
    max_body_size: usize,
) -> Result<Response<Body>, E> {
    let (head, body) = match response.await {
        Ok(response) if !invites_a_retry(response.status()) => response.into_parts(),
        failed => {
            claim.fail().await;
            return failed;
        }
    };
    let (body, copy) = capture(body, max_body_size).await;
    if let Err(error) = claim.complete(&Stored::new(&head, copy)).await {
        tracing::warn!(%error, "a response was sent without being recorded");
    }
    Ok(Response::from_parts(head, body))
}

fn invites_a_retry(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status.as_u16(), 408 | 425 | 429)
}
