//! Logins. Sessions are in Redis, so a customer is known to every instance.

use axum::Json;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use redkit::Redkit;
use redkit::http::Sessions;
use serde::{Deserialize, Serialize};
use tower_sessions::{Session, SessionManagerLayer};

use crate::failure::{Failure, Result};
use crate::{Shop, limits};

#[derive(Clone, Serialize, Deserialize)]
pub struct Customer {
    pub email: String,
}

pub fn sessions(kit: &Redkit) -> SessionManagerLayer<Sessions> {
    // The example speaks plain HTTP. Behind TLS, leave the cookie secure.
    SessionManagerLayer::new(Sessions::new(kit, "session")).with_secure(false)
}

pub async fn log_in(
    State(shop): State<Shop>,
    session: Session,
    Json(customer): Json<Customer>,
) -> Result<()> {
    limits::count_login(&shop.kit, &customer.email).await?;
    // A real shop checks a password here.
    session.cycle_id().await?;
    Ok(session.insert("customer", customer).await?)
}

pub async fn log_out(session: Session) -> Result<()> {
    Ok(session.flush().await?)
}

/// Gives the layers and handlers behind it the [`Customer`].
pub async fn require_login(session: Session, mut request: Request, next: Next) -> Result<Response> {
    let customer: Option<Customer> = session.get("customer").await?;
    request.extensions_mut().insert(customer.ok_or(Failure(StatusCode::UNAUTHORIZED, "Log in first."))?);
    Ok(next.run(request).await)
}
