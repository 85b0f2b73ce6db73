//! Rate limits, which all instances share.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use axum::http::StatusCode;
use redkit::http::RateLimitLayer;
use redkit::{Outage, Rate, Redkit};

use crate::failure::{Failure, Result};

const REQUESTS: Rate = Rate::per_minute(600);
const LOGINS: Rate = Rate::per_minute(5).sliding_window();

/// While Redis is away each instance counts by itself, so that the catalogue stays open.
pub fn per_address(kit: &Redkit) -> RateLimitLayer {
    let limiter = kit.limiter("api", REQUESTS).on_outage(Outage::LimitLocally);
    RateLimitLayer::per_address(limiter, |request| {
        Some(request.extensions.get::<ConnectInfo<SocketAddr>>()?.ip())
    })
}

/// Counts tries for each account, wherever they come from. While Redis is away, nobody can guess passwords.
pub async fn count_login(kit: &Redkit, email: &str) -> Result<()> {
    if !kit.limiter("login", LOGINS).hashed_ids().check(email).await?.is_allowed() {
        return Err(Failure(StatusCode::TOO_MANY_REQUESTS, "Too many logins. Wait a minute."));
    }
    Ok(())
}
