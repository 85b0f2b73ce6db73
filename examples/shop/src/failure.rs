//! Errors as HTTP responses.

use std::fmt::Display;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use redkit::ErrorKind;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure(pub StatusCode, pub &'static str);

pub const NOT_FOUND: Failure = Failure(StatusCode::NOT_FOUND, "There is no such thing.");
pub const BUSY: Failure = Failure(StatusCode::CONFLICT, "Someone else is working on this. Try again.");
const AWAY: Failure = Failure(StatusCode::SERVICE_UNAVAILABLE, "Try again in a moment.");
const BROKEN: Failure = Failure(StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong on our side.");

impl Failure {
    /// The cause goes to the log, and not to the customer.
    fn because(self, cause: impl Display) -> Self {
        tracing::warn!("answering {}: {cause}", self.0);
        self
    }
}

impl From<redkit::Error> for Failure {
    fn from(error: redkit::Error) -> Self {
        let failure = match error.kind() {
            ErrorKind::Invalid => Failure(StatusCode::BAD_REQUEST, "An id is empty or too long."),
            ErrorKind::Mismatch => Failure(StatusCode::UNPROCESSABLE_ENTITY, "That id came with other data."),
            ErrorKind::Busy | ErrorKind::LeaseLost => BUSY,
            // Every request to this shop is safe to repeat, so these two need not be told apart.
            ErrorKind::Unavailable | ErrorKind::OutcomeUnknown => AWAY,
            _ => BROKEN,
        };
        failure.because(format_args!("{:#}", anyhow::Error::new(error)))
    }
}

impl From<tower_sessions::session::Error> for Failure {
    fn from(error: tower_sessions::session::Error) -> Self {
        AWAY.because(error)
    }
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::RowNotFound => NOT_FOUND,
            error => BROKEN.because(error),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
