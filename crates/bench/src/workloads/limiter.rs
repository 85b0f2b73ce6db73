//! Ask a rate limiter whether a call may pass.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use redis::Script;
use redkit::{Limiter, Rate};

use super::NOW;
use crate::driver::{Turn, Workload};
use crate::link::Link;
use crate::load::{Algorithm, Load};
use crate::race::Contender;
use crate::trial::{Connect, Handle, Trial};
#[cfg(feature = "peers")]
use crate::{peers, race::Role};

pub const WINDOW: Duration = Duration::from_secs(3_600);
/// A bucket gains a token this often: so slowly that every id's state stays on the server.
pub const REFILL: Duration = Duration::from_secs(10);

pub fn windows() -> Vec<Contender> {
    Contender::pair::<Limiting<Handle<Limiter>>, Limiting<Hand>>()
}

pub fn token_buckets() -> Vec<Contender> {
    let peers = vec![
        #[cfg(feature = "peers")]
        Contender::new::<Limiting<peers::throttle_kit::Buckets>>("throttle-kit", Role::Crate),
    ];
    [windows(), peers].concat()
}

pub fn exact_or_not() -> Vec<Contender> {
    let inexact = vec![
        #[cfg(feature = "peers")]
        Contender::new::<Limiting<peers::distkit::Hybrid>>("distkit hybrid", Role::Unranked),
    ];
    [token_buckets(), inexact].concat()
}

pub trait Limit: Connect {
    fn allows(&self, id: u64) -> impl Future<Output = Result<bool>> + Send;
}

pub struct Limiting<L> {
    clients: Vec<L>,
    load: Load,
    began: Instant,
    counts: Vec<Counts>,
}

#[derive(Default)]
struct Counts {
    admitted: AtomicU64,
    refused: AtomicU64,
}

impl<L: Limit> Connect for Limiting<L> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let counts = (0..trial.load.ids.recurring()).map(|_| Counts::default()).collect();
        Ok(Self { clients: trial.clients().await?, load: trial.load, began: Instant::now(), counts })
    }
}

impl<L: Limit> Workload for Limiting<L> {
    async fn call(&self, turn: Turn) -> Result<()> {
        let allowed = self.clients[turn.caller % self.clients.len()].allows(turn.id).await?;
        let counts = &self.counts[turn.id as usize];
        let count = if allowed { &counts.admitted } else { &counts.refused };
        count.fetch_add(1, Relaxed);
        Ok(())
    }

    async fn check(&self) -> Result<()> {
        let limit = self.load.limit;
        let refilled = match self.load.algorithm {
            Algorithm::TokenBucket => self.began.elapsed().as_secs() / REFILL.as_secs(),
            Algorithm::FixedWindow | Algorithm::SlidingWindow => 0,
        };
        for counts in &self.counts {
            let admitted = counts.admitted.load(Relaxed);
            let asked = admitted + counts.refused.load(Relaxed);
            ensure!(
                (asked.min(limit)..=limit + refilled).contains(&admitted),
                "admitted {admitted} calls on a limit of {limit}"
            );
        }
        Ok(())
    }
}

impl Connect for Handle<Limiter> {
    async fn connect(trial: &Trial) -> Result<Self> {
        fn rate(load: &Load) -> Rate {
            match load.algorithm {
                Algorithm::TokenBucket => Rate::new(1, REFILL).burst(load.limit),
                Algorithm::FixedWindow => Rate::new(load.limit, WINDOW).fixed_window(),
                Algorithm::SlidingWindow => Rate::new(load.limit, WINDOW).sliding_window(),
            }
        }
        trial.handle(|kit, load| kit.limiter("api", rate(load))).await
    }
}

impl Limit for Handle<Limiter> {
    async fn allows(&self, id: u64) -> Result<bool> {
        Ok(self.get().check(id).await?.is_allowed())
    }
}

/// Each script takes the limit and a period, and returns the calls left, or -1 to refuse.
pub struct Hand {
    link: Link,
    script: Script,
    limit: u64,
    period: Duration,
}

const TOKEN_BUCKET: &str = "
    local full_at = math.max(tonumber(redis.call('GET', KEYS[1])) or 0, now) + ARGV[2]
    local left = math.floor(ARGV[1] - (full_at - now) / ARGV[2])
    if left < 0 then return -1 end
    redis.call('SET', KEYS[1], full_at, 'PX', full_at - now)
    return left";

const FIXED_WINDOW: &str = "
    local used = redis.call('INCR', KEYS[1])
    if used == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
    return math.max(ARGV[1] - used, -1)";

const SLIDING_WINDOW: &str = "
    redis.call('ZREMRANGEBYSCORE', KEYS[1], 0, now - ARGV[2])
    local used = redis.call('ZCARD', KEYS[1])
    if used >= tonumber(ARGV[1]) then return -1 end
    redis.call('ZADD', KEYS[1], now, time[1] .. '.' .. time[2] .. '-' .. used)
    redis.call('PEXPIRE', KEYS[1], ARGV[2])
    return ARGV[1] - used - 1";

impl Connect for Hand {
    async fn connect(trial: &Trial) -> Result<Self> {
        let (lua, period) = match trial.load.algorithm {
            Algorithm::TokenBucket => ([NOW, TOKEN_BUCKET].concat(), REFILL),
            Algorithm::FixedWindow => (FIXED_WINDOW.to_owned(), WINDOW),
            Algorithm::SlidingWindow => ([NOW, SLIDING_WINDOW].concat(), WINDOW),
        };
        let (link, limit) = (trial.link().await?, trial.load.limit);
        Ok(Self { link, script: Script::new(&lua), limit, period })
    }
}

pub fn key(id: u64) -> String {
    format!("bench:limit:api:{id}")
}

impl Hand {
    pub async fn left(&self, id: u64) -> Result<i64> {
        self.link.script(self.script.key(key(id)).arg(self.limit).arg(self.period.as_millis() as u64)).await
    }
}

impl Limit for Hand {
    async fn allows(&self, id: u64) -> Result<bool> {
        Ok(self.left(id).await? >= 0)
    }
}
