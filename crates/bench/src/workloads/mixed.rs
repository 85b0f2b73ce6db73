//! Eight patterns on one client, each call going to one of them at random.

use anyhow::{Result, ensure};
use redkit::{Cache, Dedup, Idempotency, Limiter, Locks, Queue, Rate, Stock, Values};

use super::dedup::{self, Marking};
use super::idempotency::{self, Running};
use super::limiter::{self, Limiting};
use super::lock::{HandMutex, Locking};
use super::queue::{self, PickingUp};
use super::stock::{self, Selling};
use super::store::{HandStrings, Reading, Writing};
use crate::driver::{Turn, Workload};
use crate::item::Item;
use crate::load::Ids;
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial};

type Mix<Lock, Limit, Once, Hits, Sets, Marks, Shelf, Broker> = Either<
    Either<Either<Fresh<Locking<Lock>>, Limiting<Limit>>, Either<Fresh<Running<Once>>, Reading<Hits>>>,
    Either<Either<Writing<Sets>, Marking<Marks>>, Either<Selling<Shelf>, PickingUp<Broker>>>,
>;

type Ours = Mix<
    Handle<Locks>,
    Handle<Limiter>,
    Handle<Idempotency<Item>>,
    Handle<Cache<Item>>,
    Handle<Values<Item>>,
    Handle<Dedup>,
    Handle<Stock>,
    Handle<Queue<Item>>,
>;

type Hand = Mix<
    HandMutex,
    limiter::Hand,
    idempotency::Hand,
    HandStrings,
    HandStrings,
    dedup::Hand,
    stock::Hand,
    queue::Hand,
>;

pub fn contenders() -> Vec<Contender> {
    Contender::pair::<Ours, Hand>()
}

pub fn soak() -> Vec<Contender> {
    vec![Contender::redkit::<Either<Ours, Strangers>>()]
}

/// The mix's cache and limiter see the same ids over and over, which would hide a leak for each id.
struct Strangers {
    cache: Cache<u64>,
    limiter: Limiter,
}

impl Connect for Strangers {
    async fn connect(trial: &Trial) -> Result<Self> {
        let (kit, ttl) = (trial.kit().await?, trial.load.ttl);
        let cache = kit.cache("stranger").ttl(ttl).near(1_000);
        Ok(Self { cache, limiter: kit.limiter("stranger", Rate::new(1, ttl)) })
    }
}

impl Workload for Strangers {
    /// The second time round is a hit, which the near cache keeps, and a refusal, which the limiter does.
    async fn call(&self, Turn { serial, .. }: Turn) -> Result<()> {
        for first in [true, false] {
            let value = self.cache.get_or_compute(serial, || async { anyhow::Ok(serial) }).await?;
            ensure!(*value == serial, "read another id's value");
            ensure!(self.limiter.check(serial).await?.is_allowed() || !first, "refused a new id");
        }
        Ok(())
    }
}

struct Either<A, B>(A, B);

impl<A: Connect, B: Connect> Connect for Either<A, B> {
    async fn connect(trial: &Trial) -> Result<Self> {
        Ok(Self(A::connect(trial).await?, B::connect(trial).await?))
    }
}

impl<A: Workload, B: Workload> Workload for Either<A, B> {
    async fn call(&self, turn: Turn) -> Result<()> {
        let rest = Turn { dice: turn.dice / 2, ..turn };
        if turn.dice.is_multiple_of(2) { self.0.call(rest).await } else { self.1.call(rest).await }
    }

    async fn check(&self) -> Result<()> {
        self.0.check().await?;
        self.1.check().await
    }
}

/// Gives a workload fresh ids, whatever the others get.
struct Fresh<W>(W);

impl<W: Connect> Connect for Fresh<W> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let mut trial = trial.clone();
        trial.load.ids = Ids::Fresh;
        W::connect(&trial).await.map(Self)
    }
}

impl<W: Workload> Workload for Fresh<W> {
    async fn call(&self, turn: Turn) -> Result<()> {
        self.0.call(Turn { id: turn.serial, ..turn }).await
    }

    async fn check(&self) -> Result<()> {
        self.0.check().await
    }
}
