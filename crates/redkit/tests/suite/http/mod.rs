//! The tower layers, through axum and a real HTTP client.

mod idempotency;
mod limit;
#[cfg(feature = "sessions")]
mod sessions;
mod site;
