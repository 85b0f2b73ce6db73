//! A Bloom filter on plain bitmaps, which never gives a false "absent".

mod fill;
mod insert;
mod ops;
mod rebuild;
mod shape;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fill::Fill;
pub use rebuild::Rebuild;
use shape::{Hashed, Segment, Shape};

use crate::client::{Redkit, Scope};
use crate::engine::Request;
use crate::error::Result;
use crate::key::{Id, Key, Kind};
use crate::observe::Outcome;

const DEFAULT_LEASE: Duration = Duration::from_secs(30);

/// Rules out ids that were never inserted, in about ten bits for each id at a rate of 1%. It needs no
/// server module.
///
/// It rules out nothing until it is [marked ready](Self::mark_ready), nor wherever its data has been lost.
/// Insert a new id **after** the database has committed it, so that a fill or rebuild cannot miss it.
///
/// ```
/// # #[tokio::main] async fn main() -> redkit::Result<()> {
/// # let kit = redkit::testing::kit().await?;
/// let products = kit.bloom("product", 1_000_000, 0.01);
/// products.insert_many(&[1, 2, 3]).await?;
/// products.mark_ready().await?;
///
/// assert!(products.may_contain(2).await?);
/// assert!(!products.may_contain(404).await?);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Bloom {
    scope: Scope,
    shape: Result<Shape>,
    lease: Duration,
    fill: Arc<Fill>,
}

impl Redkit {
    /// The filter called `name`, at the keys `prefix:bloom:name:0` to `15`, which never expire.
    ///
    /// With `capacity` ids in it, it lets through the share `false_positive_rate` of all others. The two
    /// apply when the filter is created or [rebuilt](Bloom::rebuild); one that exists keeps its own.
    pub fn bloom(&self, name: &str, capacity: u64, false_positive_rate: f64) -> Bloom {
        let scope = self.scope(Kind::Bloom, name);
        let shape = Shape::new(capacity, false_positive_rate);
        Bloom { fill: scope.state(Fill::default), scope, shape, lease: DEFAULT_LEASE }
    }
}

impl Bloom {
    /// How long the rebuild of a dead process takes up memory and keeps others from starting. A live one
    /// may take any time. Default: 30 s.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Inserts one id. If it fails or the future is dropped, the id may not have been inserted; repeating
    /// the call does no harm.
    pub async fn insert(&self, id: impl Id) -> Result<()> {
        self.insert_many(&[id]).await
    }

    /// Inserts any number of ids. If it fails or the future is dropped, some may not have been inserted;
    /// repeating the call does no harm.
    pub async fn insert_many(&self, ids: &[impl Id]) -> Result<()> {
        let timer = self.scope.meter().timer();
        let inserted = async {
            let (stem, _) = self.settings()?;
            let mut ids = insert::hash_all(&self.scope, ids)?;
            self.begin_fill().await?;
            let request = |segment: Segment| {
                Request::new(&ops::INSERT, segment.key(stem)).batch_key(&segment.draft(stem))
            };
            insert::send(&self.scope, &mut ids, request).await?;
            self.scope.engine().mandate().handover().await;
            Ok(())
        };
        timer.finish(inserted.await, |()| Outcome::Done)
    }

    /// Declares that every id has been inserted, so that the filter starts to rule others out. Call it on
    /// the client that inserted them.
    ///
    /// It is [`Refused`](crate::ErrorKind::Refused) if part of the filter was lost during those inserts;
    /// then insert every id again. If the future is dropped, only part of the filter may be ready.
    pub async fn mark_ready(&self) -> Result<()> {
        self.scope.meter().timer().finish(self.end_fill().await, |()| Outcome::Done)
    }

    /// Whether the whole filter is in place and ready. If not, it is due for a [rebuild](Self::rebuild). It
    /// changes nothing, so the future can be dropped.
    pub async fn is_ready(&self) -> Result<bool> {
        let states = self.scope.meter().timer().finish(self.states().await, |_| Outcome::Done)?;
        Ok(states.iter().all(|&state| state == ops::IS_READY))
    }

    /// `false` only if `id` was certainly never inserted. It changes nothing, so the future can be dropped.
    pub async fn may_contain(&self, id: impl Id) -> Result<bool> {
        self.await_mandate(false).await?;
        self.scope.call(|| self.check(&id), ops::is_yes, outcome).await
    }

    /// [`may_contain`](Self::may_contain) for any number of ids, in the order asked. It changes nothing, so
    /// the future can be dropped.
    pub async fn may_contain_many(&self, ids: &[impl Id]) -> Result<Vec<bool>> {
        self.await_mandate(false).await?;
        self.scope.call_all(ids.iter().map(|id| self.check(id)), ops::is_yes, outcome).await
    }

    /// Starts a new filter with this handle's capacity and rate, while the old one goes on answering. That
    /// is how to shed deleted ids, to grow, and to recover from a loss. Read the ids only after this returns.
    ///
    /// It is [`Busy`](crate::ErrorKind::Busy) while another rebuild is under way. Dropping the future
    /// leaves nothing behind.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> redkit::Result<()> {
    /// # let kit = redkit::testing::kit().await?;
    /// let products = kit.bloom("product", 1_000_000, 0.01);
    /// let rebuild = products.rebuild().await?;
    /// for page in [[1, 2], [3, 4]] {
    ///     rebuild.insert_many(&page).await?;
    /// }
    /// rebuild.finish().await?;
    /// assert!(products.is_ready().await?);
    /// # Ok(()) }
    /// ```
    pub async fn rebuild(&self) -> Result<Rebuild> {
        self.scope.meter().timer().finish(Rebuild::begin(self).await, |_| Outcome::Acquired)
    }

    /// Deletes the filter, after which every id may exist. Says whether there was one. If the future is
    /// dropped, part of it may remain.
    pub async fn delete(&self) -> Result<bool> {
        let deletion = |segment: Segment| Ok(Request::new(&ops::DELETE, segment.key(self.scope.stem()?)));
        let deleted =
            self.scope.call_built(Segment::all().map(deletion).collect(), ops::is_yes, Outcome::Done).await?;
        self.fill.close();
        Ok(deleted.contains(&true))
    }

    /// As [`may_contain_many`](Self::may_contain_many), but it fails at once while Redis is known to be away.
    pub(crate) async fn may_contain_impatiently(&self, ids: &[impl Id]) -> Result<Vec<bool>> {
        self.await_mandate(true).await?;
        let checks = ids.iter().map(|id| self.check(id).map(Request::impatient));
        self.scope.call_all(checks, ops::is_yes, outcome).await
    }

    /// A deposed primary lacks the ids that its successor has taken, and would call them absent.
    async fn await_mandate(&self, impatient: bool) -> Result<()> {
        let mandate = self.scope.engine().mandate();
        let checked = async { mandate.check(self.settings()?.0, Instant::now(), impatient).await };
        checked.await.inspect_err(|error| self.scope.meter().count(error.kind().into(), 1))
    }

    fn settings(&self) -> Result<(&Key, Shape)> {
        let stem = self.scope.stem()?;
        Ok((stem, self.shape.clone().map_err(|error| error.about(stem))?))
    }

    fn check(&self, id: &impl Id) -> Result<Request> {
        let (stem, _) = self.settings()?;
        let Hashed { segment, print } = Hashed::new(&self.scope, id)?;
        Ok(Request::new(&ops::CHECK, segment.key(stem)).arg(&print[..]))
    }
}

fn outcome(may_contain: &bool) -> Outcome {
    if *may_contain { Outcome::Hit } else { Outcome::Absent }
}

impl fmt::Debug for Bloom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bloom")
            .field("scope", &self.scope)
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}
