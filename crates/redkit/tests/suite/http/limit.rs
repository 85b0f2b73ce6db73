//! The rate-limit layer.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::HeaderName;
use axum::routing::get;
use redkit::http::RateLimitLayer;
use redkit::{Limiter, Outage, Rate};
use rig::{World, millis, secs};

use super::site::{Reply, Site};

fn per_user(limiter: Limiter) -> RateLimitLayer {
    RateLimitLayer::new(limiter, |request| Some(request.headers.get("x-user")?.to_str().ok()?.to_owned()))
}

/// Its one page says how often it has been handled.
fn counter() -> Router {
    let handled = Arc::new(AtomicU32::new(0));
    Router::new().route("/", get(async move || (handled.fetch_add(1, SeqCst) + 1).to_string()))
}

async fn visit(site: Site, user: &str) -> Reply {
    site.send("GET /", &[("x-user", user)], "").await
}

#[tokio::test]
async fn requests_past_the_limit_get_429_on_every_instance_and_never_reach_the_handler() {
    let (world, app) = (World::shared().await, counter());
    let limiter = async || world.kit().await.limiter("api", Rate::per_hour(2).fixed_window());
    let serve = async || Site::serve(app.clone().layer(per_user(limiter().await))).await;
    let (here, there) = (serve().await, serve().await);

    let first = visit(here, "alice").await;
    assert_eq!((first.status, first.header("content-length")), (200, Some("1")));
    assert_eq!(first.header("ratelimit-policy"), Some(r#""api";q=2;w=3600"#));
    assert_eq!((first.header("ratelimit"), first.header("retry-after")), (Some(r#""api";r=1;t=3600"#), None));
    assert_eq!(visit(there, "alice").await.status, 200);

    let refused = visit(here, "alice").await;
    refused.problem(429);
    let wait: u64 = refused.header("retry-after").unwrap().parse().unwrap();
    assert!((3540..=3600).contains(&wait));
    assert_eq!(refused.header("ratelimit"), Some(&*format!(r#""api";r=0;t={wait}"#)));
    assert_eq!(refused.header("ratelimit-policy"), first.header("ratelimit-policy"));
    assert_eq!(visit(here, "bob").await.body, "3");
}

#[tokio::test]
async fn several_rates_and_layers_are_all_announced_in_whole_seconds() {
    let world = World::shared().await;
    let kit = world.kit().await;
    let inner = per_user(kit.limiter("api", Rate::new(10, millis(100))).and(Rate::per_minute(7)));
    let outer = per_user(kit.limiter("site", Rate::per_second(1 << 53)));
    let reply = visit(Site::serve(counter().layer(inner).layer(outer)).await, "alice").await;
    let all = |name| Vec::from_iter(reply.headers.get_all(name));
    assert_eq!(
        all("ratelimit-policy"),
        [r#""api-1";q=100;w=1, "api-2";q=7;w=60"#, r#""site";q=999999999999999;w=1"#]
    );
    assert_eq!(all("ratelimit"), [r#""api-2";r=6;t=9"#, r#""site";r=999999999999999;t=1"#]);
}

#[tokio::test]
async fn a_missing_or_bad_id_and_a_bad_limiter_let_nobody_through() {
    let (world, app) = (World::shared().await, counter());
    let kit = world.kit().await;
    let serve = async |limit| {
        Site::serve(app.clone().layer(per_user(kit.limiter("api", Rate::per_hour(limit))))).await
    };
    let site = serve(9).await;
    site.send("GET /", &[], "").await.problem(403);
    visit(site, "").await.problem(400);
    visit(site, &"x".repeat(2000)).await.problem(400);
    visit(serve(0).await, "alice").await.problem(500);
    assert_eq!(visit(site, "alice").await.body, "1");
}

#[tokio::test]
async fn forwarding_headers_are_ignored_unless_named() {
    let world = World::shared().await;
    let layer = RateLimitLayer::per_address(world.kit().await.limiter("api", Rate::per_hour(1)), |request| {
        Some(request.extensions.get::<ConnectInfo<SocketAddr>>()?.ip())
    });
    let site = Site::serve(counter().layer(layer)).await;
    assert_eq!(site.send("GET /", &[], "").await.status, 200);
    let claims =
        [("x-forwarded-for", "192.0.2.1"), ("x-real-ip", "192.0.2.1"), ("forwarded", "for=192.0.2.1")];
    site.send("GET /", &claims, "").await.problem(429);
}

#[tokio::test]
async fn behind_proxies_the_client_is_the_address_that_the_outermost_saw() {
    let world = World::shared().await;
    let limiter = world.kit().await.limiter("api", Rate::new(1, secs(36_000)));
    let list = "x-forwarded-for";
    for (header, proxies, lines, counted_as) in [
        (list, 1, &["198.51.100.9, é\", 192.0.2.1"][..], Some("192.0.2.1")),
        (list, 2, &["198.51.100.9", "192.0.2.2:4711 ", "203.0.113.1"], Some("192.0.2.2")),
        (list, 1, &["::ffff:192.0.2.3"], Some("192.0.2.3")),
        (list, 1, &["2001:db8:0:1:aa:bb:cc:dd"], Some("2001:db8:0:1::")),
        ("forwarded", 1, &["for=198.51.100.9, proto=https; For=192.0.2.4;by=203.0.113.1"], Some("192.0.2.4")),
        ("forwarded", 1, &[r#"for="[2001:db8:0:2::7]:4711""#], Some("2001:db8:0:2::")),
        ("forwarded", 1, &[r#"for="[2001:db8:0:3::7]""#], Some("2001:db8:0:3::")),
        (list, 2, &["192.0.2.5"], None),
        (list, 1, &["192.0.2.5, unknown"], None),
        (list, 0, &["192.0.2.5"], None),
        (list, 1, &[], None),
    ] {
        let layer =
            RateLimitLayer::per_forwarded_address(limiter.clone(), HeaderName::from_static(header), proxies);
        let headers: Vec<_> = lines.iter().map(|line| (header, *line)).collect();
        let reply = Site::serve(counter().layer(layer)).await.send("GET /", &headers, "").await;
        assert_eq!(reply.status, if counted_as.is_some() { 200 } else { 403 }, "{lines:?}");
        if let Some(address) = counted_as {
            assert_eq!(limiter.peek(address).await.unwrap().remaining(), 0, "{lines:?}");
        }
    }
}

#[tokio::test]
async fn an_outage_is_503_unless_the_limiter_has_a_fallback() {
    let (world, app) = (World::shared().await, counter());
    let (kit, proxy) = world.proxied().await;
    let limiter = |choice| kit.limiter("api", Rate::per_hour(1)).on_outage(choice);
    let serve = async |choice| Site::serve(app.clone().layer(per_user(limiter(choice)))).await;
    proxy.cut();
    let detail = visit(serve(Outage::Fail).await, "alice").await.problem(503);
    assert!(!detail.contains(world.prefix()));

    let site = serve(Outage::LimitLocally).await;
    let reply = visit(site, "alice").await;
    assert_eq!((&reply.body[..], reply.header("ratelimit")), (&b"1"[..], None));
    visit(site, "alice").await.problem(429);
}
