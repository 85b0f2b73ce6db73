//! Waiting for conditions instead of sleeping.

use std::time::{Duration, Instant};

use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

/// How long the rig waits for its own servers and processes. Only a broken set-up takes this long.
pub(crate) const PATIENCE: Duration = secs(60);
pub(crate) const PAUSE: Duration = millis(20);

/// Short for [`Duration::from_secs`].
pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// Short for [`Duration::from_millis`].
pub const fn millis(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Waits until `check` holds. Panics if it fails on a try that began after `limit`.
pub async fn eventually(limit: Duration, what: &str, mut check: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    loop {
        let last_try = start.elapsed() > limit;
        if check().await {
            return;
        }
        assert!(!last_try, "not within {limit:?}: {what}");
        sleep(PAUSE).await;
    }
}

/// Checks again and again for `span`, and panics as soon as `check` fails.
pub async fn throughout(span: Duration, what: &str, mut check: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while start.elapsed() < span {
        assert!(check().await, "no longer true after {:?}: {what}", start.elapsed());
        sleep(PAUSE).await;
    }
}

/// Awaits `future`, and panics if that takes longer than `limit`.
pub async fn within<T>(limit: Duration, what: &str, future: impl Future<Output = T>) -> T {
    timeout(limit, future).await.unwrap_or_else(|_| panic!("not within {limit:?}: {what}"))
}

/// Panics unless one of ten measurements is within `limit`. A busy machine only ever adds time, so the least
/// of several shows what the code itself needs.
pub async fn at_best(limit: Duration, what: &str, mut measure: impl AsyncFnMut() -> Duration) {
    let mut times = Vec::new();
    while times.last().is_none_or(|&time| time > limit) {
        assert!(times.len() < 10, "never within {limit:?}: {what}; it took {times:?}");
        times.push(measure().await);
    }
}

/// Blocks until `check` gives a value.
pub(crate) fn until<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "not within {PATIENCE:?}: {what}");
        std::thread::sleep(PAUSE);
    }
}

/// Runs blocking work off the test's runtime, whose tasks (renewals, say) must go on meanwhile.
pub(crate) async fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let outcome = tokio::task::spawn_blocking(work).await;
    // On a busy machine the work can end before the runtime has looked at its sockets. One turn has it
    // look, and in the next its clients learn of the connections that the work has closed.
    yield_now().await;
    yield_now().await;
    outcome.unwrap_or_else(|failure| std::panic::resume_unwind(failure.into_panic()))
}
