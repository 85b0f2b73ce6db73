//! Batches that left in one write, until their replies are in.

use std::pin::Pin;
use std::task::Context;
use std::time::Instant;

use futures_util::future::{BoxFuture, FutureExt, MaybeDone, maybe_done};
use redis::{Pipeline, Value};

use super::batch::Batch;
use super::entry::Entry;
use super::fates::Fates;
use crate::error::{Error, Result};
use crate::topology::Connection;

pub(super) struct Flight {
    pub(super) batches: Vec<Batch>,
    pub(super) calls: usize,
    pub(super) sent: Instant,
    /// How many replicas its `WAIT` asks for; 0 if it has none.
    pub(super) replicas: u32,
    replies: MaybeDone<BoxFuture<'static, Result<Vec<Value>>>>,
}

impl Flight {
    pub(super) fn launch(
        connection: &Connection,
        commands: Pipeline,
        batches: Vec<Batch>,
        replicas: u32,
        sent: Instant,
        cx: &mut Context<'_>,
    ) -> Self {
        let calls = batches.iter().map(|batch| batch.entries.len()).sum();
        let mut replies = maybe_done(connection.send(commands).boxed());
        // The first poll is what sends it, so flights leave in the order in which they are launched.
        let _ = replies.poll_unpin(cx);
        Self { batches, calls, sent, replicas, replies }
    }

    pub(super) fn poll_replies(&mut self, cx: &mut Context<'_>) -> Option<Result<Vec<Value>>> {
        let _ = self.replies.poll_unpin(cx);
        Pin::new(&mut self.replies).take_output()
    }

    /// Tells the callers whose time is up. Their calls stay, to keep the replies in step.
    pub(super) fn sweep(&mut self, fates: &mut Fates, silence: impl Fn() -> Error) {
        for entry in self.batches.iter_mut().flat_map(|batch| &mut batch.entries) {
            if entry.deadline > fates.now {
                fates.wake_by(entry.deadline);
            } else {
                entry.lose_reply();
                entry.call.answer(Err(entry.error(entry.setback.clone().unwrap_or_else(&silence))));
            }
        }
    }

    pub(super) fn into_entries(self) -> impl Iterator<Item = Entry> {
        self.batches.into_iter().flat_map(|batch| batch.entries)
    }
}
