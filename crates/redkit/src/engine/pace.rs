//! When a flight may leave, and how many calls it takes.

use std::collections::VecDeque;

use redis::Value;

use super::batch::MOST_CALLS;
use super::flight::Flight;

/// Flights that may be in the air whatever their size. Beyond these, calls wait and form bigger batches.
const SMALL_FLIGHTS: usize = 4;
/// Flights of full size, which is what fills a long wire. Fewer than redis-rs queues without waiting.
const MOST_FLIGHTS: usize = 32;
/// Splitting fewer calls than this costs more in system calls than working in parallel gains, unless they
/// and their replies come to more bytes than this.
const CALLS_WORTH_A_FLIGHT: usize = 32;
const BYTES_WORTH_A_FLIGHT: usize = 32 * 1024;

pub(super) struct Pace {
    /// The fewest calls worth a flight of their own, going by the last flight.
    fewest: usize,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { fewest: CALLS_WORTH_A_FLIGHT }
    }

    /// All calls under way are split evenly, so that the server works on some while the callers of the
    /// others run.
    pub(super) fn next_size(
        &self,
        queued: usize,
        flights: &VecDeque<Flight>,
        confirmed: bool,
    ) -> Option<usize> {
        // A `WAIT` holds up what follows it anyway, and Valkey 9.0 and 9.1 can hang on a command that
        // arrives in pieces meanwhile.
        if queued == 0 || flights.back().is_some_and(|flight| flight.replicas > 0) {
            return None;
        }
        let may_leave = flights.len() < SMALL_FLIGHTS || queued >= MOST_CALLS && flights.len() < MOST_FLIGHTS;
        let under_way = queued + flights.iter().map(|flight| flight.calls).sum::<usize>();
        // Only one `WAIT` is in the air at a time, so its flight is big.
        let (shares, most) = if confirmed { (2, 8 * MOST_CALLS) } else { (3, MOST_CALLS) };
        may_leave.then(|| under_way.div_ceil(shares).clamp(self.fewest, most).min(queued))
    }

    pub(super) fn note(&mut self, flight: &Flight, replies: &[Value]) {
        let sent: usize = flight.batches.iter().map(|batch| batch.bytes).sum();
        let per_call = (sent + bytes_in(replies)) / flight.calls.max(1);
        self.fewest = (BYTES_WORTH_A_FLIGHT / per_call.max(1)).clamp(1, CALLS_WORTH_A_FLIGHT);
    }
}

fn bytes_in(replies: &[Value]) -> usize {
    let bytes = |reply: &Value| match reply {
        Value::BulkString(bytes) => bytes.len(),
        Value::Array(replies) => bytes_in(replies),
        _ => 0,
    };
    replies.iter().map(bytes).sum()
}
