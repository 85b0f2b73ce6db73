//! Checks on what a call returned.

use std::fmt::Debug;

use redkit::{Error, ErrorKind};

/// Panics unless `result` is an error of `kind` whose message contains `words`.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let fits = result.as_ref().is_err_and(|error| error.kind() == kind && error.to_string().contains(words));
    assert!(fits, "expected {kind:?} with {words:?}, got {result:?}");
}
