//! Filling a new filter beside the one in use, and swapping it in.

use std::fmt;

use super::shape::Segment;
use super::{Bloom, insert, ops};
use crate::engine::Request;
use crate::error::{Error, ErrorKind, Result};
use crate::key::{Id, Key};
use crate::lease::{Bid, Lease, Terms};
use crate::observe::Outcome;
use crate::span::Span;
use crate::token::Token;

/// A new filter in the making, from [`Bloom::rebuild`]. It also gets whatever any process inserts into the
/// old one meanwhile.
///
/// Dropping it discards the new filter. If its process dies, that happens after one
/// [lease](Bloom::lease).
#[must_use = "nothing changes until `finish`"]
pub struct Rebuild {
    bloom: Bloom,
    token: Token,
    drafts: Vec<Lease<Draft>>,
}

/// The replacement for one segment.
struct Draft {
    key: Key,
    token: Token,
    lease: Span,
}

impl Terms for Draft {
    fn key(&self) -> &Key {
        &self.key
    }

    fn length(&self) -> Span {
        self.lease
    }

    fn renew(&self) -> Request {
        Request::new(&ops::DRAFT_RENEW, self.key.clone()).batch_arg(&self.token).batch_arg(self.lease)
    }

    fn release(&self) -> Request {
        Request::new(&ops::DRAFT_DISCARD, self.key.clone()).batch_arg(&self.token).batch_arg("0")
    }
}

impl Rebuild {
    pub(super) async fn begin(bloom: &Bloom) -> Result<Self> {
        let (stem, shape) = bloom.settings()?;
        let (runtime, lease) = (bloom.scope.runtime(), crate::lease::length(bloom.lease)?);
        let token = runtime.tokens.next();
        let mut drafts = Vec::new();
        // In turn, so that of two rebuilds the one that gets the first draft gets them all.
        for segment in Segment::all() {
            let bid = Bid::new(runtime, Draft { key: segment.draft(stem), token: token.clone(), lease });
            let begin = Request::new(&ops::DRAFT_BEGIN, bid.terms.key.clone()).batch_arg(&token);
            let answer =
                bid.send(begin.batch_arg(shape.bits).batch_arg(shape.hashes).batch_arg(lease)).await?;
            if !ops::is_yes(answer.reply, &bid.terms.key)? {
                return Err(Error::new(ErrorKind::Busy, "another rebuild is under way").about(stem));
            }
            drafts.push(bid.won(answer.sent));
        }
        Ok(Self { bloom: bloom.clone(), token, drafts })
    }

    /// Inserts any number of ids into the new filter. It is [`LeaseLost`](ErrorKind::LeaseLost) if that
    /// has expired or been removed. If it fails or the future is dropped, some may have been inserted:
    /// repeat the call before [`finish`](Self::finish).
    pub async fn insert_many(&self, ids: &[impl Id]) -> Result<()> {
        let scope = &self.bloom.scope;
        let timer = scope.meter().timer();
        let inserted = async {
            let stem = scope.stem()?;
            let request = |segment: Segment| {
                Request::new(&ops::DRAFT_INSERT, segment.draft(stem)).batch_arg(&self.token)
            };
            insert::send(scope, &mut insert::hash_all(scope, ids)?, request).await
        };
        timer.finish(inserted.await, |()| Outcome::Done)
    }

    /// Puts the new filter in the old one's place, ready. It is [`LeaseLost`](ErrorKind::LeaseLost) if
    /// part of the new one has expired or been removed.
    ///
    /// If it fails or the future is dropped, some ids may be answered by the new filter and the rest by
    /// the old one. Both answer rightly.
    pub async fn finish(mut self) -> Result<()> {
        let scope = &self.bloom.scope;
        let stem = scope.stem()?;
        let swaps = Segment::all().map(|segment| {
            let swap = Request::new(&ops::DRAFT_SWAP, segment.key(stem)).batch_key(&segment.draft(stem));
            Ok(swap.batch_arg(&self.token))
        });
        let swapped = async {
            let swapped = scope.engine().call_all(swaps, ops::is_yes).await?;
            if swapped.contains(&false) { Err(insert::draft_lost().about(stem)) } else { Ok(()) }
        };
        scope.meter().timer().finish(swapped.await, |()| Outcome::Done)?;
        self.drafts.iter_mut().for_each(|draft| _ = draft.detach());
        self.bloom.fill.close();
        Ok(())
    }
}

impl fmt::Debug for Rebuild {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rebuild").field("bloom", &self.bloom).finish_non_exhaustive()
    }
}
