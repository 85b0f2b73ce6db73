//! The meeting point of a caller and the dispatcher.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::op::Effect;
use super::reply::Answer;
use super::request::Request;
use crate::error::{Error, Result};
use crate::key::Key;

/// Runs in the dispatcher, so it must be brief and must not block. It may make new calls.
pub(super) type Callback = Box<dyn FnOnce(Result<Answer>) + Send>;

pub(super) struct Call {
    pub(super) request: Request,
    /// Nobody waits for the answer any more, so there is no point in sending.
    unwanted: AtomicBool,
    state: Mutex<State>,
}

enum State {
    Awaited(Option<Waker>),
    Abandoned(Callback),
    Answered(Result<Answer>),
    Over,
}

impl Call {
    pub(super) fn new(request: Request) -> Arc<Self> {
        Arc::new(Self { request, unwanted: AtomicBool::new(false), state: Mutex::new(State::Awaited(None)) })
    }

    pub(super) fn is_unwanted(&self) -> bool {
        self.unwanted.load(Relaxed)
    }

    /// The first answer stands.
    pub(super) fn answer(&self, result: Result<Answer>) {
        let mut state = self.state.lock();
        match mem::replace(&mut *state, State::Over) {
            State::Awaited(waker) => {
                *state = State::Answered(result);
                drop(state);
                waker.into_iter().for_each(Waker::wake);
            }
            State::Abandoned(then) => {
                drop(state);
                then(result);
            }
            earlier => *state = earlier,
        }
    }

    pub(super) fn fail(&self, error: Error) {
        self.answer(Err(error.about(&self.request.key)));
    }
}

/// A call that has been made. Awaiting it gives the answer; dropping it withdraws the call if it has
/// not left yet, unless it was [insisted on](super::Engine::insist).
pub(crate) struct Ticket {
    call: Arc<Call>,
    /// The wait for room, when the client's queue was full.
    admission: Option<BoxFuture<'static, ()>>,
}

impl Ticket {
    pub(super) fn new(call: Arc<Call>, admission: Option<BoxFuture<'static, ()>>) -> Self {
        Self { call, admission }
    }

    pub(crate) fn key(&self) -> &Key {
        &self.call.request.key
    }

    pub(super) fn is_write(&self) -> bool {
        self.call.request.op.effect != Effect::Read
    }

    /// False while the call waits for room in the client's queue, which it does only when polled.
    pub(crate) fn is_admitted(&self) -> bool {
        self.admission.is_none()
    }

    /// Gives up on the call, and has `then` told how it ended, now or later, so that it can undo it. A
    /// call that never left ends as `Unavailable`. `then` must be brief; it may make new calls. It is
    /// not run if the answer was already taken.
    pub(crate) fn abandon(&mut self, then: impl FnOnce(Result<Answer>) + Send + 'static) {
        self.call.unwanted.store(true, Relaxed);
        if self.admission.take().is_some() {
            self.call.fail(withdrawn());
        }
        let mut state = self.call.state.lock();
        match mem::replace(&mut *state, State::Over) {
            State::Awaited(_) => *state = State::Abandoned(Box::new(then)),
            State::Answered(result) => {
                drop(state);
                then(result);
            }
            earlier => *state = earlier,
        }
    }

    /// Awaits the answer. If the future is dropped, [abandons](Self::abandon) the call to what `undo`
    /// returns. `undo` itself runs only then, so the usual path clones and allocates nothing for it.
    pub(crate) fn or_on_drop<F>(self, undo: impl FnOnce() -> F) -> impl Future<Output = Result<Answer>>
    where
        F: FnOnce(Result<Answer>) + Send + 'static,
    {
        let mut guard = scopeguard::guard((self, Some(undo)), |(mut ticket, undo)| {
            undo.into_iter().for_each(|undo| ticket.abandon(undo()));
        });
        std::future::poll_fn(move |cx| {
            let answer = ready!(guard.0.poll_unpin(cx));
            guard.1 = None;
            Poll::Ready(answer)
        })
    }
}

impl Future for Ticket {
    type Output = Result<Answer>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(admission) = &mut self.admission {
            ready!(admission.poll_unpin(cx));
            self.admission = None;
        }
        let mut state = self.call.state.lock();
        if let State::Awaited(waker) = &mut *state {
            if !waker.as_ref().is_some_and(|waker| waker.will_wake(cx.waker())) {
                *waker = Some(cx.waker().clone());
            }
            return Poll::Pending;
        }
        match mem::replace(&mut *state, State::Over) {
            State::Answered(result) => Poll::Ready(result),
            _ => Poll::Ready(Err(withdrawn())),
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.call.unwanted.store(true, Relaxed);
    }
}

pub(super) fn withdrawn() -> Error {
    Error::unavailable("the caller gave up")
}
