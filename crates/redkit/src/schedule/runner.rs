//! One instance's part in a schedule: look, wait, claim, run.

use std::pin::pin;
use std::time::{Duration, Instant, UNIX_EPOCH};

use jiff::Timestamp;

use super::calendar::Calendar;
use super::plan::{LOOK_AGAIN, Plan, RECORD_TTL, Step};
use super::sight::Sight;
use super::{Schedule, Tick, ops};
use crate::client::Scope;
use crate::engine::Request;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::failure::{caught, describe};
use crate::idempotency::{Completion, Stake, WorkState, WorkStatus};
use crate::key::Key;
use crate::lease::{self, Lease};
use crate::observe::Outcome;
use crate::span::Span;

pub(super) struct Runner<'a> {
    scope: &'a Scope,
    key: &'a Key,
    /// The lease and the record's ttl.
    spans: (Span, Span),
    plan: Plan,
    started: Instant,
    /// Once Redis has shown that the schedule can work, no error ends it.
    has_looked: bool,
}

struct Turn {
    lease: Lease<Stake>,
    due: Timestamp,
    attempt: u32,
}

enum Try {
    Won(Turn),
    AgainIn(Duration),
}

impl<'a> Runner<'a> {
    pub(super) fn new(schedule: &'a Schedule, key: &'a Key) -> Result<Self> {
        if schedule.max_attempts == 0 {
            return Err(Error::invalid("max_attempts is zero"));
        }
        let plan = Plan {
            calendar: Calendar::new(&schedule.cron, schedule.zone.as_deref())?,
            max_attempts: schedule.max_attempts,
            catch_up: Span::or_none("time to catch up", schedule.catch_up)?.duration(),
            over: None,
        };
        let spans = (lease::length(schedule.lease)?, Span::positive("ttl", RECORD_TTL)?);
        Ok(Self { scope: &schedule.scope, key, spans, plan, started: Instant::now(), has_looked: false })
    }

    pub(super) async fn run<F, Fut, E>(mut self, stop: impl Future<Output = ()>, job: F) -> Result<()>
    where
        F: FnOnce(Tick) -> Fut + Clone,
        Fut: Future<Output = Result<(), E>>,
        E: Into<BoxError>,
    {
        let mut stop = pin!(stop);
        loop {
            let turn = tokio::select! {
                biased;
                () = &mut stop => return Ok(()),
                turn = self.next_turn() => turn?,
            };
            let due = UNIX_EPOCH + turn.due.as_duration().unsigned_abs();
            let (job, tick) = (job.clone(), Tick { due, attempt: turn.attempt });
            self.perform(turn, async move { job(tick).await.map_err(Into::into) }).await;
        }
    }

    /// Waits, through any outage, until this instance has claimed a tick.
    async fn next_turn(&mut self) -> Result<Turn> {
        let mut is_failing = false;
        loop {
            let wait = match self.try_turn().await {
                Ok(Try::Won(turn)) => return Ok(turn),
                Ok(Try::AgainIn(wait)) => {
                    is_failing = false;
                    wait
                }
                Err(error) if !self.has_looked && error.kind() != ErrorKind::Unavailable => {
                    return Err(error);
                }
                Err(error) => {
                    self.scope.meter().count(error.kind().into(), 1);
                    if !std::mem::replace(&mut is_failing, true) && !self.scope.engine().is_closed() {
                        tracing::warn!(%error, "a schedule is held up, and keeps trying");
                    }
                    LOOK_AGAIN
                }
            };
            tokio::time::sleep(wait).await;
        }
    }

    async fn try_turn(&mut self) -> Result<Try> {
        let sight = self.scope.engine().call(Request::new(&ops::LOOK, self.key.clone()), Sight::read).await?;
        self.has_looked = true;
        let was_over = self.plan.over;
        let step = self.plan.step(&sight, self.started.elapsed());
        // Its runner cannot report this one, as it does any other tick that is given up.
        if let Some((due, WorkStatus { state: WorkState::Abandoned, attempt, .. })) = sight.latest
            && self.plan.over != was_over
        {
            tracing::error!(key = %self.key, %due, attempt, "a tick's runner died in its last attempt");
        }
        let (due, attempt) = match step {
            Step::Run { due, attempt } => (due, attempt),
            Step::Wait(wait) => return Ok(Try::AgainIn(wait)),
        };
        let second = due.as_second().to_string();
        let bid = Stake::bid_to_follow(self.scope, self.key.clone(), attempt, second.as_bytes(), self.spans);
        let take = |stake: &Stake| stake.offer(&ops::TAKE).arg(&sight.text);
        let answer = bid.send_in_time(take, |_, reply| reply.is_yes()).await?;
        let turn = answer.reply.is_yes().then(|| Turn { lease: bid.begin(answer.sent), due, attempt });
        Ok(turn.map_or(Try::AgainIn(Duration::ZERO), Try::Won))
    }

    async fn perform(&mut self, turn: Turn, job: impl Future<Output = Result<(), BoxError>>) {
        let (Turn { lease, due, attempt }, key, meter) = (turn, self.key, self.scope.meter());
        meter.count(Outcome::First, 1);
        let error = match lease.protect(caught(job)).await {
            Ok(Ok(())) => {
                self.plan.over = Some(due);
                if let Completion::Unconfirmed(error) | Completion::Rejected(error) =
                    lease.complete(self.scope, &()).await.counted(self.scope)
                {
                    tracing::warn!(%error, %due, "a tick has run, and may run again elsewhere");
                }
                return;
            }
            Ok(Err(error)) => error,
            Err(lost) => lost.into(),
        };
        if attempt < self.plan.max_attempts {
            tracing::warn!(%key, %due, attempt, error = describe(&error), "a tick failed, and will be run again");
        } else {
            meter.count(Outcome::Dead, 1);
            tracing::error!(%key, %due, attempt, error = describe(&error), "a tick failed for the last time");
        }
        lease.fail(self.scope).await;
    }
}
