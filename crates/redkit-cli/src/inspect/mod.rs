//! `redkit inspect` and `redkit repair`: looking at one thing, and putting it right.

mod facts;
mod queue;
mod target;

use clap::{Args, Subcommand};
use redkit::{Holder, Lookup, Redkit, WorkState};

use facts::{Facts, Json};
use target::Target;

use crate::exit::Status;
use crate::output::Format;

/// Look at a lock, an idempotency record, a limit, a cache entry or a queue
#[derive(Args)]
#[command(after_help = "\
Examples:
  redkit --prefix shop inspect lock order 42
  redkit --prefix shop inspect idempotency payment cb_1f9 --json
  redkit --prefix shop inspect limit login 203.0.113.7 --rate 5/1m --algorithm sliding
  redkit --prefix shop inspect queue email")]
pub struct Inspect {
    #[command(subcommand)]
    thing: Thing<queue::Look>,
    #[command(flatten)]
    format: Format,
}

/// Force a lock free; forget an idempotency record, a limit or a cache entry; deal with dead letters
///
/// A holder whose lock is forced free goes on until its next renewal, so for a moment there can be two. Work
/// whose idempotency record is forgotten runs again.
#[derive(Args)]
#[command(after_help = "\
Examples:
  redkit --prefix shop repair lock order 42
  redkit --prefix shop repair cache product 7
  redkit --prefix shop repair queue email retry --all")]
pub struct Repair {
    #[command(subcommand)]
    thing: Thing<queue::Mend>,
    #[command(flatten)]
    format: Format,
}

#[derive(Subcommand)]
enum Thing<Q: Args> {
    /// A lock, and who holds it
    Lock(Target),
    /// A read-write lock, and who holds it
    RwLock(Target),
    /// A semaphore, and who holds its permits
    Semaphore(Target),
    /// The record of one piece of work
    Idempotency(Target),
    /// What one id has spent of a rate limit
    Limit(target::Limit),
    /// One cache entry
    Cache(Target),
    /// A job queue and its dead letters
    Queue(Q),
}

impl Inspect {
    pub async fn run(self, kit: &Redkit) -> Status {
        let facts = match self.thing {
            Thing::Lock(it) => holders("held", it.locks(kit).holder(&it).await?)?,
            Thing::RwLock(it) => holders("held", it.rw_locks(kit).holders(&it).await?)?,
            Thing::Semaphore(it) => holders("held", it.semaphores(kit).holders(&it).await?)?,
            Thing::Idempotency(it) => record(kit, &it).await?,
            Thing::Limit(it) => {
                let decision = it.limiter(kit).peek(&it.target).await?;
                Facts::of("allowed", decision.is_allowed())?
                    .and("remaining", decision.remaining())?
                    .and("limit", decision.limit())?
                    .and("retry_after_ms", decision.retry_after().map(|time| time.as_millis()))?
                    .and("reset_after_ms", decision.reset_after().as_millis())?
            }
            Thing::Cache(it) => match it.cache(kit).get(&it).await? {
                Lookup::Hit(value) => Facts::of("state", "hit")?.and("value", &*value)?,
                Lookup::Absent => Facts::of("state", "absent")?,
                Lookup::Miss => Facts::of("state", "miss")?,
            },
            Thing::Queue(it) => it.run(kit).await?,
        };
        self.format.print(&facts, Facts::to_string)
    }
}

impl Repair {
    pub async fn run(self, kit: &Redkit) -> Status {
        let facts = match self.thing {
            Thing::Lock(it) => holders("freed", it.locks(kit).force_unlock(&it).await?)?,
            Thing::RwLock(it) => holders("freed", it.rw_locks(kit).force_unlock(&it).await?)?,
            Thing::Semaphore(it) => holders("freed", it.semaphores(kit).force_unlock(&it).await?)?,
            Thing::Idempotency(it) => Facts::of("forgotten", it.idempotency(kit).forget(&it).await?)?,
            Thing::Limit(it) => Facts::of("reset", it.limiter(kit).reset(&it.target).await.map(|()| true)?)?,
            Thing::Cache(it) => {
                Facts::of("invalidated", it.cache(kit).invalidate(&it).await.map(|()| true)?)?
            }
            Thing::Queue(it) => it.run(kit).await?,
        };
        self.format.print(&facts, Facts::to_string)
    }
}

fn holders(whether: &'static str, holders: impl IntoIterator<Item = Holder>) -> anyhow::Result<Facts> {
    let describe = |holder: Holder| {
        Facts::of("token", holder.token)?
            .and("exclusive", holder.exclusive)?
            .and("lease_left_ms", holder.time_left.map(|time| time.as_millis()))
    };
    let holders = holders.into_iter().map(describe).collect::<anyhow::Result<Vec<_>>>()?;
    Ok(Facts::of(whether, !holders.is_empty())?.and_each("holders", holders))
}

async fn record(kit: &Redkit, target: &Target) -> anyhow::Result<Facts> {
    let Some(status) = target.idempotency(kit).status(target).await? else {
        return Facts::of("state", "unknown");
    };
    let facts = match status.state {
        WorkState::Running { lease_left } => {
            Facts::of("state", "running")?.and("lease_left_ms", lease_left.as_millis())
        }
        WorkState::Abandoned => Facts::of("state", "abandoned"),
        WorkState::Failed => Facts::of("state", "failed"),
        WorkState::<Json>::Done(result) => Facts::of("state", "done")?.and("result", result),
    };
    facts?.and("attempt", status.attempt)?.and("ttl_ms", status.ttl.as_millis())
}
