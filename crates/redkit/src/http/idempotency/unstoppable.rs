//! Work that goes on when its caller has gone.

use std::task::Poll;

use futures_util::FutureExt;
use tokio::runtime::Handle;

/// Runs `work` in place, and if this is dropped before its end, in a task of its own.
pub(super) fn unstoppable<F>(work: F) -> impl Future<Output = F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let mut rest = scopeguard::guard(Some(Box::pin(work)), |rest| {
        if let (Some(rest), Ok(runtime)) = (rest, Handle::try_current()) {
            runtime.spawn(rest);
        }
    });
    std::future::poll_fn(move |cx| {
        // Taken out meanwhile, so that work which panics is not polled again.
        let Some(mut work) = rest.take() else { return Poll::Pending };
        let output = work.poll_unpin(cx);
        *rest = output.is_pending().then_some(work);
        output
    })
}
