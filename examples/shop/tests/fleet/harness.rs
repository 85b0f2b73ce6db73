//! Shop processes that share a server and a database, and an HTTP client for them.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use axum::body::{Body, to_bytes};
use axum::http::{HeaderMap, Request};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use redkit::Redkit;
use rig::{Setup, World};
use serde_json::{Value, json};
use sqlx::SqlitePool;
use sqlx::sqlite::SqliteConnectOptions;
use tempfile::TempDir;

pub struct Fleet {
    pub a: Instance,
    pub b: Instance,
    pub kit: Redkit,
    pub db: SqlitePool,
    pub world: World,
    _folder: TempDir,
}

impl Fleet {
    pub async fn start() -> Fleet {
        let (world, folder) = (World::with(Setup::standalone()).await, TempDir::new().unwrap());
        let file = folder.path().join("shop.db");
        let [a, b] = [(); 2].map(|()| Instance::start(Some(world.url()), file.clone()));
        let db = SqlitePool::connect_with(SqliteConnectOptions::new().filename(file)).await.unwrap();
        let kit = Redkit::connect(&world.url(), "shop").await.unwrap();
        Fleet { a, b, kit, db, world, _folder: folder }
    }

    pub async fn number(&self, query: &str) -> i64 {
        sqlx::query_scalar(query).fetch_one(&self.db).await.unwrap()
    }
}

/// Killed when dropped.
pub struct Instance {
    pub process: Child,
    url: String,
}

impl Instance {
    pub fn start(redis_url: Option<String>, database: PathBuf) -> Instance {
        let mut command = Command::new(env!("CARGO_BIN_EXE_shop"));
        command.env_remove("REDIS_URL").envs(redis_url.map(|url| ("REDIS_URL", url)));
        command.env("SHOP_DATABASE", database).env("SHOP_LISTEN", "127.0.0.1:0");
        let mut process = command.env("SHOP_NIGHTLY", "* * * * * *").stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap()).lines().next();
        Instance { process, url: url.expect("the shop starts").unwrap() }
    }

    /// Prepares `line`, such as `"POST /orders"`.
    pub fn call(&self, line: &str) -> Call {
        let (method, path) = line.split_once(' ').unwrap();
        Call(Request::builder().method(method).uri(format!("{}{path}", self.url)), Body::empty())
    }

    /// Gives the session's cookie.
    pub async fn log_in(&self, name: &str) -> String {
        let email = json!({ "email": format!("{name}@example.com") });
        let reply = self.call("POST /login").json(email).send().await;
        reply.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()
    }

    pub fn order(&self, cookie: &str, key: &str) -> Call {
        let call = self.call("POST /orders").header("cookie", cookie).header("idempotency-key", key);
        call.json(json!({ "product": 1 }))
    }

    pub fn pay(&self, event: &str, cents: u32) -> Call {
        self.call("POST /webhooks/payment").json(json!({ "event": event, "order": 1, "cents": cents }))
    }

    pub fn buy(&self, cookie: &str) -> Call {
        self.call("POST /sale").header("cookie", cookie)
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Call(axum::http::request::Builder, Body);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Call {
    pub fn header(self, name: &str, value: &str) -> Call {
        Call(self.0.header(name, value), self.1)
    }

    pub fn json(self, body: Value) -> Call {
        Call(self.0.header("content-type", "application/json"), body.to_string().into())
    }

    /// `None` if the connection broke.
    pub async fn try_send(self) -> Option<Reply> {
        let client = Client::builder(TokioExecutor::new()).build_http();
        let (head, body) = client.request(self.0.body(self.1).unwrap()).await.ok()?.into_parts();
        let text = String::from_utf8(to_bytes(Body::new(body), usize::MAX).await.ok()?.into()).unwrap();
        Some(Reply { status: head.status.as_u16(), headers: head.headers, text })
    }

    pub async fn send(self) -> Reply {
        self.try_send().await.expect("a response")
    }

    pub async fn status(self) -> u16 {
        self.send().await.status
    }

    /// The body of a reply that must be a success.
    pub async fn ok(self) -> String {
        let reply = self.send().await;
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.text
    }
}
