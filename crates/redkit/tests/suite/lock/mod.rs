//! Locks, semaphores and read-write locks. What they have in common is tested once, for each [`Way`] in.

mod cancellation;
mod failover;
mod fences;
mod hold;
mod input;
mod leases;
mod locking;
mod outages;
mod promptness;
mod relay;
mod rw_locks;
mod semaphores;
mod storage;
mod waiting;

use std::time::Duration;

use futures_util::future::join_all;
use redkit::{Guard, Holder, Redkit, Result};
use rig::{World, eventually, secs, within};
use tokio::task::JoinHandle;

/// The name of every handle here.
const NAME: &str = "job";
/// A lease that outlasts any test, so that only a release can free the lock.
const LONG: Duration = secs(30);
/// A lease that a test can sit out. It is still renewed in time after a stall of 1.3 s.
const SHORT: Duration = rig::millis(2400);
/// A lease that only has to run out.
const BRIEF: Duration = secs(1);
/// How long a place in line lasts without a look.
const PLACE_LASTS: Duration = rig::millis(1500);
/// A bound for what should take a few round trips. It leaves room for a busy machine; the tight bounds are
/// in [`promptness`].
const SOON: Duration = secs(5);

/// A way to get a guard.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Lock,
    /// The only permit of a semaphore.
    Permit,
    Read,
    Write,
}

/// Runs `test` for all ways at once.
async fn every_way(test: impl AsyncFn(Way)) {
    join_all([Way::Lock, Way::Permit, Way::Read, Way::Write].map(|way| test(way))).await;
}

/// One client's way to one id.
#[derive(Clone)]
struct Door {
    kit: Redkit,
    way: Way,
    id: String,
    lease: Duration,
}

impl Way {
    /// Each way has ids of its own.
    fn id(self, id: &str) -> String {
        format!("{self:?}-{id}")
    }

    fn door(self, kit: &Redkit, id: &str) -> Door {
        Door { kit: kit.clone(), way: self, id: self.id(id), lease: LONG }
    }

    /// A door to the same id, which a holder of this way keeps shut and is kept out by.
    fn rival(self, kit: &Redkit, id: &str) -> Door {
        Door { way: if self == Way::Read { Way::Write } else { self }, ..self.door(kit, id) }
    }

    fn key(self, world: &World, id: &str) -> String {
        let kind = match self {
            Way::Lock => "lock",
            Way::Permit => "semaphore",
            Way::Read | Way::Write => "rwlock",
        };
        world.key(format!("{kind}:{NAME}:{}", self.id(id)))
    }
}

impl Door {
    fn lease(self, lease: Duration) -> Door {
        Door { lease, ..self }
    }

    async fn wait(&self) -> Result<Guard> {
        let Door { kit, id, lease, .. } = self;
        match self.way {
            Way::Lock => kit.locks(NAME).lease(*lease).lock(id).await,
            Way::Permit => kit.semaphores(NAME, 1).lease(*lease).acquire(id).await,
            Way::Read => kit.rw_locks(NAME).lease(*lease).read(id).await,
            Way::Write => kit.rw_locks(NAME).lease(*lease).write(id).await,
        }
    }

    async fn attempt(&self) -> Result<Option<Guard>> {
        let Door { kit, id, lease, .. } = self;
        match self.way {
            Way::Lock => kit.locks(NAME).lease(*lease).try_lock(id).await,
            Way::Permit => kit.semaphores(NAME, 1).lease(*lease).try_acquire(id).await,
            Way::Read => kit.rw_locks(NAME).lease(*lease).try_read(id).await,
            Way::Write => kit.rw_locks(NAME).lease(*lease).try_write(id).await,
        }
    }

    async fn holders(&self) -> Result<Vec<Holder>> {
        match self.way {
            Way::Lock => self.kit.locks(NAME).holder(&self.id).await.map(Vec::from_iter),
            Way::Permit => self.kit.semaphores(NAME, 1).holders(&self.id).await,
            Way::Read | Way::Write => self.kit.rw_locks(NAME).holders(&self.id).await,
        }
    }

    async fn force(&self) -> Result<Vec<Holder>> {
        match self.way {
            Way::Lock => self.kit.locks(NAME).force_unlock(&self.id).await.map(Vec::from_iter),
            Way::Permit => self.kit.semaphores(NAME, 1).force_unlock(&self.id).await,
            Way::Read | Way::Write => self.kit.rw_locks(NAME).force_unlock(&self.id).await,
        }
    }

    /// The guard of an id that must be free.
    async fn take(&self) -> Guard {
        self.attempt().await.unwrap().unwrap_or_else(|| panic!("{} is held", self.id))
    }

    async fn is_shut(&self) -> bool {
        self.attempt().await.unwrap().is_none()
    }

    /// The guard of an id that must come free without waiting for a long lease.
    async fn enter_soon(&self) -> Guard {
        within(SOON, &format!("{} comes free", self.id), self.wait()).await.unwrap()
    }

    fn spawn_wait(&self) -> JoinHandle<Guard> {
        let door = self.clone();
        tokio::spawn(async move { door.wait().await.unwrap() })
    }
}

async fn admitted(waiter: JoinHandle<Guard>) -> Guard {
    within(SOON, "the waiter gets in", waiter).await.unwrap()
}

/// The hash that holds the line of `key`, if it has one.
async fn lines_of(world: &World, key: &str) -> Option<String> {
    for lines in world.keys().await.into_iter().filter(|lines| lines.contains(":aux:line")) {
        if world.query(("HEXISTS", &lines, key)).await {
            return Some(lines);
        }
    }
    None
}

/// The places in the line of `key`.
async fn line(world: &World, key: &str) -> Vec<String> {
    let Some(lines) = lines_of(world, key).await else { return Vec::new() };
    let line: Option<String> = world.query(("HGET", lines, key)).await;
    line.unwrap_or_default().split_whitespace().map(String::from).collect()
}

async fn until_in_line(world: &World, key: &str, clients: usize) {
    let what = format!("{clients} in the line of {key}");
    eventually(SOON, &what, async || line(world, key).await.len() == clients).await;
}

/// Waits until the first client in the line of `key` has subscribed, and gives its channel.
async fn listener(world: &World, key: &str) -> String {
    until_in_line(world, key, 1).await;
    let channel = line(world, key).await[0].split(',').next().unwrap().to_owned();
    let primaries = world.primaries().await;
    eventually(SOON, "the client subscribes", async || {
        let counts = primaries.iter().map(|node| node.query::<(String, u32)>(("PUBSUB", "NUMSUB", &channel)));
        join_all(counts).await.iter().any(|(_, subscribers)| *subscribers > 0)
    })
    .await;
    channel
}

async fn until_gone(world: &World, key: &str) {
    eventually(SOON, &format!("{key} is gone"), async || !world.query::<bool>(("EXISTS", key)).await).await;
}
