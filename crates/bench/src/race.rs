//! Runs a row's contenders in turn, round after round, so that the machine's moods hit all alike.

use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use tokio::runtime;

use crate::cores::Cores;
use crate::driver::{self, Workload};
use crate::load::{Length, Pace};
use crate::rows::Row;
use crate::sample::{Metric, Sample};
use crate::site::Site;
use crate::trial::{Connect, Trial};

pub const HAND: &str = "hand-written";

pub struct Schedule {
    pub rounds: u32,
    pub round: Duration,
    pub soak: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Redkit,
    /// What redkit must keep up with even for a lone caller: as a rule, hand-written redis-rs.
    Yardstick,
    Crate,
    /// Shown but never compared with, because it gives up exactness or does less.
    Unranked,
}

#[derive(Clone)]
pub struct Contender {
    pub name: &'static str,
    pub role: Role,
    pub round: Rc<dyn Fn(Trial) -> LocalBoxFuture<'static, Result<Sample>>>,
}

impl Contender {
    pub fn new<W: Workload + Connect>(name: &'static str, role: Role) -> Self {
        Self { name, role, round: Rc::new(|trial| driver::measure::<W>(trial).boxed_local()) }
    }

    pub fn redkit<W: Workload + Connect>() -> Self {
        Self::new::<W>("redkit", Role::Redkit)
    }

    pub fn hand<W: Workload + Connect>() -> Self {
        Self::new::<W>(HAND, Role::Yardstick)
    }

    pub fn pair<Ours: Workload + Connect, Hand: Workload + Connect>() -> Vec<Self> {
        vec![Self::redkit::<Ours>(), Self::hand::<Hand>()]
    }

    /// Gives the contender an empty server, and a runtime whose tasks end with the round.
    fn run(&self, trial: &Trial) -> Result<Sample> {
        const PATIENCE: Duration = Duration::from_secs(60);
        trial.meter.flush()?;
        let runtime = match trial.load.threads {
            1 => runtime::Builder::new_current_thread().enable_all().build(),
            threads => runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build(),
        }?;
        let round = (self.round)(trial.elsewhere());
        runtime
            .block_on(async { tokio::time::timeout(trial.length * 2 + PATIENCE, round).await })
            .context("the round did not end")?
    }
}

/// How a row came out.
pub struct Finish {
    pub row: Row,
    pub server: String,
    pub standings: Vec<Standing>,
}

pub struct Standing {
    pub name: &'static str,
    pub role: Role,
    pub sample: Sample,
}

impl Standing {
    pub fn failed(&self) -> bool {
        self.sample.flaw.is_some() && self.role != Role::Unranked
    }
}

pub fn run(row: Row, schedule: &Schedule, cores: &Cores) -> Result<Finish> {
    cores.enter_server();
    let site = Site::start(row.load.network).context("cannot start the servers")?;
    cores.enter_client(row.load.threads);

    let (rounds, length) = match row.load.length {
        Length::Rounds { stretch } => (schedule.rounds as usize, schedule.round * stretch),
        Length::Once => (1, schedule.round),
        Length::Soak => (1, schedule.soak),
    };
    let mut trial = Trial::new(site.url.clone(), row.load, length, site.meter.clone());
    if row.load.pace == Pace::HalfOfTop {
        let first = row.contenders.first().context("the row has no contender")?;
        trial.arrivals = first.run(&trial)?.get(Metric::Rate).map(|top| top / 2.0);
    }

    let mut lanes: Vec<_> = row.contenders.iter().map(|contender| (contender, vec![])).collect();
    let count = lanes.len();
    for round in 0..rounds {
        // Each round another goes first.
        for place in round..round + count {
            let (contender, samples) = &mut lanes[place % count];
            samples.push(
                contender
                    .run(&trial)
                    .unwrap_or_else(|error| Sample { flaw: Some(format!("{error:#}")), ..Sample::default() }),
            );
        }
    }
    let standings = lanes.into_iter().map(|(&Contender { name, role, .. }, samples)| Standing {
        name,
        role,
        sample: Sample::median(samples),
    });
    Ok(Finish { server: site.meter.server_version()?, standings: standings.collect(), row })
}
