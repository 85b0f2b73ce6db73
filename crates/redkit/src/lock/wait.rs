//! Waiting at a gate: in order within this process, and in turns with others.

use std::time::{Duration, Instant};

use super::Guard;
use super::gate::{Attempt, Gate};
use super::grip::{Manner, Want};
use super::turn::Turn;
use crate::error::Result;
use crate::key::Key;
use crate::lease::Waiter;

pub(super) struct Wait<'a> {
    pub(super) gate: &'a Gate,
    pub(super) want: Want,
    pub(super) key: &'a Key,
    pub(super) deadline: Option<Instant>,
}

impl Wait<'_> {
    /// `None` at the deadline. An attempt under way then is heard out, so an outage is never `Busy`.
    pub(super) async fn run(self) -> Result<Option<Guard>> {
        // Bad input is not left to wait for its turn.
        self.gate.check(self.want, self.key)?;
        let mut waiter = Waiter::new(self.gate.scope.runtime(), self.key.clone());
        let (room, queued) = (waiter.room().clone(), Instant::now());
        let mut may_follow = self.want == Want::Read;
        loop {
            let front = match self.left() {
                Some(left) => tokio::time::timeout(left, room.front.lock()).await.ok(),
                None => Some(room.front.lock().await),
            };
            if let Some(outage) = room.outage_since(queued) {
                return Err(outage);
            }
            let Some(front) = front else {
                // Out of time behind others here. Only Redis can say whether that is because the key is held.
                return self.attempt(Manner::Defer).await;
            };
            let opened = Turn::of(&room).lock().opened;
            let Some(opened) = opened.filter(|_| std::mem::take(&mut may_follow)) else {
                return self.contend(&mut waiter, queued).await;
            };
            // The readers who waited with one that got in share its turn, and go all at once.
            drop(front);
            let manner = if queued <= opened { Manner::Barge } else { Manner::Defer };
            if let Some(guard) = self.attempt(manner).await? {
                return Ok(Some(guard));
            }
        }
    }

    /// At the front of this process's waiters: takes what a holder here leaves, or else stands in line.
    async fn contend(&self, waiter: &mut Waiter<'_>, queued: Instant) -> Result<Option<Guard>> {
        let Self { gate, want, key, .. } = *self;
        let (length, turn, mut has_paused) = (gate.length(key)?, Turn::of(waiter.room()), false);
        loop {
            waiter.about_to_look();
            if let Some(baton) = turn.lock().take_baton(want, length, queued) {
                return Ok(Some(Guard::new(gate.scope.clone(), baton)));
            }
            let held_here = turn.lock().held_here;
            if held_here.is_some() && !std::mem::replace(&mut has_paused, true) {
                self.pause(waiter, held_here).await;
                continue;
            }
            turn.lock().opened = None;
            waiter.set_in_line(true);
            let attempt = gate.attempt(want, key, Manner::Queue, waiter.others()).await;
            match attempt.inspect_err(|error| waiter.room().note_outage(error))? {
                Attempt::Won(guard) => {
                    waiter.set_in_line(false);
                    turn.lock().won(want, guard.fence());
                    return Ok(Some(guard));
                }
                Attempt::Refused(_) if self.left() == Some(Duration::ZERO) => return Ok(None),
                Attempt::Refused(hint) => self.pause(waiter, hint).await,
            }
        }
    }

    async fn attempt(&self, manner: Manner) -> Result<Option<Guard>> {
        self.gate.attempt(self.want, self.key, manner, 0).await.map(Attempt::guard)
    }

    async fn pause(&self, waiter: &mut Waiter<'_>, hint: Option<Duration>) {
        waiter.pause(hint.into_iter().chain(self.left()).min()).await;
    }

    fn left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()))
    }
}
