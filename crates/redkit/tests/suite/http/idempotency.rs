use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{Extension, Path, State};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::any;
use futures_util::future::join_all;
use futures_util::stream;
use redkit::Redkit;
use redkit::http::{IdempotencyKey, IdempotencyLayer};
use rig::{World, eventually, secs};
use tokio::sync::Semaphore;

use super::site::{Reply, Site};

struct Shop {
    handled: AtomicU32,
    /// `/slow` takes a permit from here.
    gate: Semaphore,
}

async fn handle(State(shop): State<Arc<Shop>>, Path(path): Path<String>, body: Bytes) -> Response {
    let number = shop.handled.fetch_add(1, SeqCst) + 1;
    let chunk = |text: &'static str| Ok(Bytes::from(text));
    match &*path {
        "echo" => {
            let name = HeaderValue::from_bytes(b"Zo\xEB").unwrap();
            return (AppendHeaders([("x-name", name)]), body).into_response();
        }
        "stream" => {
            let chunks = stream::iter::<[io::Result<_>; 3]>(["01234", "56789", "abcde"].map(chunk));
            return Body::from_stream(chunks).into_response();
        }
        "broken" => {
            return Body::from_stream(stream::iter([chunk("01"), Err(io::Error::other("gone"))]))
                .into_response();
        }
        "panic" if number == 1 => panic!("the handler fails"),
        "slow" => shop.gate.acquire().await.unwrap().forget(),
        _ => {}
    }
    let status = path.parse().unwrap_or(StatusCode::CREATED);
    let headers = AppendHeaders([("link", "</a>"), ("link", "</b>"), ("set-cookie", "session=secret")]);
    (status, headers, format!("order {number}")).into_response()
}

fn layer(kit: &Redkit) -> IdempotencyLayer {
    IdempotencyLayer::new(kit, "orders", |request| {
        Some(request.headers.get("user")?.to_str().ok()?.to_owned())
    })
}

impl Shop {
    fn new() -> Arc<Shop> {
        Arc::new(Shop { handled: AtomicU32::new(0), gate: Semaphore::new(0) })
    }

    async fn open(self: &Arc<Self>, layer: IdempotencyLayer) -> Site {
        Site::serve(Router::new().route("/{path}", any(handle)).layer(layer).with_state(self.clone())).await
    }

    fn handled(&self) -> u32 {
        self.handled.load(SeqCst)
    }
}

async fn open() -> (World, Arc<Shop>, Site) {
    let (world, shop) = (World::shared().await, Shop::new());
    let site = shop.open(layer(&world.kit().await)).await;
    (world, shop, site)
}

async fn send(site: Site, line: &str, key: &str, body: impl Into<Body>) -> Reply {
    site.send(line, &[("user", "ann"), ("idempotency-key", key)], body).await
}

fn is_replay(reply: &Reply) -> bool {
    reply.header("idempotent-replayed") == Some("true")
}

#[tokio::test]
async fn another_instance_replays_status_headers_and_body_but_no_cookie() {
    let (world, shop, site) = open().await;
    let first = send(site, "POST /orders", "k", "one book").await;
    assert_eq!((first.header("set-cookie"), is_replay(&first)), (Some("session=secret"), false));

    let repeat = send(shop.open(layer(&world.kit().await)).await, "POST /orders", "k", "one book").await;
    assert_eq!((repeat.status, &repeat.body[..], is_replay(&repeat)), (201, &b"order 1"[..], true));
    assert_eq!(repeat.headers.get_all("link").iter().collect::<Vec<_>>(), ["</a>", "</b>"]);
    assert_eq!((repeat.header("set-cookie"), repeat.header("content-length")), (None, Some("7")));
    assert_eq!(shop.handled(), 1);
}

#[tokio::test]
async fn a_response_is_stored_as_documented() {
    let (world, _, site) = open().await;
    send(site, "POST /orders?x=1", "k", "").await;
    let key =
        world.key("idempotency:orders:2c6878a6000b63fd719de9c735c1daedab9dc10f1c0081e2760e08364051f98a");
    let record = concat!(
        r#"done 1 28f4b4f1b4bde4863a64668c674b2e81 {"status":201,"headers":[["content-type","text/plain; charset=utf-8"],"#,
        r#"["link","</a>"],["link","</b>"]],"body":{"text":"order 1"}}"#
    );
    assert_eq!(world.query::<String>(("GET", &key)).await, record);

    world
        .run(("SET", &key, r#"done 1 - {"status":202,"headers":[],"body":{"base64":"/wA="}}"#, "EX", 60))
        .await;
    assert_eq!(send(site, "POST /orders", "k", "").await.body, b"\xFF\0"[..]);
    world.run(("SET", &key, r#"done 1 - {"status":7,"headers":[],"body":{"text":""}}"#, "EX", 60)).await;
    send(site, "POST /orders", "k", "").await.problem(500);
}

#[tokio::test]
async fn any_bytes_are_replayed_exactly() {
    let (_world, _, site) = open().await;
    for (key, body) in [("none", vec![]), ("text", "é\0\r\n\"".into()), ("binary", (0..=255).collect())] {
        for replayed in [false, true] {
            let reply = send(site, "POST /echo", key, body.clone()).await;
            assert_eq!((&reply.body[..], is_replay(&reply)), (&body[..], replayed));
            assert_eq!(reply.headers["x-name"].as_bytes(), b"Zo\xEB");
        }
    }
}

#[tokio::test]
async fn a_quoted_key_is_the_same_as_a_bare_one() {
    let (_world, shop, site) = open().await;
    for (bare, quoted) in [("k", r#""k""#), (r#"a"b\c"#, r#""a\"b\\c""#), ("{*}: %", r#""{*}: %";v=1"#)] {
        assert!(!is_replay(&send(site, "POST /orders", bare, "").await));
        assert!(is_replay(&send(site, "POST /orders", quoted, "").await));
    }
    assert_eq!(shop.handled(), 3);
}

#[tokio::test]
async fn a_missing_or_malformed_key_is_a_bad_request() {
    let (_world, shop, site) = open().await;
    for line in ["POST /orders", "PATCH /orders"] {
        assert!(
            site.send(line, &[("user", "ann")], "").await.problem(400).contains("needs an Idempotency-Key")
        );
    }
    for key in ["", r#""""#, r#""open"#, r#""a"b"#, r#""a\n""#, "é", &"x".repeat(256)] {
        send(site, "POST /orders", key, "").await.problem(400);
    }
    let two = [("user", "ann"), ("idempotency-key", "a"), ("idempotency-key", "b")];
    site.send("POST /orders", &two, "").await.problem(400);
    assert_eq!(shop.handled(), 0);
}

#[tokio::test]
async fn requests_that_need_no_key_pass_and_share_nothing() {
    let (world, shop, site) = open().await;
    let lenient = shop.open(layer(&world.kit().await).optional()).await;
    for _ in 0..2 {
        send(site, "GET /orders", "k", "").await;
        site.send("DELETE /orders", &[], "").await;
        lenient.send("POST /orders", &[], "").await;
    }
    assert_eq!((shop.handled(), world.keys().await.len()), (6, 0));
}

#[tokio::test]
async fn another_method_path_query_or_body_is_unprocessable() {
    let (_world, shop, site) = open().await;
    send(site, "POST /orders", "k", "a").await;
    for (line, body) in
        [("PUT /orders", "a"), ("POST /carts", "a"), ("POST /orders?a", "a"), ("POST /orders", "b")]
    {
        send(site, line, "k", body).await.problem(422);
    }
    assert_eq!(shop.handled(), 1);
}

#[tokio::test]
async fn one_user_never_sees_the_response_of_another() {
    let (_world, shop, site) = open().await;
    for (user, key) in [("ann", "k"), ("bob", "k"), ("ann:a", "b"), ("ann", "a:b")] {
        let reply = site.send("POST /orders", &[("user", user), ("idempotency-key", key)], "").await;
        assert_eq!((reply.status, is_replay(&reply)), (201, false));
    }
    site.send("POST /orders", &[("idempotency-key", "k")], "").await.problem(403);
    site.send("POST /orders", &[("user", ""), ("idempotency-key", "k")], "").await.problem(403);
    assert_eq!(shop.handled(), 4);
}

#[tokio::test]
async fn the_handler_outlives_its_client_and_repeats_meanwhile_are_conflicts() {
    let (_world, shop, site) = open().await;
    let first = tokio::spawn(send(site, "POST /slow", "k", ""));
    eventually(secs(5), "the handler runs", async || shop.handled() == 1).await;
    first.abort();
    assert!(first.await.is_err());
    for reply in join_all((0..10).map(|_| send(site, "POST /slow", "k", ""))).await {
        reply.problem(409);
        assert_eq!(reply.header("retry-after"), Some("1"));
    }
    shop.gate.add_permits(2);
    eventually(secs(5), "it is replayed", async || is_replay(&send(site, "POST /slow", "k", "").await)).await;
    assert_eq!(shop.handled(), 1);
}

#[tokio::test]
async fn only_a_status_that_invites_a_retry_is_handled_again() {
    let (_world, _, site) = open().await;
    for (status, replayed) in
        [(500, false), (503, false), (429, false), (404, true), (303, true), (204, true)]
    {
        let (line, key) = (format!("POST /{status}"), status.to_string());
        send(site, &line, &key, "").await;
        let repeat = send(site, &line, &key, "").await;
        assert_eq!((repeat.status, is_replay(&repeat)), (status, replayed));
    }
}

#[tokio::test]
async fn a_handler_that_panics_can_be_retried() {
    let (_world, _, site) = open().await;
    assert!(site.try_send("POST /panic", &[("user", "ann"), ("idempotency-key", "k")], "").await.is_none());
    assert_eq!(send(site, "POST /panic", "k", "").await.body, "order 2");
}

#[tokio::test]
async fn bodies_are_capped_and_a_response_that_is_not_kept_is_not_made_again() {
    let (world, shop, roomy) = open().await;
    let site = shop.open(layer(&world.kit().await).max_body_size(12)).await;
    send(site, "POST /echo", "over", "x".repeat(13)).await.problem(413);
    send(site, "POST /echo", "full", "x".repeat(12)).await;
    assert!(is_replay(&send(site, "POST /echo", "full", "x".repeat(12)).await));

    for (site, key) in [(site, "big"), (roomy, "fits"), (roomy, "fits")] {
        assert_eq!(send(site, "POST /stream", key, "").await.body, "0123456789abcde");
    }
    assert!(send(site, "POST /stream", "big", "").await.problem(410).contains("status 200"));

    assert!(site.try_send("POST /broken", &[("user", "ann"), ("idempotency-key", "k")], "").await.is_none());
    send(site, "POST /broken", "k", "").await.problem(410);
    assert_eq!(shop.handled(), 4);
}

#[tokio::test]
async fn an_outage_turns_new_requests_away_and_loses_no_response() {
    let (world, shop) = (World::shared().await, Shop::new());
    let (kit, proxy) = world.proxied().await;
    let site = shop.open(layer(&kit)).await;
    let first = tokio::spawn(send(site, "POST /slow", "k", ""));
    eventually(secs(5), "the handler runs", async || shop.handled() == 1).await;
    proxy.cut();
    shop.gate.add_permits(2);
    assert!(!send(site, "POST /orders", "new", "").await.problem(503).contains(world.prefix()));
    assert_eq!(first.await.unwrap().status, 201);
    proxy.restore();
    eventually(secs(5), "it is replayed", async || is_replay(&send(site, "POST /slow", "k", "").await)).await;
    assert_eq!(shop.handled(), 1);
}

#[tokio::test]
async fn the_handler_gets_the_key_without_its_quotes() {
    let world = World::shared().await;
    let tell = any(async |Extension(key): Extension<IdempotencyKey>| key.as_str().to_owned());
    let site = Site::serve(Router::new().route("/", tell).layer(layer(&world.kit().await))).await;
    let reply = site.send("POST /", &[("user", "ada"), ("idempotency-key", r#""a\"1""#)], "").await;
    assert_eq!(reply.body, r#"a"1"#);
}

#[tokio::test]
async fn the_longest_owner_can_use_the_longest_key() {
    let (_world, shop, site) = open().await;
    let ([ann, bob], key) = (["a", "b"].map(|end| "x".repeat(1023) + end), ":".repeat(255));
    for (user, key, body) in [(&ann, &*key, 1), (&bob, &key, 2), (&ann, "k", 3), (&ann, &key, 1)] {
        let reply = site.send("POST /orders", &[("user", user), ("idempotency-key", key)], "").await;
        assert_eq!(reply.body, format!("order {body}"));
    }
    assert_eq!(shop.handled(), 3);
}
