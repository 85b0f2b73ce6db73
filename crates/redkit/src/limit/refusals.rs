//! Refusals that this client already knows, so that a flood costs Redis next to nothing.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::RwLock;

use super::decision::Decision;
use super::plan::{Plan, Readings};
use super::rule::narrow;
use crate::key::Key;

/// How late this client may be to notice that another has reset an id.
const LONGEST_MEMORY: Duration = Duration::from_millis(100);
const MOST_REFUSALS: usize = 16_384;

#[derive(Default)]
pub(super) struct Refusals(RwLock<Table>);

#[derive(Default)]
struct Table {
    /// Boxed, as a table with this much turnover is mostly empty places.
    by_key: HashMap<Key, Box<Refusal>>,
    swept: Option<Instant>,
    /// A check that left before this may have been refused on what a reset has since removed.
    cleared: Option<Instant>,
}

pub(super) struct Refusal {
    pub(super) plan: Arc<Plan>,
    pub(super) cost: u64,
    pub(super) readings: Readings,
    pub(super) decision: Decision,
    /// The server's moment lies between these two. The memory counts from the first and the wait from
    /// the second, so that it is neither kept too long nor makes a caller come back too early.
    pub(super) sent: Instant,
    pub(super) received: Instant,
}

impl Refusal {
    #[inline]
    fn stands(&self, now: Instant) -> bool {
        now < self.sent + self.decision.retry_after().unwrap_or_default().min(LONGEST_MEMORY)
    }
}

impl Refusals {
    #[inline]
    pub(super) fn recall(&self, plan: &Arc<Plan>, key: &Key, cost: u64, now: Instant) -> Option<Decision> {
        let table = self.0.read();
        let known = table.by_key.get(key).filter(|known| cost >= known.cost && known.stands(now))?;
        if !Arc::ptr_eq(plan, &known.plan) && plan.rules != known.plan.rules {
            return None;
        }
        let decision =
            if cost == known.cost { known.decision } else { plan.decide(&known.readings, Some(cost)) };
        Some(decision.aged(narrow(now.saturating_duration_since(known.received).as_micros())))
    }

    pub(super) fn remember(&self, key: Key, refusal: Refusal) {
        let (mut table, now) = (self.0.write(), refusal.received);
        if table.swept.is_none_or(|swept| now > swept + LONGEST_MEMORY) {
            table.by_key.retain(|_, known| known.stands(now));
            // Room for as many as are left, and for those to come before the next sweep.
            let room = 2 * table.by_key.len();
            table.by_key.shrink_to(room);
            table.swept = Some(now);
        }
        if table.by_key.len() < MOST_REFUSALS && table.cleared.is_none_or(|cleared| cleared < refusal.sent) {
            table.by_key.insert(key, Box::new(refusal));
        }
    }

    /// Forgets them all, since a handle with other rates may know the same id by another key.
    pub(super) fn clear(&self) {
        let mut table = self.0.write();
        table.by_key.clear();
        table.cleared = Some(Instant::now());
    }
}

#[cfg(all(test, feature = "testing"))]
mod tests {
    use super::*;
    use crate::{Rate, testing};

    #[tokio::test]
    async fn the_room_that_a_flood_of_ids_took_is_given_back() {
        let limiter = testing::kit().await.unwrap().limiter("flooded", Rate::per_hour(1));
        assert!(limiter.check(0).await.unwrap().is_allowed());
        let (decision, plan) = (limiter.check(0).await.unwrap(), limiter.plan.clone().unwrap());
        let (refusals, start) = (Refusals::default(), Instant::now());
        let refuse = |id: usize, at: Instant| {
            let (plan, readings) = (plan.clone(), Readings::new());
            let refusal = Refusal { plan, cost: 1, readings, decision, sent: at, received: at };
            refusals.remember(Key::from(id.to_string().as_bytes()), refusal);
        };
        (0..2 * MOST_REFUSALS).for_each(|id| refuse(id, start));
        assert_eq!(refusals.0.read().by_key.len(), MOST_REFUSALS);
        refuse(0, start + 2 * LONGEST_MEMORY);
        assert!(refusals.0.read().by_key.capacity() < 100);
    }
}
