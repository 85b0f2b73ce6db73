//! Schedules on real time. Zones, daylight saving time and the choice of the next tick have unit tests.

mod faults;
mod ticks;

use std::future::pending;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use redkit::{BoxError, ErrorKind, Redkit, Schedule, Tick};
use rig::{World, eventually, millis, secs, within};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

const YEARLY: &str = "0 0 1 1 *";
/// A lease that a test can sit out. It is still renewed in time after a stall of 1.3 s.
const SHORT: Duration = millis(2400);
/// An instance dates its start by a reply from the server, so a slow reply makes it seem up to this many
/// seconds older.
const START_SLACK: u64 = 3;

fn every_second(kit: &Redkit) -> Schedule {
    kit.schedule("job", "* * * * * *")
}

fn second(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap().as_secs()
}

async fn record(world: &World) -> String {
    world.query::<Option<String>>(("GET", world.key("schedule:job"))).await.unwrap_or_default()
}

/// Stores a record as if it had been written just now.
async fn plant(world: &World, record: &str) {
    world.run(("SET", world.key("schedule:job"), record, "EX", 400 * 86_400)).await;
}

/// A job that has begun, and ends when the test says how.
struct Job {
    due: u64,
    attempt: u32,
    end: oneshot::Sender<Result<(), BoxError>>,
}

impl Job {
    fn succeed(self) {
        self.end.send(Ok(())).expect("the job still runs");
    }

    fn fail(self) {
        self.end.send(Err("out of paper".into())).expect("the job still runs");
    }
}

/// Instances of one schedule, whose jobs the test steers.
struct Fleet {
    begun: mpsc::UnboundedSender<Job>,
    jobs: mpsc::UnboundedReceiver<Job>,
}

impl Fleet {
    fn new() -> Fleet {
        let (begun, jobs) = mpsc::unbounded_channel();
        Fleet { begun, jobs }
    }

    fn start(&self, schedule: Schedule) -> JoinHandle<redkit::Result<()>> {
        self.start_until(schedule, pending())
    }

    fn start_until(
        &self,
        schedule: Schedule,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<redkit::Result<()>> {
        let begun = self.begun.clone();
        tokio::spawn(schedule.run(stop, move |tick: Tick| async move {
            let (end, ended) = oneshot::channel();
            let _ = begun.send(Job { due: second(tick.due), attempt: tick.attempt, end });
            ended.await.expect("the job panics")
        }))
    }

    async fn next(&mut self) -> Job {
        within(secs(10), "a job begins", self.jobs.recv()).await.unwrap()
    }

    async fn stays_idle(&mut self, span: Duration) {
        assert!(tokio::time::timeout(span, self.jobs.recv()).await.is_err(), "a job began");
    }
}
