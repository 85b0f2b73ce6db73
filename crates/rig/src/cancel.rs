//! Dropping a future at each of its awaits in turn.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use tokio::sync::Notify;
use tokio::time::timeout;

use crate::secs;

const MOST_POINTS: usize = 200;

/// Every point at which a call can be dropped: after one poll, after one poll once it has been woken (its
/// reply has arrived, unread), after two polls, and so on. It ends with the point at which the call finishes;
/// for a call that never does, add `.take(n)`.
///
/// ```no_run
/// # async fn call(id: String) {}
/// # async fn test() {
/// for point in rig::drop_points() {
///     let finished = point.run(call(point.to_string())).await;
///     // ... check that nothing is left behind ...
/// }
/// # }
/// ```
pub fn drop_points() -> impl Iterator<Item = DropPoint> {
    let finished = Arc::new(AtomicBool::new(false));
    (0..).map_while(move |index| {
        assert!(index < MOST_POINTS, "the call never finished");
        let point = DropPoint { polls: index / 2 + 1, woken: index % 2 == 1, finished: finished.clone() };
        (!finished.load(Ordering::SeqCst)).then_some(point)
    })
}

/// One of the [`drop_points`]. Each displays differently, so it can serve as an id.
#[derive(Debug)]
pub struct DropPoint {
    polls: usize,
    woken: bool,
    finished: Arc<AtomicBool>,
}

impl DropPoint {
    /// Drives `call` to this point and drops it. Gives its output if it finished first.
    pub async fn run<T>(&self, call: impl Future<Output = T>) -> Option<T> {
        let mut call = std::pin::pin!(call);
        let alarm = Arc::new(Alarm(Notify::new()));
        let waker = Waker::from(alarm.clone());
        for poll in 1..=self.polls {
            if let Poll::Ready(output) = call.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.finished.store(true, Ordering::SeqCst);
                return Some(output);
            }
            if poll < self.polls || self.woken {
                // A call that waits for someone else may never be woken.
                let _ = timeout(secs(1), alarm.0.notified()).await;
            }
        }
        None
    }
}

impl fmt::Display for DropPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "poll-{}-{}", self.polls, if self.woken { "woken" } else { "pending" })
    }
}

struct Alarm(Notify);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}
