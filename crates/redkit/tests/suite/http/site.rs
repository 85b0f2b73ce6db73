//! An axum application on a loopback port, and a client for it.

use std::net::SocketAddr;

use axum::Router;
use axum::body::{Body, Bytes, to_bytes};
use axum::http::{HeaderMap, Request};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::net::TcpListener;

/// Serves until the test's runtime ends. Handlers and layers can read `ConnectInfo<SocketAddr>`.
#[derive(Clone, Copy)]
pub struct Site(SocketAddr);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Site {
    pub async fn serve(app: Router) -> Site {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let site = Site(listener.local_addr().unwrap());
        let app = app.into_make_service_with_connect_info::<SocketAddr>();
        tokio::spawn(axum::serve(listener, app).into_future());
        site
    }

    /// Sends `line`, such as `"POST /orders"`, on a connection of its own, which dropping the future closes.
    pub async fn send(self, line: &str, headers: &[(&str, &str)], body: impl Into<Body>) -> Reply {
        self.try_send(line, headers, body).await.expect("a whole response")
    }

    /// `None` if the connection broke before the response was whole.
    pub async fn try_send(
        self,
        line: &str,
        headers: &[(&str, &str)],
        body: impl Into<Body>,
    ) -> Option<Reply> {
        let (method, path) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(format!("http://{}{path}", self.0));
        let request =
            headers.iter().fold(request, |request, &(name, value)| request.header(name, value.as_bytes()));
        let client = Client::builder(TokioExecutor::new()).build_http();
        let (head, body) = client.request(request.body(body.into()).unwrap()).await.ok()?.into_parts();
        let body = to_bytes(Body::new(body), usize::MAX).await.ok()?;
        Some(Reply { status: head.status.as_u16(), headers: head.headers, body })
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// Checks that this is problem details with `status`, and gives their `detail`.
    #[track_caller]
    pub fn problem(&self, status: u16) -> String {
        assert_eq!((self.status, self.header("content-type")), (status, Some("application/problem+json")));
        let problem: serde_json::Value = serde_json::from_slice(&self.body).unwrap();
        assert_eq!(problem["status"], status);
        problem["detail"].as_str().unwrap().to_owned()
    }
}
