//! How the user's own handlers and scheduled jobs fail: with an error and its causes, or with a panic.

use std::any::Any;
use std::error::Error;
use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;

use crate::error::BoxError;

/// The most bytes of an error that are logged or stored.
const LONGEST_ERROR: usize = 4096;
/// A chain of sources can be a circle.
const MOST_CAUSES: usize = 32;

/// Runs `work`, and turns its panic into an error.
pub(crate) fn caught(
    work: impl Future<Output = Result<(), BoxError>>,
) -> impl Future<Output = Result<(), BoxError>> {
    AssertUnwindSafe(work).catch_unwind().map(|result| result.unwrap_or_else(|panic| Err(panicked(&*panic))))
}

fn panicked(panic: &(dyn Any + Send)) -> BoxError {
    let words = panic.downcast_ref::<&str>().copied().or_else(|| panic.downcast_ref().map(String::as_str));
    format!("the handler panicked: {}", words.unwrap_or("no message")).into()
}

/// `error`, then each of its sources.
pub(crate) fn causes(error: &BoxError) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(&**error as &dyn Error), |&error| error.source()).take(MOST_CAUSES)
}

/// An error and its causes as one text.
pub(crate) fn describe(error: &BoxError) -> String {
    let mut words = causes(error).map(ToString::to_string).collect::<Vec<_>>().join(": ");
    words.truncate((0..=LONGEST_ERROR).rfind(|&end| words.is_char_boundary(end)).unwrap_or(0));
    words
}
