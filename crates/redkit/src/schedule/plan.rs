//! Which tick is to run next, and when. It reads no clock and sends nothing.

use std::time::Duration;

use jiff::Timestamp;

use super::calendar::Calendar;
use super::sight::Sight;
use crate::idempotency::WorkState;

/// How long the record outlives the latest tick. A yearly schedule still finds it, to catch up from.
pub(super) const RECORD_TTL: Duration = Duration::from_secs(400 * 86_400);
/// Between looks while a tick runs elsewhere, or Redis is away.
pub(super) const LOOK_AGAIN: Duration = Duration::from_millis(500);
/// The server's clock can part from ours, so no wait is trusted for longer.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LONGEST_BACKOFF_SECS: u64 = 60;

pub(super) struct Plan {
    pub(super) calendar: Calendar,
    pub(super) max_attempts: u32,
    pub(super) catch_up: Duration,
    /// The latest tick known to be over. It stays so even if Redis has not heard yet, or forgets.
    pub(super) over: Option<Timestamp>,
}

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    Run { due: Timestamp, attempt: u32 },
    Wait(Duration),
}

impl Plan {
    /// `uptime`: for how long this instance has been ready to run ticks.
    pub(super) fn step(&mut self, sight: &Sight, uptime: Duration) -> Step {
        if let Some((due, status)) = &sight.latest {
            let is_owed = status.attempt < self.max_attempts && Some(*due) > self.over;
            let again = Step::Run { due: *due, attempt: status.attempt.saturating_add(1) };
            match status.state {
                WorkState::Running { lease_left } => return Step::Wait(lease_left.min(LOOK_AGAIN)),
                WorkState::Abandoned if is_owed => return again,
                WorkState::Failed if is_owed => {
                    let since_failure = RECORD_TTL.saturating_sub(status.ttl);
                    let left = backoff(status.attempt).saturating_sub(since_failure);
                    return if left.is_zero() { again } else { Step::Wait(left) };
                }
                _ => self.over = self.over.max(Some(*due)),
            }
        }
        self.next_tick(sight.now, uptime)
    }

    fn next_tick(&self, now: Timestamp, uptime: Duration) -> Step {
        let ago = |span| now.checked_sub(span).unwrap_or(Timestamp::MIN);
        let started = ago(uptime);
        let caught_up = self.calendar.first_after(self.over.unwrap_or(started).max(ago(self.catch_up)));
        let newest = || self.calendar.last_until(now).filter(|&due| due > started && Some(due) > self.over);
        match caught_up.filter(|&due| due <= now).or_else(newest) {
            Some(due) => Step::Run { due, attempt: 1 },
            None => {
                let wait = caught_up.map(|due| due.duration_since(now).unsigned_abs());
                Step::Wait(wait.map_or(LONGEST_WAIT, |wait| wait.min(LONGEST_WAIT)))
            }
        }
    }
}

/// 1 s after the first failure, doubling. None after a claim that was withdrawn before its job began.
fn backoff(failures: u32) -> Duration {
    let seconds = failures.checked_sub(1).map_or(0, |doublings| 2_u64.saturating_pow(doublings));
    Duration::from_secs(seconds.min(LONGEST_BACKOFF_SECS))
}

#[cfg(test)]
mod tests {
    use serde::de::IgnoredAny;

    use super::*;
    use crate::idempotency::WorkStatus;

    const DONE: WorkState<IgnoredAny> = WorkState::Done(IgnoredAny);

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(6_000_000 + second).unwrap()
    }

    fn secs(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    fn run(due: i64, attempt: u32) -> Step {
        Step::Run { due: at(due), attempt }
    }

    fn every_minute(catch_up: u64) -> Plan {
        let calendar = Calendar::new("* * * * *", None).unwrap();
        Plan { calendar, max_attempts: 3, catch_up: secs(catch_up), over: None }
    }

    /// The record, if any, is that of the tick at 0, and was written then.
    fn sight(now: i64, latest: Option<(WorkState<IgnoredAny>, u32)>) -> Sight {
        let ttl = RECORD_TTL - secs(now.unsigned_abs());
        let latest = latest.map(|(state, attempt)| (at(0), WorkStatus { state, attempt, ttl }));
        Sight { now: at(now), latest, text: Vec::new() }
    }

    #[test]
    fn ticks_from_before_the_start_are_skipped_and_of_later_ones_the_newest_runs() {
        assert_eq!(every_minute(0).step(&sight(235, Some((DONE, 1))), secs(5)), Step::Wait(secs(5)));
        assert_eq!(every_minute(0).step(&sight(235, Some((DONE, 1))), secs(200)), run(180, 1));
        assert_eq!(every_minute(0).step(&sight(240, None), secs(5)), run(240, 1));
    }

    #[test]
    fn catching_up_goes_back_as_far_as_its_window_and_never_before_the_first_start() {
        assert_eq!(every_minute(3600).step(&sight(235, Some((DONE, 1))), secs(5)), run(60, 1));
        assert_eq!(every_minute(150).step(&sight(235, Some((DONE, 1))), secs(5)), run(120, 1));
        assert_eq!(every_minute(10).step(&sight(235, Some((DONE, 1))), secs(200)), run(180, 1));
        assert_eq!(every_minute(3600).step(&sight(235, None), secs(5)), Step::Wait(secs(5)));
    }

    #[test]
    fn a_failure_is_retried_ever_later_until_the_attempts_are_spent() {
        let step =
            |now, attempt| every_minute(0).step(&sight(now, Some((WorkState::Failed, attempt))), secs(99));
        assert_eq!([step(0, 0), step(0, 1), step(1, 1)], [run(0, 1), Step::Wait(secs(1)), run(0, 2)]);
        assert_eq!([step(1, 2), step(70, 2)], [Step::Wait(secs(1)), run(0, 3)]);
        assert_eq!([step(10, 3), step(70, u32::MAX)], [Step::Wait(LONGEST_WAIT), run(60, 1)]);
        assert_eq!(backoff(u32::MAX), secs(60));
    }

    #[test]
    fn a_tick_that_is_over_stays_over_when_the_record_is_lost_or_the_clock_goes_back() {
        let mut plan = every_minute(3600);
        assert_eq!(plan.step(&sight(50, Some((DONE, 1))), secs(99)), Step::Wait(secs(10)));
        assert_eq!(plan.step(&sight(50, None), secs(99)), Step::Wait(secs(10)));
        assert_eq!(plan.step(&sight(50, Some((WorkState::Abandoned, 1))), secs(99)), Step::Wait(secs(10)));
        assert_eq!(plan.step(&sight(-60, None), secs(99)), Step::Wait(LONGEST_WAIT));
    }
}
