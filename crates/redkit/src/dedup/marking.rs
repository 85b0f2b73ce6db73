//! One call's marks, from the first request until the caller has its answer.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::orphans::{self, Retreat};
use super::{Dedup, ops};
use crate::engine::{Answer, Native, Request, Ticket, WINDOW};
use crate::error::{Error, Result};
use crate::key::Key;
use crate::span::Span;
use crate::token::Token;

/// For each key in turn, whether it is this call's mark.
pub(super) type Verdicts = SmallVec<[bool; 16]>;

/// Marks `keys`, which must all differ. If it fails or the future is dropped, the marks are taken back.
pub(super) async fn mark(dedup: &Dedup, keys: &[Key]) -> Result<Verdicts> {
    let ttl = Span::ttl(keys.first().map_or_else(|| dedup.scope.stem(), Ok)?, dedup.ttl)?;
    dedup.orphans.clear(dedup.scope.engine(), keys).await?;
    let token = dedup.scope.runtime().tokens.next();
    let tickets = VecDeque::with_capacity(keys.len().min(WINDOW));
    Marking { dedup, keys, ttl, token, verdicts: Verdicts::new(), tickets }.run().await
}

struct Marking<'a> {
    dedup: &'a Dedup,
    keys: &'a [Key],
    ttl: Span,
    token: Token,
    /// For the keys that have been answered. After a failure, true means that the mark may be ours.
    verdicts: Verdicts,
    /// For the keys that come next.
    tickets: VecDeque<Ticket>,
}

impl Marking<'_> {
    async fn run(&mut self) -> Result<Verdicts> {
        let mut failure: Option<Error> = None;
        loop {
            if failure.is_none() {
                self.fill_window();
            }
            let Some(ticket) = self.tickets.front_mut() else { break };
            let answer = ticket.await;
            self.tickets.pop_front();
            self.verdicts.push(may_have_marked(&answer));
            failure = failure.or(answer.err());
        }
        match failure {
            Some(error) if self.verdicts.contains(&true) => Err(error.after_other_writes()),
            Some(error) => Err(error),
            None => Ok(std::mem::take(&mut self.verdicts)),
        }
    }

    fn fill_window(&mut self) {
        while self.tickets.len() < WINDOW
            && self.tickets.back().is_none_or(Ticket::is_admitted)
            && let Some(key) = self.keys.get(self.verdicts.len() + self.tickets.len())
        {
            let request = Request::new(&ops::MARK, key.clone()).batch_arg(self.ttl).shortcut(Native::Insert);
            // A lone id shares its batch with other callers; many ids fill batches of their own.
            let request =
                if self.keys.len() == 1 { request.arg(&self.token) } else { request.batch_arg(&self.token) };
            self.tickets.push_back(self.dedup.scope.engine().send(request));
        }
    }
}

impl Drop for Marking<'_> {
    fn drop(&mut self) {
        if self.tickets.is_empty() && !self.verdicts.contains(&true) {
            return;
        }
        let retreat = Arc::new(Retreat {
            runtime: self.dedup.scope.runtime().clone(),
            orphans: self.dedup.orphans.clone(),
            token: self.token.clone(),
            until: Instant::now() + self.ttl.duration(),
        });
        for ticket in &mut self.tickets {
            let orphan = retreat.orphan(ticket.key().clone());
            ticket.abandon(move |answer| {
                if may_have_marked(&answer) {
                    orphans::withdraw(vec![orphan]);
                }
            });
        }
        let marked = self.keys.iter().zip(&self.verdicts).filter(|(_, ours)| **ours);
        orphans::withdraw(marked.map(|(key, _)| retreat.orphan(key.clone())).collect());
    }
}

fn may_have_marked(answer: &Result<Answer>) -> bool {
    answer.as_ref().map_or_else(Error::may_have_written, |answer| answer.reply.is_yes())
}
