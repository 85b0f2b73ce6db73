//! A call as the dispatcher holds it.

use std::sync::Arc;
use std::time::Instant;

use super::call::Call;
use super::inbox::{Arrival, Insistence};
use super::op::{Effect, Op};
use super::request::Request;
use crate::error::{Error, ErrorKind};

pub(super) struct Entry {
    pub(super) call: Arc<Call>,
    /// When the caller gets an error. After that, for a call that is insisted on, when it is given up.
    pub(super) deadline: Instant,
    pub(super) insistence: Option<Insistence>,
    /// Why the last try failed.
    pub(super) setback: Option<Error>,
    /// The batch that a receipted or signed call first left in, and its place there.
    pub(super) receipt: Option<(u64, u16)>,
    pub(super) units: u32,
    /// Always 0 outside a Cluster.
    pub(super) slot: u16,
    /// Its key's place in a [grouped](Op::grouped) batch.
    pub(super) group: u8,
    pub(super) tries: u8,
    /// An earlier try may have had its effect.
    pub(super) in_doubt: bool,
    /// It failed in company, so it travels in a batch of its own.
    pub(super) alone: bool,
    /// It follows an `ASK` redirect.
    pub(super) asking: bool,
}

impl Entry {
    pub(super) fn new(arrival: Arrival, deadline: Instant) -> Self {
        Self {
            call: arrival.call,
            deadline: arrival.deadline.unwrap_or(deadline),
            insistence: arrival.insistence,
            setback: None,
            receipt: None,
            units: arrival.units,
            slot: 0,
            group: 0,
            tries: 0,
            in_doubt: false,
            alone: false,
            asking: false,
        }
    }

    pub(super) fn request(&self) -> &Request {
        &self.call.request
    }

    pub(super) fn op(&self) -> &'static Op {
        self.request().op
    }

    pub(super) fn is_untried(&self) -> bool {
        self.tries == 0 && !self.alone && self.setback.is_none()
    }

    pub(super) fn is_unwanted(&self) -> bool {
        self.insistence.is_none() && self.call.is_unwanted()
    }

    /// Notes that the try now in the air will never be heard of.
    pub(super) fn lose_reply(&mut self) {
        self.in_doubt |= self.op().effect != Effect::Read;
    }

    /// `cause` as this call's error: whatever stopped it now, an earlier try may have got through.
    pub(super) fn error(&self, cause: Error) -> Error {
        let cause = if self.in_doubt { cause.with_kind(ErrorKind::OutcomeUnknown) } else { cause };
        cause.about(&self.request().key)
    }
}
