//! A small web shop on redkit. Each feature has a file; this one starts and stops them.

mod accounts;
mod database;
mod failure;
mod limits;
mod mail;
mod metrics;
mod nightly;
mod orders;
mod payments;
mod products;
mod sale;
mod shipping;

use std::env;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use axum::routing::{get, post, put};
use axum::{Router, middleware};
use redkit::Redkit;
use redkit::testing::Server;
use sqlx::SqlitePool;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// How long an instance that has died keeps the others from taking over its work.
const LEASE: Duration = Duration::from_secs(5);

/// All that a feature needs. Handles are made where they are used, which costs no round trip.
#[derive(Clone)]
struct Shop {
    kit: Redkit,
    db: SqlitePool,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();

    let private_server;
    let url = match env::var("REDIS_URL") {
        Ok(url) => url,
        Err(_) => {
            private_server = Server::start()?;
            tracing::info!("started a private server at {}", private_server.url());
            private_server.url().to_owned()
        }
    };
    let file = setting("SHOP_DATABASE", "shop.db");
    let db = database::open(&file).await.with_context(|| format!("cannot open {file}"))?;
    let kit = Redkit::builder(&url, "shop").report().connect().await?;

    let outcome = run(&Shop { kit: kit.clone(), db }).await;
    kit.close().await;
    outcome
}

/// Serves and works until a signal comes, and then finishes what has begun.
async fn run(shop: &Shop) -> anyhow::Result<()> {
    let app = routes(shop).route("/metrics", metrics::install()?).with_state(shop.clone());

    let stop = stop_on_signal()?;
    let address = setting("SHOP_LISTEN", "127.0.0.1:3000");
    let listener =
        TcpListener::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
    println!("http://{}", listener.local_addr()?);

    let server = axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>())
        .with_graceful_shutdown(stop.clone().cancelled_owned());
    tokio::try_join!(
        async { anyhow::Ok(server.await?) },
        mail::work(shop, stop.cancelled()),
        nightly::run(shop, stop.cancelled()),
    )?;
    Ok(())
}

fn routes(shop: &Shop) -> Router<Shop> {
    let for_customers = Router::new()
        .route("/orders", get(orders::list).post(orders::place).route_layer(orders::once(&shop.kit)))
        .route("/sale", post(sale::buy))
        .route_layer(middleware::from_fn(accounts::require_login));
    let for_everyone = Router::new()
        .route("/products/{id}", get(products::show))
        .route("/login", post(accounts::log_in))
        .route("/logout", post(accounts::log_out));
    let internal = Router::new()
        .route("/webhooks/payment", post(payments::receive))
        .route("/staff/products/{id}/price", put(products::set_price))
        .route("/staff/orders/{id}/ship", post(shipping::ship));

    for_customers
        .merge(for_everyone)
        .route_layer(accounts::sessions(&shop.kit))
        .route_layer(limits::per_address(&shop.kit))
        .merge(internal)
}

fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}

fn setting(variable: &str, default: &str) -> String {
    env::var(variable).unwrap_or_else(|_| default.to_owned())
}
