use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};
use redkit::Redkit;
use redkit::http::Sessions;
use rig::{World, eventually, millis, secs};
use time::{Duration, OffsetDateTime};
use tokio::sync::Barrier;
use tower_sessions::session::{Id, Record};
use tower_sessions::{Expiry, Session, SessionManagerLayer, SessionStore};

use super::site::{Reply, Site};

/// `/slow` meets `pause` twice between reading its session and changing it.
async fn site(kit: &Redkit, pause: Arc<Barrier>) -> Site {
    let login = async |session: Session| {
        session.cycle_id().await.unwrap();
        session.insert("user", "ada").await.unwrap();
    };
    let me = async |session: Session| {
        session.get::<String>("user").await.map(Option::unwrap_or_default).or(Err(StatusCode::BAD_GATEWAY))
    };
    let slow = async move |session: Session| {
        session.get::<String>("user").await.unwrap();
        pause.wait().await;
        pause.wait().await;
        session.insert("cart", 1).await.unwrap();
    };
    let logout = async |session: Session| session.flush().await.or(Err(StatusCode::BAD_GATEWAY));
    let farewell = async |session: Session| {
        session.flush().await.unwrap();
        session.insert("message", "goodbye").await.unwrap();
    };
    let layer = SessionManagerLayer::new(Sessions::new(kit, "session"))
        .with_expiry(Expiry::OnInactivity(Duration::hours(1)));
    let app = Router::new()
        .route("/login", post(login))
        .route("/me", get(me))
        .route("/slow", post(slow))
        .route("/logout", post(logout))
        .route("/farewell", post(farewell));
    Site::serve(app.layer(layer)).await
}

fn no_pause() -> Arc<Barrier> {
    Arc::new(Barrier::new(1))
}

async fn visit(site: Site, line: &str, cookie: &str) -> Reply {
    site.send(line, &[("cookie", cookie)], "").await
}

/// The cookie that the visit sets.
async fn cookie_from(site: Site, line: &str, cookie: &str) -> String {
    visit(site, line, cookie).await.header("set-cookie").unwrap().split(';').next().unwrap().to_owned()
}

#[tokio::test]
async fn a_login_is_seen_by_every_instance_and_its_cookie_never_reaches_redis() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let sent = proxy.record(world.key("session:"));
    let (one, other) = (site(&kit, no_pause()).await, site(&world.kit().await, no_pause()).await);
    let cookie = cookie_from(one, "POST /login", "").await;
    assert_eq!(visit(other, "GET /me", &cookie).await.body, "ada");

    let id = cookie.strip_prefix("id=").unwrap();
    let as_number = id.parse::<Id>().unwrap().0.to_string();
    assert!(sent.hits() > 0);
    assert!(!sent.requests().iter().any(|request| request.contains(id) || request.contains(&as_number)));

    let renewed = cookie_from(one, "POST /login", &cookie).await;
    assert_eq!(visit(other, "GET /me", &cookie).await.body, "");
    visit(other, "POST /slow", &renewed).await;
    assert_eq!(visit(one, "GET /me", &renewed).await.body, "ada");
}

#[tokio::test]
async fn a_request_that_outlasts_the_logout_does_not_bring_the_session_back() {
    let world = World::shared().await;
    let pause = Arc::new(Barrier::new(2));
    let site = site(&world.kit().await, pause.clone()).await;
    let cookie = cookie_from(site, "POST /login", "").await;
    let logout = async {
        pause.wait().await;
        assert_eq!(visit(site, "POST /logout", &cookie).await.status, 200);
        pause.wait().await;
    };
    assert_eq!(tokio::join!(visit(site, "POST /slow", &cookie), logout).0.status, 200);
    assert_eq!(visit(site, "GET /me", &cookie).await.body, "");
    assert!(world.keys().await.iter().all(|key| !key.contains(":session:")));
}

#[tokio::test]
async fn a_message_left_after_the_logout_does_not_reopen_the_old_id() {
    let world = World::shared().await;
    let pause = Arc::new(Barrier::new(2));
    let site = site(&world.kit().await, pause.clone()).await;
    let cookie = cookie_from(site, "POST /login", "").await;
    let logout = async {
        pause.wait().await;
        let next = cookie_from(site, "POST /farewell", &cookie).await;
        pause.wait().await;
        next
    };
    let (_, next) = tokio::join!(visit(site, "POST /slow", &cookie), logout);
    for cookie in [cookie, next] {
        assert_eq!(visit(site, "GET /me", &cookie).await.body, "");
    }
}

#[tokio::test]
async fn an_outage_is_an_error_and_a_logout_during_it_lands_afterwards() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let site = site(&kit, no_pause()).await;
    let cookie = cookie_from(site, "POST /login", "").await;
    proxy.cut();
    let (me, logout) = tokio::join!(visit(site, "GET /me", &cookie), visit(site, "POST /logout", &cookie));
    assert_eq!((me.status, logout.status), (502, 502));
    proxy.restore();
    let is_gone = async || world.keys().await.iter().all(|key| !key.contains(":session:"));
    eventually(secs(5), "the session is deleted", is_gone).await;
}

#[tokio::test]
async fn a_record_is_plain_json_that_lives_until_its_date() {
    let world = World::shared().await;
    let (kit, proxy) = world.proxied().await;
    let store = Sessions::new(&kit, "session");
    let data = [("user".to_owned(), 7.into())].into();
    let mut record = Record { id: Id(0), data, expiry_date: time::macros::datetime!(9999-12-31 0:00 UTC) };
    let lost = proxy.drop_reply("session:");
    store.create(&mut record).await.unwrap();
    assert_eq!((store.load(&record.id).await.unwrap().as_ref(), lost.hits()), (Some(&record), 1));

    let stored = kit.values::<String>("session").text().hashed_ids();
    let json = stored.get(record.id.to_string()).await.unwrap().unwrap();
    assert_eq!(json, r#"{"expires":"9999-12-31T00:00:00Z","data":{"user":7}}"#);

    record.expiry_date = OffsetDateTime::now_utc() + millis(300);
    store.save(&record).await.unwrap();
    eventually(secs(5), "it expires", async || store.load(&record.id).await.unwrap().is_none()).await;

    record.expiry_date += secs(60);
    store.create(&mut record).await.unwrap();
    record.expiry_date -= secs(60);
    store.save(&record).await.unwrap();
    assert_eq!(store.load(&record.id).await.unwrap(), None);
}

#[tokio::test]
async fn a_logout_holds_for_a_client_that_has_not_heard_of_a_failover() {
    let world = World::with(rig::Setup::sentinel()).await;
    let (kit, proxy) = world.proxied().await;
    let (unaware, aware) = (Sessions::new(&kit, "session"), Sessions::new(&world.kit().await, "session"));
    let expiry_date = OffsetDateTime::now_utc() + Duration::hours(1);
    let mut record = Record { id: Id(0), data: Default::default(), expiry_date };
    unaware.create(&mut record).await.unwrap();
    world.sentinels().iter().for_each(|sentinel| proxy.cut_node(sentinel));
    world.fail_over("").await;
    aware.delete(&record.id).await.unwrap();
    // An error, unless the logout was quick enough to reach the old primary.
    assert_eq!(unaware.load(&record.id).await.ok().flatten(), None);
}
