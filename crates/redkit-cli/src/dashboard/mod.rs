//! `redkit dashboard`: one read-only page that shows the whole fleet.

mod overview;

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Json, Response};
use axum::routing::get;
use clap::Args;
use parking_lot::Mutex;
use redkit::Redkit;
use tokio::net::TcpListener;

use overview::{Observatory, Overview};

use crate::exit::{BAD_USAGE, SUCCESS, Status, failure};
use crate::output;
use crate::signals::{ENDING, Signals};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src data:; frame-ancestors 'none'";

/// Serve a live, read-only page about every client that reports
///
/// A client reports when it is made with `Redkit::builder(url, prefix).report()`. The page has no login and
/// shows keys, so it listens on loopback unless told otherwise.
#[derive(Args)]
#[command(after_help = "\
Examples:
  redkit --prefix shop dashboard
  redkit --prefix shop dashboard --listen 127.0.0.1:9000")]
pub struct Dashboard {
    #[command(flatten)]
    listen: Listen,
}

#[derive(Args)]
pub struct Listen {
    /// The dashboard's address; port 0 picks a free one
    #[arg(long = "listen", value_name = "ADDRESS", default_value = "127.0.0.1:7379")]
    address: SocketAddr,
}

impl Listen {
    pub async fn bind(&self) -> anyhow::Result<TcpListener> {
        let taken = |error| failure(BAD_USAGE, format_args!("cannot listen on {}: {error}", self.address));
        TcpListener::bind(self.address).await.map_err(taken)
    }
}

impl Dashboard {
    pub async fn run(self, kit: &Redkit, prefix: &str) -> Status {
        let mut signals = Signals::catch(ENDING)?;
        tokio::select! {
            status = serve(kit, prefix, self.listen.bind().await?) => status,
            _ = signals.next() => Ok(SUCCESS),
        }
    }
}

/// Ends only if it fails.
pub async fn serve(kit: &Redkit, prefix: &str, listener: TcpListener) -> Status {
    let address = listener.local_addr()?;
    let latest = Arc::new(Mutex::new(Overview::new(prefix)));
    let asset = |kind: &'static str, text: &'static str| {
        get(move || async move { ([(header::CONTENT_TYPE, kind)], text) })
    };
    let app = Router::new()
        .route("/", get(Html(include_str!("page.html"))))
        .route("/page.css", asset("text/css", include_str!("page.css")))
        .route("/page.js", asset("text/javascript", include_str!("page.js")))
        .route(
            "/data",
            get(async |State(latest): State<Arc<Mutex<Overview>>>| Json(&*latest.lock()).into_response()),
        )
        .layer(middleware::from_fn_with_state(address.ip().is_loopback(), guard))
        .with_state(latest.clone());
    output::print(format_args!("The dashboard is at http://{address}"))?;
    let watching = async {
        let mut observatory = Observatory::new(kit);
        loop {
            observatory.update(&latest).await;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    };
    tokio::select! {
        served = axum::serve(listener, app) => Ok(served.map(|()| SUCCESS)?),
        never = watching => never,
    }
}

/// A site can point its own name at loopback to read this page from the user's browser, so there only
/// loopback's names are answered.
async fn guard(State(on_loopback): State<bool>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_local =
        |name: &str| name == "localhost" || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if on_loopback && !host.is_some_and(|host| is_local(host.host())) {
        return (StatusCode::FORBIDDEN, "Open the dashboard as localhost, or by its address.\n")
            .into_response();
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
