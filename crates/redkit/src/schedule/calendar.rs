//! When a cron expression is due.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use crate::error::{Error, Result};

pub(super) struct Calendar {
    cron: Cron,
    zone: TimeZone,
}

impl Calendar {
    /// `zone` is a name in the IANA database, or `None` for UTC.
    pub(super) fn new(expression: &str, zone: Option<&str>) -> Result<Self> {
        let invalid = |why: &dyn std::fmt::Display| {
            Error::invalid(format_args!("the cron expression {expression:?} cannot be used: {why}"))
        };
        let parser = CronParser::builder()
            .year(Year::Disallowed)
            // Spring and Quartz write "every five" as `0/5`.
            .sloppy_ranges(true)
            // So that a list such as `30 2,14 * * *` also runs once when the clocks change.
            .fixed_time_rule(FixedTimeRule::NoWildcard)
            .build();
        let cron =
            parser.parse(expression.trim_start_matches('\u{feff}')).map_err(|error| invalid(&error))?;
        let zone = zone.map_or(Ok(TimeZone::UTC), |name| {
            TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
                Error::invalid(format_args!("the time zone {name:?} is not an IANA name like Europe/Berlin"))
            })
        })?;
        let calendar = Self { cron, zone };
        calendar.first_after(Timestamp::UNIX_EPOCH).ok_or_else(|| invalid(&"it is never due"))?;
        Ok(calendar)
    }

    pub(super) fn first_after(&self, moment: Timestamp) -> Option<Timestamp> {
        Some(self.cron.find_next_occurrence(&self.second_of(moment)?, false).ok()?.timestamp())
    }

    pub(super) fn last_until(&self, moment: Timestamp) -> Option<Timestamp> {
        Some(self.cron.find_previous_occurrence(&self.second_of(moment)?, true).ok()?.timestamp())
    }

    fn second_of(&self, moment: Timestamp) -> Option<ZonedDateTime> {
        Some(Timestamp::from_second(moment.as_second()).ok()?.to_zoned_datetime(self.zone.clone()))
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

    use super::*;

    /// Checks that these are the first ticks after `start`, searching forwards and backwards.
    #[track_caller]
    fn assert_ticks(cron: &str, zone: Option<&str>, start: &str, ticks: &[&str]) {
        let calendar = Calendar::new(cron, zone).unwrap();
        let (mut moment, mut before) = (start.parse().unwrap(), None);
        for tick in ticks.iter().map(|tick| tick.parse::<Timestamp>().unwrap()) {
            let just_before = tick - SignedDuration::from_millis(1);
            assert_eq!(calendar.first_after(moment), Some(tick), "after {moment}");
            assert_eq!(calendar.first_after(just_before), Some(tick), "just before {tick}");
            assert_eq!(calendar.last_until(tick), Some(tick));
            assert_eq!(calendar.last_until(just_before), before.or(calendar.last_until(moment)));
            (moment, before) = (tick, Some(tick));
        }
    }

    const BERLIN: Option<&str> = Some("Europe/Berlin");

    #[test]
    fn five_fields_start_at_minutes_and_six_at_seconds() {
        let start = "2030-01-01T00:00:00.5Z";
        assert_ticks("*/20 * * * *", None, start, &["2030-01-01T00:20Z", "2030-01-01T00:40Z"]);
        assert_ticks("0/20 * * * * ?", None, start, &["2030-01-01T00:00:20Z", "2030-01-01T00:00:40Z"]);
        assert_ticks("\u{feff} 0\t3  * * *\r\n", None, start, &["2030-01-01T03:00Z"]);
        assert_ticks("@daily", Some("Asia/Shanghai"), start, &["2030-01-01T16:00Z"]);
        assert_ticks("0 0 29 2 *", None, start, &["2032-02-29T00:00Z", "2036-02-29T00:00Z"]);
        assert_ticks("0 0 L * *", None, start, &["2030-01-31T00:00Z", "2030-02-28T00:00Z"]);
    }

    #[test]
    fn weekdays_are_numbered_and_combined_as_in_a_crontab() {
        let tuesday = "2030-01-01T12:00Z";
        for sunday in ["0 0 * * 0", "0 0 * * 7", "0 0 * * sun"] {
            assert_ticks(sunday, None, tuesday, &["2030-01-06T00:00Z"]);
        }
        assert_ticks("0 0 3 * 1", None, tuesday, &["2030-01-03T00:00Z", "2030-01-07T00:00Z"]);
    }

    #[test]
    fn a_time_that_the_clocks_skip_is_due_when_they_have_jumped() {
        let start = "2030-03-31T01:15+01";
        assert_ticks("30 2 * * *", BERLIN, start, &["2030-03-31T03:00+02", "2030-04-01T02:30+02"]);
        assert_ticks("30 2,14 * * *", BERLIN, start, &["2030-03-31T03:00+02", "2030-03-31T14:30+02"]);
        assert_ticks("30 * * * *", BERLIN, start, &["2030-03-31T01:30+01", "2030-03-31T03:30+02"]);
    }

    #[test]
    fn a_time_that_the_clocks_repeat_is_due_once_and_an_interval_keeps_its_pace() {
        let start = "2030-10-27T02:15+02";
        assert_ticks("30 2 * * *", BERLIN, start, &["2030-10-27T02:30+02", "2030-10-28T02:30+01"]);
        assert_ticks("30 2,14 * * *", BERLIN, start, &["2030-10-27T02:30+02", "2030-10-27T14:30+01"]);
        let hourly = ["2030-10-27T02:30+02", "2030-10-27T02:30+01", "2030-10-27T03:30+01"];
        assert_ticks("30 * * * *", BERLIN, start, &hourly);
    }
}
