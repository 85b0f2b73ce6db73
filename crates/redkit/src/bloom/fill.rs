//! Filling a filter in place, and making sure that it was not lost meanwhile.

use parking_lot::Mutex;

use super::shape::Segment;
use super::{Bloom, ops};
use crate::engine::Request;
use crate::error::{Error, Result};

/// What one client knows of its latest fill: the inserts since it last called `mark_ready`.
#[derive(Default)]
pub(super) struct Fill(Mutex<Progress>);

#[derive(Default)]
struct Progress {
    is_open: bool,
    /// That of each segment before the fill's first insert. A segment that was lost and made again has another.
    generations: Vec<Vec<u8>>,
}

impl Fill {
    /// Has the next insert begin a new fill. The generations stay until then, so that `mark_ready` alone
    /// can never bless a filter that has lost its ids.
    pub(super) fn close(&self) {
        self.0.lock().is_open = false;
    }
}

impl Bloom {
    /// Creates the missing segments, unless this fill has done so already.
    pub(super) async fn begin_fill(&self) -> Result<()> {
        let (stem, shape) = self.settings()?;
        if self.fill.0.lock().is_open {
            return Ok(());
        }
        let token = self.scope.runtime().tokens.next();
        let mut generations = Vec::new();
        // In turn, so that the server serves others between big allocations.
        for segment in Segment::all() {
            let open = Request::new(&ops::OPEN, segment.key(stem));
            let open = open.batch_arg(&token).batch_arg(shape.bits).batch_arg(shape.hashes);
            let generation =
                self.scope.engine().call(open, |reply, key| ops::checked(reply, key)?.bytes(key));
            let is_first = generations.is_empty();
            let generation = generation
                .await
                .map_err(|error| if is_first { error } else { error.after_other_writes() })?;
            generations.push(generation.unwrap_or_default());
        }
        let mut progress = self.fill.0.lock();
        if !progress.is_open {
            *progress = Progress { is_open: true, generations };
        }
        Ok(())
    }

    pub(super) async fn end_fill(&self) -> Result<()> {
        let (stem, _) = self.settings()?;
        let lost = || {
            Error::refused(
                "the filter was lost while it was being filled; insert every id again, or rebuild it",
            )
            .about(stem)
        };
        if self.fill.0.lock().generations.is_empty() {
            // Another client has filled it, or there is nothing to insert.
            let states = self.states().await?;
            if states.iter().all(|&state| state == ops::MISSING) {
                self.begin_fill().await?;
            } else if states.contains(&ops::MISSING) {
                return Err(lost());
            }
        }
        let mut generations = self.fill.0.lock().generations.clone().into_iter();
        let requests = Segment::all().map(|segment| {
            Ok(Request::new(&ops::READY, segment.key(stem)).batch_arg(generations.next().unwrap_or_default()))
        });
        let ready = self.scope.engine().call_all(requests, ops::is_yes).await?;
        self.fill.close();
        if ready.contains(&false) { Err(lost()) } else { Ok(()) }
    }

    pub(super) async fn states(&self) -> Result<Vec<i64>> {
        let (stem, _) = self.settings()?;
        let requests = Segment::all().map(|segment| Ok(Request::new(&ops::STATE, segment.key(stem))));
        self.scope.engine().call_all(requests, |reply, key| ops::checked(reply, key)?.int(key)).await
    }
}
