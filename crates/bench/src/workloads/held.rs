//! Hold many locks for longer than a lease, and weigh them.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use redkit::Locks;

use super::lock::{LEASE, Lock};
use crate::meter::resident_bytes;
use crate::race::{Contender, Role};
use crate::sample::{Metric, Sample};
use crate::trial::{Connect, Handle, Trial, for_each};

const LOCKS: u64 = 100_000;

pub fn contenders() -> Vec<Contender> {
    vec![Contender { name: "redkit", role: Role::Redkit, round: Rc::new(|trial| hold(trial).boxed_local()) }]
}

async fn hold(trial: Trial) -> Result<Sample> {
    let locks = Handle::<Locks>::connect(&trial).await?;
    let before = resident_bytes()?;
    let guards = for_each(LOCKS, |id| locks.acquire(id, true)).await?;
    tokio::time::sleep(LEASE + Duration::from_secs(1)).await;
    let bytes = (resident_bytes()? - before) / LOCKS as f64;

    let lost = guards.iter().filter(|guard| !guard.is_held()).count();
    ensure!(lost == 0, "{lost} locks were lost");
    ensure!(trial.meter.keys()? >= LOCKS as f64, "the server does not have every lock");
    Ok(Sample { figures: [(Metric::BytesPerLock, bytes)].into(), ..Sample::default() })
}
