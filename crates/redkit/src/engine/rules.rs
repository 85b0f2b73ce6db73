//! The client's settings and what it knows of the layout, as every link needs them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::flight::Flight;
use super::op::{Keys, Op};
use crate::error::Error;
use crate::token::Tokens;
use crate::topology::{Eviction, Node};

#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) timeout: Duration,
    /// `None`: one, wherever a node has been seen with a replica.
    pub(crate) replicas: Option<u32>,
    pub(crate) accept_eviction: bool,
    pub(crate) slow_call: Duration,
}

pub(super) struct Rules {
    pub(super) settings: Settings,
    /// In a Cluster, each slot's place among the stations.
    pub(super) owners: Option<Vec<u16>>,
    /// For the receipts and signatures of batches.
    pub(super) tokens: Arc<Tokens>,
    warned_of_wait: bool,
    warned_of_slowness: Option<Instant>,
}

impl Rules {
    pub(super) fn new(settings: Settings, tokens: Arc<Tokens>) -> Self {
        Self { settings, owners: None, tokens, warned_of_wait: false, warned_of_slowness: None }
    }

    /// How many replicas must confirm on `node`, and the eviction there that the user has not accepted.
    pub(super) fn for_node(&self, node: &Node) -> (u32, Option<Eviction>) {
        let health = node.health();
        let replicas = self.settings.replicas.unwrap_or(health.expects_replica().into());
        (replicas, health.eviction.clone().filter(|_| !self.settings.accept_eviction))
    }

    /// The first slot from `start` on, going round, that the station at `place` serves.
    pub(super) fn slot_served_by(&self, place: usize, start: u16) -> Option<u16> {
        let slots = (0..).zip(self.owners.as_ref()?);
        let (slot, _) =
            slots.clone().skip(start.into()).chain(slots).find(|(_, owner)| usize::from(**owner) == place)?;
        Some(slot)
    }

    /// Warns of a flight that has landed late, at most once a second.
    pub(super) fn warn_if_slow(&mut self, flight: &Flight, node: &Node, now: Instant) {
        let took = now.saturating_duration_since(flight.sent);
        if took >= self.settings.slow_call
            && self.warned_of_slowness.is_none_or(|then| now >= then + Duration::from_secs(1))
            && let Some(batch) = flight.batches.first()
        {
            self.warned_of_slowness = Some(now);
            let (key, node) = (&batch.first().request().key, node.address());
            tracing::warn!(%key, %node, ?took, calls = flight.calls, "a slow call");
        }
    }

    pub(super) fn warn_of_wait(&mut self, words: &str) {
        if !std::mem::replace(&mut self.warned_of_wait, true) {
            tracing::warn!(
                reply = words,
                "WAIT is blocked, so writes count without a replica's confirmation"
            );
        }
    }
}

pub(super) fn eviction_refusal(op: &Op, eviction: &Eviction) -> Option<Error> {
    (op.creates? == Keys::Expiring || eviction.takes_permanent_keys()).then(|| {
        Error::refused(format_args!(
            "the server has a memory limit and the policy {}, so it may evict this key; set its \
             maxmemory-policy to noeviction, or take the risk with `Builder::accept_eviction()`",
            eviction.policy
        ))
    })
}
