//! Naming one thing on the command line.

use clap::{Args, ValueEnum};
use redkit::{Cache, Id, Idempotency, KeyWriter, Limiter, Locks, Rate, Redkit, RwLocks, Semaphores};

use super::facts::Json;

#[derive(Args)]
pub struct Target {
    /// The name that the program's handle has
    name: String,
    /// The id; for a tuple, each of its parts
    #[arg(required = true, allow_negative_numbers = true)]
    id: Vec<String>,
    /// The handle uses `hashed_ids()`
    #[arg(long)]
    hashed: bool,
}

impl Id for Target {
    fn write(&self, key: &mut KeyWriter) {
        self.id.iter().for_each(|part| key.part(part));
    }
}

impl Target {
    pub fn locks(&self, kit: &Redkit) -> Locks {
        self.handle(kit.locks(&self.name), Locks::hashed_ids)
    }

    pub fn rw_locks(&self, kit: &Redkit) -> RwLocks {
        self.handle(kit.rw_locks(&self.name), RwLocks::hashed_ids)
    }

    /// The number of permits matters only to those who take one.
    pub fn semaphores(&self, kit: &Redkit) -> Semaphores {
        self.handle(kit.semaphores(&self.name, 1), Semaphores::hashed_ids)
    }

    pub fn idempotency(&self, kit: &Redkit) -> Idempotency<Json> {
        self.handle(kit.idempotency(&self.name), Idempotency::hashed_ids)
    }

    pub fn cache(&self, kit: &Redkit) -> Cache<Json> {
        self.handle(kit.cache(&self.name), Cache::hashed_ids)
    }

    fn handle<H>(&self, handle: H, hashed: fn(H) -> H) -> H {
        if self.hashed { hashed(handle) } else { handle }
    }
}

#[derive(Args)]
pub struct Limit {
    #[command(flatten)]
    pub target: Target,
    /// The program's rate, such as 5/1m; its period is part of the key
    #[arg(long, value_name = "LIMIT/PERIOD", value_parser = parse_rate)]
    rate: Rate,
    #[arg(long, value_enum, default_value_t = Algorithm::Bucket)]
    algorithm: Algorithm,
    /// A token bucket's burst [default: the limit]
    #[arg(long)]
    burst: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Algorithm {
    Bucket,
    Fixed,
    Sliding,
}

impl Limit {
    pub fn limiter(&self, kit: &Redkit) -> Limiter {
        let rate = self.burst.into_iter().fold(self.rate, Rate::burst);
        let rate = match self.algorithm {
            Algorithm::Bucket => rate,
            Algorithm::Fixed => rate.fixed_window(),
            Algorithm::Sliding => rate.sliding_window(),
        };
        self.target.handle(kit.limiter(&self.target.name, rate), Limiter::hashed_ids)
    }
}

fn parse_rate(text: &str) -> anyhow::Result<Rate> {
    let (limit, period) = text.split_once('/').ok_or_else(|| anyhow::anyhow!("write it as in 5/1m"))?;
    Ok(Rate::new(limit.parse()?, humantime::parse_duration(period)?))
}
