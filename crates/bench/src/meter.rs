//! Reads what the servers and this process have used. Its calls block, and need no runtime.

use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use cpu_time::ProcessTime;
use redis::{Cmd, Connection, FromRedisValue, InfoDict};

use crate::link;
use crate::sample::{Metric, Moment, Sample};

/// A connection to each primary.
pub struct Meter(Mutex<Vec<Connection>>);

/// Seconds used so far.
pub struct Reading {
    pub at: Instant,
    server_cpu: f64,
    client_cpu: f64,
}

impl Meter {
    pub fn connect(ports: impl Iterator<Item = u16>) -> Result<Self> {
        let connect = |port| Ok(link::client(&format!("redis://127.0.0.1:{port}"))?.get_connection()?);
        Ok(Self(Mutex::new(ports.map(connect).collect::<Result<_>>()?)))
    }

    pub fn read(&self) -> Result<Reading> {
        let infos = self.ask_each::<InfoDict>(redis::cmd("INFO").arg("cpu"))?;
        let used = infos
            .iter()
            .flat_map(|info| ["used_cpu_sys", "used_cpu_user"].map(|field| info.get::<f64>(field)));
        Ok(Reading {
            server_cpu: used.sum::<Option<f64>>().context("INFO shows no CPU time")?,
            client_cpu: ProcessTime::try_now()?.as_duration().as_secs_f64(),
            at: Instant::now(),
        })
    }

    pub fn keys(&self) -> Result<f64> {
        Ok(self.ask_each::<f64>(&redis::cmd("DBSIZE"))?.iter().sum())
    }

    pub fn server_bytes(&self) -> Result<f64> {
        let infos = self.ask_each::<InfoDict>(redis::cmd("INFO").arg("memory"))?;
        infos.iter().map(|info| info.get::<f64>("used_memory").context("INFO shows no memory")).sum()
    }

    pub fn flush(&self) -> Result<()> {
        self.ask_each::<()>(&redis::cmd("FLUSHALL")).map(drop)
    }

    pub fn server_version(&self) -> Result<String> {
        let infos = self.ask_each::<InfoDict>(redis::cmd("INFO").arg("server"))?;
        let version = |name, field| Some(format!("{name} {}", infos.first()?.get::<String>(field)?));
        version("Valkey", "valkey_version")
            .or_else(|| version("Redis", "redis_version"))
            .context("INFO shows no version")
    }

    fn ask_each<T: FromRedisValue>(&self, command: &Cmd) -> Result<Vec<T>> {
        let mut primaries = self.0.lock().map_err(|_| anyhow!("an earlier reading panicked"))?;
        primaries.iter_mut().map(|primary| Ok(command.query(primary)?)).collect()
    }
}

/// The time and CPU that a stretch of work took, in seconds.
#[derive(Default)]
pub struct Window {
    pub seconds: f64,
    server_cpu: f64,
    client_cpu: f64,
    pub timeline: Vec<Moment>,
}

impl Window {
    pub fn extend(&mut self, meter: &Meter, since: &Reading) -> Result<()> {
        let now = meter.read()?;
        self.seconds += (now.at - since.at).as_secs_f64();
        self.server_cpu += now.server_cpu - since.server_cpu;
        self.client_cpu += now.client_cpu - since.client_cpu;
        Ok(())
    }

    pub fn into_sample(self, calls: f64) -> Sample {
        let figures = [
            (Metric::Rate, calls / self.seconds),
            (Metric::ServerCpu, self.server_cpu / calls),
            (Metric::ClientCpu, self.client_cpu / calls),
        ];
        Sample { figures: figures.into(), timeline: self.timeline, flaw: None }
    }
}

pub fn resident_bytes() -> Result<f64> {
    let usage = memory_stats::memory_stats().context("cannot read this process's memory use")?;
    Ok(usage.physical_mem as f64)
}
