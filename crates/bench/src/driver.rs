//! Measures one contender for one round: callers on the runtime, the stopwatch on its own thread.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;

use crate::load::{Length, Load, Pace};
use crate::meter::{Window, resident_bytes};
use crate::sample::{Metric, Moment, Sample, quantile};
use crate::trial::{Connect, Trial};

/// A job that callers repeat.
pub trait Workload: Send + Sync + 'static {
    /// Makes one call, and fails if its result is wrong.
    fn call(&self, turn: Turn) -> impl Future<Output = Result<()>> + Send;

    /// Checks what only shows once all calls have ended.
    async fn check(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Turn {
    pub caller: usize,
    /// Differs for every call of a round.
    pub serial: u64,
    /// Picked as the load says.
    pub id: u64,
    /// Random bits, for a workload that has a choice to make.
    pub dice: u64,
}

const WARMING: u8 = 0;
const MEASURING: u8 = 1;
const OVER: u8 = 2;

const STRETCHES: u32 = 12;
const REST: Duration = Duration::from_millis(2);
/// How late tokio's timer can be on an idle machine.
const TIMER_SLACK: Duration = Duration::from_millis(2);

struct Round<W> {
    workload: W,
    load: Load,
    phase: AtomicU8,
    ended: OnceLock<Instant>,
}

/// What one caller did while the stopwatch ran.
#[derive(Default)]
struct Tally {
    caller: usize,
    calls: u64,
    latencies: Vec<f64>,
}

pub async fn measure<W: Workload + Connect>(trial: Trial) -> Result<Sample> {
    drive(W::connect(&trial).await?, trial).await
}

pub async fn drive(workload: impl Workload, trial: Trial) -> Result<Sample> {
    let load = trial.load;
    let round = Arc::new(Round { workload, load, phase: AtomicU8::new(WARMING), ended: OnceLock::new() });
    let stopwatch = tokio::task::spawn_blocking({
        let (round, trial) = (round.clone(), trial.clone());
        move || {
            let window = watch(&trial, &round.phase);
            round.ended.get_or_init(Instant::now);
            round.phase.store(OVER, Relaxed);
            window
        }
    });
    let tallies = match trial.arrivals {
        Some(rate) => vec![tokio::spawn(round.clone().arrive(rate)).await??],
        None => {
            let callers = (0..load.callers).map(|caller| round.clone().repeat(caller));
            let (mut callers, mut tallies) = (JoinSet::from_iter(callers), Vec::new());
            // The first failure ends the round, since it may leave others waiting for ever.
            while let Some(tally) = callers.join_next().await {
                tallies.push(tally??);
            }
            tallies
        }
    };
    let mut sample = summarize(stopwatch.await??, tallies, &load)?;
    sample.flaw = round.workload.check().await.err().map(|flaw| format!("{flaw:#}"));
    Ok(sample)
}

impl<W: Workload> Round<W> {
    fn turn(&self, caller: usize, serial: u64, random: &mut fastrand::Rng) -> Turn {
        Turn { caller, serial, id: self.load.ids.pick(serial, random), dice: random.u64(..) }
    }

    /// A call that outlasts the round may have starved, so it is timed, but only up to the end.
    fn latency(&self, began: Instant) -> Duration {
        self.ended.get().copied().unwrap_or_else(Instant::now) - began
    }

    async fn repeat(self: Arc<Self>, caller: usize) -> Result<Tally> {
        let mut random = fastrand::Rng::with_seed(caller as u64);
        let mut tally = Tally { caller, ..Tally::default() };
        let mut serial = caller as u64;
        let mut until_timed = serial % self.load.time_every;
        while self.phase.load(Relaxed) != OVER {
            let began = (until_timed == 0).then(Instant::now);
            self.workload.call(self.turn(caller, serial, &mut random)).await?;
            tally.record(self.phase.load(Relaxed), began.map(|began| self.latency(began)));
            serial += self.load.callers as u64;
            until_timed = until_timed.checked_sub(1).unwrap_or(self.load.time_every - 1);
            if self.load.pace == Pace::Resting {
                tokio::time::sleep(REST).await;
            } else if began.is_some() {
                // Calls that are answered from memory never wait, and would starve other tasks.
                tokio::task::consume_budget().await;
            }
        }
        Ok(tally)
    }

    /// Starts a task for each call as it falls due, as a server does for requests.
    async fn arrive(self: Arc<Self>, rate: f64) -> Result<Tally> {
        let mut random = fastrand::Rng::with_seed(0);
        let mut tally = Tally::default();
        let mut calls = JoinSet::new();
        let (start, mut serial) = (Instant::now(), 0);
        while self.phase.load(Relaxed) != OVER || !calls.is_empty() {
            tokio::time::sleep(Duration::from_micros(1)).await;
            let now = Instant::now();
            while self.phase.load(Relaxed) != OVER {
                let due = start + Duration::from_secs_f64(serial as f64 / rate);
                if due > now {
                    break;
                }
                // The timer's lateness is not the contender's doing, but a busy runtime's is.
                let began = now.min(due + TIMER_SLACK);
                let (round, turn) = (self.clone(), self.turn(0, serial, &mut random));
                calls.spawn(async move {
                    round.workload.call(turn).await?;
                    anyhow::Ok((round.phase.load(Relaxed), began.elapsed()))
                });
                serial += 1;
            }
            while let Some(ended) = calls.try_join_next() {
                let (phase, latency) = ended??;
                tally.record(phase, Some(latency));
            }
        }
        Ok(tally)
    }
}

impl Tally {
    fn record(&mut self, phase: u8, latency: Option<Duration>) {
        self.calls += u64::from(phase == MEASURING);
        if let Some(latency) = latency.filter(|_| phase != WARMING) {
            self.latencies.push(latency.as_secs_f64());
        }
    }
}

fn watch(trial: &Trial, phase: &AtomicU8) -> Result<Window> {
    std::thread::sleep((trial.length / 4).min(Duration::from_secs(1)));
    let mut window = Window::default();
    let start = trial.meter.read()?;
    phase.store(MEASURING, Relaxed);
    if trial.load.length == Length::Soak {
        window.timeline = (0..STRETCHES).map(|_| peaks(trial, start.at)).collect::<Result<_>>()?;
    } else {
        std::thread::sleep(trial.length);
    }
    window.extend(&trial.meter, &start)?;
    Ok(window)
}

/// Watches one stretch of a soak.
fn peaks(trial: &Trial, start: Instant) -> Result<Moment> {
    const LOOKS: u32 = 10;
    let mut peaks = Moment::default();
    for _ in 0..LOOKS {
        std::thread::sleep(trial.length / STRETCHES / LOOKS);
        peaks = Moment {
            seconds: start.elapsed().as_secs_f64(),
            client_bytes: peaks.client_bytes.max(resident_bytes()?),
            server_bytes: peaks.server_bytes.max(trial.meter.server_bytes()?),
            keys: peaks.keys.max(trial.meter.keys()?),
        };
    }
    Ok(peaks)
}

fn summarize(window: Window, tallies: Vec<Tally>, load: &Load) -> Result<Sample> {
    let mut by_client = vec![0.0; load.clients];
    let mut latencies = Vec::new();
    for tally in tallies {
        by_client[tally.caller % load.clients] += tally.calls as f64;
        latencies.extend(tally.latencies);
    }
    let calls: f64 = by_client.iter().sum();
    ensure!(calls > 0.0, "no call ended within a round; raise --seconds");

    let mut sample = window.into_sample(calls * load.batch as f64);
    if load.pace == Pace::Resting {
        // A rate would only measure the rests.
        sample.figures.clear();
    }
    let figures = [
        (Metric::P50, quantile(&mut latencies, 0.5)),
        (Metric::P99, quantile(&mut latencies, 0.99)),
        (Metric::LeastShare, quantile(&mut by_client, 0.0).map(|least| least / calls)),
        (Metric::MemoryGrowth, growth(&sample.timeline, |moment| moment.client_bytes)),
        (Metric::ServerGrowth, growth(&sample.timeline, |moment| moment.server_bytes)),
        (Metric::KeyGrowth, growth(&sample.timeline, |moment| moment.keys)),
    ];
    sample.figures.extend(figures.into_iter().filter_map(|(metric, figure)| Some((metric, figure?))));
    Ok(sample)
}

fn growth(timeline: &[Moment], figure: fn(&Moment) -> f64) -> Option<f64> {
    let thirds = timeline.rchunks((timeline.len() / 3).max(1));
    let mut peaks = thirds.map(|third| third.iter().map(figure).fold(0.0, f64::max));
    Some(peaks.next()? / peaks.next()?)
}
