//! The tower layers, through axum and a real HTTP client.

mod idempotency;
mod limit;
mod site;
