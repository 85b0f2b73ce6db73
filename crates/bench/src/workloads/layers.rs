//! Send requests through a tower layer, within the process, to a handler that echoes their body.

use std::convert::Infallible;
use std::future::{Ready, poll_fn, ready};
use std::task::{Context, Poll};

use anyhow::{Context as _, Result, anyhow, ensure};
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use redkit::Limiter;
use redkit::http::{Body, IdempotencyLayer, IdempotencyService, RateLimitLayer, RateLimitService};
use sha2::{Digest, Sha256};
use tower_layer::Layer;
use tower_service::Service;

use super::limiter::{self, Limit, Limiting, REFILL};
use super::{SPARE_ID, idempotency};
use crate::driver::{Turn, Workload};
use crate::load::Ids;
use crate::race::{Contender, Role};
use crate::trial::{Connect, Handle, Trial, for_each};

const BODY: &[u8] = &[b'x'; 200];
const KEY: HeaderName = HeaderName::from_static("idempotency-key");
const REPLAYED: HeaderName = HeaderName::from_static("idempotent-replayed");
const QUOTA: HeaderName = HeaderName::from_static("ratelimit");

pub fn rate_limits() -> Vec<Contender> {
    beside_bare(Contender::pair::<Limiting<Limited<RateLimitService<Echo>>>, Limiting<Limited<HandLimit>>>())
}

pub fn idempotency() -> Vec<Contender> {
    beside_bare(Contender::pair::<Posting<IdempotencyService<Echo>>, Posting<idempotency::Hand>>())
}

fn beside_bare(pair: Vec<Contender>) -> Vec<Contender> {
    [pair, vec![Contender::new::<Echo>("bare handler", Role::Unranked)]].concat()
}

/// What an earlier layer has authenticated.
#[derive(Clone, Copy)]
struct User(u64);

/// Marks a response that the handler made just now. No middleware stores it.
#[derive(Clone, Copy)]
struct Handled;

fn user(head: &Parts) -> Option<u64> {
    head.extensions.get().map(|User(id)| *id)
}

fn request(id: u64) -> Result<Request<Full<Bytes>>> {
    Ok(Request::post("/orders").extension(User(id)).header(KEY, id).body(BODY.into())?)
}

#[derive(Clone)]
struct Echo;

fn echo<B>(body: B) -> Response<B> {
    let mut response = Response::new(body);
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    response.extensions_mut().insert(Handled);
    response
}

impl Service<Request<Full<Bytes>>> for Echo {
    type Response = Response<Full<Bytes>>;
    type Error = Infallible;
    type Future = Ready<Result<Self::Response, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Full<Bytes>>) -> Self::Future {
        ready(Ok(echo(request.into_body())))
    }
}

impl Connect for Echo {
    async fn connect(_: &Trial) -> Result<Self> {
        Ok(Self)
    }
}

impl Workload for Echo {
    async fn call(&self, turn: Turn) -> Result<()> {
        let response = Service::call(&mut Self, request(turn.id)?).await?;
        ensure!(response.into_body().collect().await?.to_bytes() == BODY, "the body changed");
        Ok(())
    }
}

/// The handler behind some middleware.
trait App: Connect {
    fn serve(&self, request: Request<Full<Bytes>>) -> impl Future<Output = Result<Response<Bytes>>> + Send;
}

struct Limited<A>(A);

impl<A: App> Connect for Limited<A> {
    async fn connect(trial: &Trial) -> Result<Self> {
        A::connect(trial).await.map(Self)
    }
}

impl<A: App> Limit for Limited<A> {
    async fn allows(&self, id: u64) -> Result<bool> {
        let response = self.0.serve(request(id)?).await?;
        ensure!(response.headers().contains_key(QUOTA), "the response does not say what is left");
        Ok(response.status() == StatusCode::OK && response.body() == BODY)
    }
}

/// Fresh ids are first runs, and recurring ids are replays.
struct Posting<A> {
    app: A,
    fresh: bool,
}

impl<A: App> Posting<A> {
    async fn expect(&self, id: u64, first: bool) -> Result<()> {
        let response = self.app.serve(request(id)?).await?;
        let whole = response.body() == BODY && response.headers().contains_key(header::CONTENT_TYPE);
        ensure!(response.status() == StatusCode::OK && whole, "not the handler's response");
        let ran = response.extensions().get::<Handled>().is_some();
        ensure!(ran == first, if ran { "the handler ran twice" } else { "the handler did not run" });
        Ok(())
    }
}

impl<A: App> Connect for Posting<A> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let posting = Self { app: A::connect(trial).await?, fresh: trial.load.ids == Ids::Fresh };
        for_each(trial.load.ids.recurring(), |id| posting.expect(id, true)).await?;
        Ok(posting)
    }
}

impl<A: App> Workload for Posting<A> {
    async fn call(&self, turn: Turn) -> Result<()> {
        self.expect(turn.id, self.fresh).await
    }

    async fn check(&self) -> Result<()> {
        self.expect(SPARE_ID, true).await?;
        self.expect(SPARE_ID, false).await
    }
}

impl Connect for RateLimitService<Echo> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let limiter = Handle::<Limiter>::connect(trial).await?.get().into_owned();
        Ok(RateLimitLayer::new(limiter, user).layer(Echo))
    }
}

impl Connect for IdempotencyService<Echo> {
    async fn connect(trial: &Trial) -> Result<Self> {
        Ok(IdempotencyLayer::new(&trial.kit().await?, "order", user).ttl(trial.load.ttl).layer(Echo))
    }
}

trait Layered:
    Connect + Clone + Service<Request<Full<Bytes>>, Response = Response<Body>, Error = Infallible, Future: Send>
{
}
impl Layered for RateLimitService<Echo> {}
impl Layered for IdempotencyService<Echo> {}

impl<S: Layered> App for S {
    async fn serve(&self, request: Request<Full<Bytes>>) -> Result<Response<Bytes>> {
        // As axum does for each request.
        let mut service = self.clone();
        poll_fn(|cx| service.poll_ready(cx)).await?;
        let (head, body) = service.call(request).await?.into_parts();
        Ok(Response::from_parts(head, body.collect().await.map_err(|error| anyhow!(error))?.to_bytes()))
    }
}

struct HandLimit {
    bucket: limiter::Hand,
    limit: u64,
}

impl Connect for HandLimit {
    async fn connect(trial: &Trial) -> Result<Self> {
        Ok(Self { bucket: limiter::Hand::connect(trial).await?, limit: trial.load.limit })
    }
}

impl App for HandLimit {
    async fn serve(&self, request: Request<Full<Bytes>>) -> Result<Response<Bytes>> {
        let (head, body) = request.into_parts();
        let left = u64::try_from(self.bucket.left(user(&head).context("no user")?).await?).ok();
        let mut response = match left {
            Some(_) => echo(body.collect().await?.to_bytes()),
            None => Response::builder().status(StatusCode::TOO_MANY_REQUESTS).body(Bytes::new())?,
        };
        let (left, headers) = (left.unwrap_or(0), response.headers_mut());
        let reset = (self.limit - left) * REFILL.as_secs();
        let policy = const { HeaderName::from_static("ratelimit-policy") };
        headers.append(policy, HeaderValue::from_static("\"api\";q=1;w=10"));
        headers.append(QUOTA, format!("\"api\";r={left};t={reset}").try_into()?);
        Ok(response)
    }
}

/// A record is the request's digest, the status, a line for each header, an empty line and the body.
impl App for idempotency::Hand {
    async fn serve(&self, request: Request<Full<Bytes>>) -> Result<Response<Bytes>> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let owner = Sha256::new_with_prefix(user(&head).context("no user")?.to_le_bytes());
        let id = owner.chain_update(head.headers.get(KEY).context("no key")?).finalize();
        let digest = Sha256::new_with_prefix(head.method.as_str()).chain_update(head.uri.path());
        let digest = digest.chain_update(&body).finalize();

        let (key, token) = (format!("bench:once:order:{id:x}"), fastrand::u64(..));
        if let Some(record) = self.link.query::<Option<Vec<u8>>>(&idempotency::claim(&key, token)).await? {
            return replay(record.strip_prefix(&*digest).context("in progress, or another request")?);
        }
        let response = echo(body);
        let mut record = [&*digest, response.status().as_str().as_bytes()].concat();
        for (name, value) in response.headers() {
            [name.as_str().as_bytes(), b":", value.as_bytes(), b"\n"]
                .iter()
                .for_each(|part| record.extend(*part));
        }
        record.push(b'\n');
        record.extend(response.body());
        self.complete(key, token, record).await?;
        Ok(response)
    }
}

fn replay(record: &[u8]) -> Result<Response<Bytes>> {
    fn cut(text: &[u8], at: u8) -> Result<(&[u8], &[u8])> {
        let place = text.iter().position(|&byte| byte == at).context("a record is cut short")?;
        Ok((&text[..place], &text[place + 1..]))
    }
    let (status, rest) = record.split_at(3);
    let mut response = Response::builder().status(status).header(REPLAYED, "true");
    let (mut line, mut rest) = cut(rest, b'\n')?;
    while !line.is_empty() {
        let (name, value) = cut(line, b':')?;
        response = response.header(name, value);
        (line, rest) = cut(rest, b'\n')?;
    }
    Ok(response.body(Bytes::copy_from_slice(rest))?)
}
