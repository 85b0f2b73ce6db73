//! Take a lock, a permit or a read-write lock, and give it back.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use anyhow::{Result, ensure};
use redis::Script;
use redkit::{Guard, Locks, RwLocks, Semaphores};

use super::NOW;
use crate::driver::{Turn, Workload};
use crate::link::{Link, set_if_absent};
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial};
#[cfg(feature = "peers")]
use crate::{peers, race::Role};

pub const LEASE: Duration = Duration::from_secs(10);
/// How often a waiter polls. Longer pauses let one caller keep the lock while the others starve.
pub const RETRY: Duration = Duration::from_millis(1);
const PERMITS: u32 = 8;

pub fn mutexes() -> Vec<Contender> {
    vec![
        Contender::redkit::<Locking<Handle<Locks>>>(),
        Contender::hand::<Locking<HandMutex>>(),
        #[cfg(feature = "peers")]
        Contender::new::<Locking<peers::distkit::Mutexes>>("distkit", Role::Crate),
        #[cfg(feature = "peers")]
        Contender::new::<Locking<rslock::LockManager>>("rslock", Role::Crate),
    ]
}

pub fn semaphores() -> Vec<Contender> {
    Contender::pair::<Locking<Handle<Semaphores>>, Locking<HandShared<PERMITS>>>()
}

pub fn read_write_locks() -> Vec<Contender> {
    vec![
        Contender::redkit::<Locking<Handle<RwLocks>>>(),
        Contender::hand::<Locking<HandShared<ANY_READERS>>>(),
        #[cfg(feature = "peers")]
        Contender::new::<Locking<peers::distkit::RwLocks>>("distkit", Role::Crate),
    ]
}

/// The sharers of a read-write lock, whose every tenth caller writes.
pub const ANY_READERS: u32 = 100_000;

pub trait Lock: Connect {
    /// How many may hold one id at once, unless one holds it alone.
    const SHARERS: u32 = 1;
    type Guard: Send;

    fn acquire(&self, id: u64, alone: bool) -> impl Future<Output = Result<Self::Guard>> + Send;
    /// `false` if it had been lost.
    fn release(&self, guard: Self::Guard) -> impl Future<Output = Result<bool>> + Send;
}

pub struct Locking<L> {
    clients: Vec<L>,
    /// For each recurring id, the shares that its holders have taken.
    taken: Vec<AtomicU32>,
}

impl<L: Lock> Connect for Locking<L> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let taken = (0..trial.load.ids.recurring()).map(|_| AtomicU32::new(0)).collect();
        Ok(Self { clients: trial.clients().await?, taken })
    }
}

impl<L: Lock> Workload for Locking<L> {
    async fn call(&self, turn: Turn) -> Result<()> {
        let client = &self.clients[turn.caller % self.clients.len()];
        let alone = L::SHARERS == ANY_READERS && turn.dice.is_multiple_of(10);
        let guard = client.acquire(turn.id, alone).await?;
        if let Some(taken) = self.taken.get(turn.id as usize) {
            let shares = if alone { L::SHARERS } else { 1 };
            ensure!(taken.fetch_add(shares, SeqCst) + shares <= L::SHARERS, "too many holders");
            // Lets a wrongful second holder run while this one is inside.
            tokio::task::yield_now().await;
            taken.fetch_sub(shares, SeqCst);
        }
        ensure!(client.release(guard).await?, "a lock was lost");
        Ok(())
    }
}

impl Connect for Handle<Locks> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, _| kit.locks("order")).await
    }
}

impl Lock for Handle<Locks> {
    type Guard = Guard;

    async fn acquire(&self, id: u64, _: bool) -> Result<Guard> {
        Ok(self.get().lock(id).await?)
    }

    async fn release(&self, guard: Guard) -> Result<bool> {
        Ok(guard.unlock().await?)
    }
}

impl Connect for Handle<Semaphores> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, _| kit.semaphores("export", PERMITS)).await
    }
}

impl Lock for Handle<Semaphores> {
    const SHARERS: u32 = PERMITS;
    type Guard = Guard;

    async fn acquire(&self, id: u64, _: bool) -> Result<Guard> {
        Ok(self.get().acquire(id).await?)
    }

    async fn release(&self, guard: Guard) -> Result<bool> {
        Ok(guard.unlock().await?)
    }
}

impl Connect for Handle<RwLocks> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, _| kit.rw_locks("report")).await
    }
}

impl Lock for Handle<RwLocks> {
    const SHARERS: u32 = ANY_READERS;
    type Guard = Guard;

    async fn acquire(&self, id: u64, alone: bool) -> Result<Guard> {
        Ok(if alone { self.get().write(id).await? } else { self.get().read(id).await? })
    }

    async fn release(&self, guard: Guard) -> Result<bool> {
        Ok(guard.unlock().await?)
    }
}

pub fn key(id: u64) -> String {
    format!("bench:lock:order:{id}")
}

pub struct HandGuard {
    pub key: String,
    pub token: String,
}

impl HandGuard {
    fn new(id: u64, alone: bool) -> Self {
        let mode = if alone { 'w' } else { 'r' };
        let token = format!("{mode}{:x}", fastrand::u128(..));
        Self { key: key(id), token }
    }
}

pub struct HandMutex {
    pub link: Link,
    release: Script,
}

impl Connect for HandMutex {
    async fn connect(trial: &Trial) -> Result<Self> {
        let release = Script::new(
            "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
            return redis.call('DEL', KEYS[1])",
        );
        Ok(Self { link: trial.link().await?, release })
    }
}

impl Lock for HandMutex {
    type Guard = HandGuard;

    async fn acquire(&self, id: u64, alone: bool) -> Result<HandGuard> {
        let guard = HandGuard::new(id, alone);
        while !self.link.confirmed::<bool>(set_if_absent(&guard.key, &guard.token, LEASE)).await? {
            tokio::time::sleep(RETRY).await;
        }
        Ok(guard)
    }

    async fn release(&self, guard: HandGuard) -> Result<bool> {
        self.link.script(self.release.key(guard.key).arg(guard.token)).await
    }
}

/// A sorted set of holders, scored by the ends of their leases.
struct HandShared<const SHARERS: u32> {
    link: Link,
    acquire: Script,
}

impl<const SHARERS: u32> Connect for HandShared<SHARERS> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let acquire = Script::new(&format!(
            "{NOW}
            redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now)
            local holders = redis.call('ZCARD', KEYS[1])
            if holders >= tonumber(ARGV[2]) then return 0 end
            if holders == 1 and redis.call('ZRANGE', KEYS[1], 0, 0)[1]:sub(1, 1) == 'w' then
                return 0
            end
            redis.call('ZADD', KEYS[1], now + ARGV[3], ARGV[1])
            return redis.call('PEXPIRE', KEYS[1], ARGV[3])"
        ));
        Ok(Self { link: trial.link().await?, acquire })
    }
}

impl<const SHARERS: u32> Lock for HandShared<SHARERS> {
    const SHARERS: u32 = SHARERS;
    type Guard = HandGuard;

    async fn acquire(&self, id: u64, alone: bool) -> Result<HandGuard> {
        let guard = HandGuard::new(id, alone);
        let mut acquire = self.acquire.key(&guard.key);
        acquire.arg(&guard.token).arg(if alone { 1 } else { SHARERS }).arg(LEASE.as_millis() as u64);
        while !self.link.script::<bool>(&acquire).await? {
            tokio::time::sleep(RETRY).await;
        }
        Ok(guard)
    }

    async fn release(&self, guard: HandGuard) -> Result<bool> {
        self.link.query(redis::cmd("ZREM").arg(guard.key).arg(guard.token)).await
    }
}
