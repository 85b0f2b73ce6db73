//! Keeping one connection up.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use futures_util::future::{BoxFuture, FutureExt};

use super::fates::Fates;
use crate::error::{Error, Result};
use crate::topology::{Connection, Node};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// A connection with what lasts only as long as it does.
pub(super) struct Session {
    pub(super) connection: Connection,
    pub(super) scripts: HashMap<usize, String>,
    pub(super) can_wait: bool,
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Pausing(Instant),
    Connecting(BoxFuture<'static, Result<Connection>>),
    Up(Session),
}

#[derive(Default)]
pub(super) struct Dialer {
    state: State,
    /// Grows with each failure, until a flight lands well.
    pause: Duration,
    /// Why the node is believed to be away.
    pub(super) trouble: Option<Error>,
}

impl Dialer {
    pub(super) fn session(&mut self) -> Option<&mut Session> {
        match &mut self.state {
            State::Up(session) => Some(session),
            _ => None,
        }
    }

    /// Works towards a connection if one is `wanted`. Gives the error of an attempt that has just failed.
    pub(super) fn poll(
        &mut self,
        node: &Arc<Node>,
        wanted: bool,
        fates: &mut Fates,
        cx: &mut Context<'_>,
    ) -> Result<()> {
        loop {
            match &mut self.state {
                State::Idle if wanted => {
                    let node = node.clone();
                    self.state = State::Connecting(async move { node.connect(None).await }.boxed());
                }
                State::Pausing(until) if *until <= fates.now => self.state = State::Idle,
                State::Pausing(until) if wanted => {
                    fates.wake_by(*until);
                    return Ok(());
                }
                State::Connecting(attempt) => match attempt.poll_unpin(cx) {
                    Poll::Pending => return Ok(()),
                    Poll::Ready(Ok(connection)) => {
                        if self.trouble.take().is_some() {
                            tracing::info!(node = %node.address(), "connected again");
                        }
                        self.state =
                            State::Up(Session { connection, scripts: HashMap::default(), can_wait: true });
                    }
                    Poll::Ready(Err(error)) => {
                        self.note_trouble(error.clone());
                        self.hang_up(fates);
                        return Err(error);
                    }
                },
                _ => return Ok(()),
            }
        }
    }

    pub(super) fn note_trouble(&mut self, error: Error) {
        if self.trouble.is_none() {
            tracing::warn!(%error, "Redis is away");
        }
        self.trouble = Some(error);
    }

    pub(super) fn note_success(&mut self) {
        self.pause = Duration::ZERO;
    }

    pub(super) fn hang_up(&mut self, fates: &mut Fates) {
        // Jitter keeps a fleet from coming back all at once.
        let until = fates.now + self.pause.mul_f32(0.5 + fastrand::f32() / 2.0);
        self.state = State::Pausing(until);
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        fates.wake_by(until);
        fates.doubts_layout = true;
    }
}
