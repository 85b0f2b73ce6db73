//! Redis patterns for tokio.
