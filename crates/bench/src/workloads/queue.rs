//! Push jobs, drain a backlog of them, and time an idle worker's start on a new one.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use redkit::Queue;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;

use crate::driver::{Turn, Workload};
use crate::item::Item;
use crate::link::Link;
use crate::load::Load;
use crate::meter::Window;
#[cfg(feature = "peers")]
use crate::peers;
use crate::race::{Contender, HAND, Role};
use crate::sample::Sample;
use crate::trial::{Connect, Handle, Trial, for_each};

/// apalis-redis cannot drain much more than this, so a round drains several such backlogs.
const BACKLOG: u64 = 5_000;
const PATIENCE: Duration = Duration::from_secs(20);

pub fn pushes() -> Vec<Contender> {
    vec![
        Contender::redkit::<Pushing<Handle<Queue<Item>>>>(),
        Contender::hand::<Pushing<Hand>>(),
        #[cfg(feature = "peers")]
        Contender::new::<Pushing<peers::apalis::Tasks>>("apalis-redis", Role::Crate),
        #[cfg(feature = "peers")]
        Contender::new::<Pushing<peers::bullmq::Jobs>>("bullmq-official", Role::Crate),
    ]
}

pub fn drains() -> Vec<Contender> {
    fn draining<B: Broker>(name: &'static str, role: Role) -> Contender {
        Contender { name, role, round: Rc::new(|trial| drain::<B>(trial).boxed_local()) }
    }
    vec![
        draining::<Handle<Queue<Item>>>("redkit", Role::Redkit),
        draining::<Hand>(HAND, Role::Yardstick),
        #[cfg(feature = "peers")]
        draining::<peers::apalis::Tasks>("apalis-redis", Role::Crate),
        #[cfg(feature = "peers")]
        draining::<peers::bullmq::Jobs>("bullmq-official", Role::Crate),
    ]
}

pub fn pick_ups() -> Vec<Contender> {
    vec![
        Contender::redkit::<PickingUp<Handle<Queue<Item>>>>(),
        Contender::hand::<PickingUp<Hand>>(),
        #[cfg(feature = "peers")]
        Contender::new::<PickingUp<peers::bullmq::Jobs>>("bullmq-official", Role::Crate),
    ]
}

/// Is given each job's id.
pub type Handler = Arc<dyn Fn(u64) + Send + Sync>;
pub type Stop = BoxFuture<'static, ()>;

pub trait Broker: Connect {
    fn push(&self, job: Item) -> impl Future<Output = Result<()>> + Send;
    async fn ready(&self) -> Result<u64>;
    /// Connects a worker, and returns the future that runs it until `stop`.
    async fn worker(
        &self,
        concurrency: usize,
        handler: Handler,
        stop: Stop,
    ) -> Result<BoxFuture<'static, Result<()>>>;
}

struct Worker {
    task: JoinHandle<Result<()>>,
    /// Dropping it stops the worker.
    running: oneshot::Sender<()>,
}

impl Worker {
    async fn start(broker: &impl Broker, concurrency: usize, handler: Handler) -> Result<Self> {
        let (running, stop) = oneshot::channel();
        let worker = broker.worker(concurrency, handler, stop.map(drop).boxed()).await?;
        Ok(Self { task: tokio::spawn(worker), running })
    }

    async fn stop(self) -> Result<()> {
        drop(self.running);
        self.task.await?
    }
}

struct Pushing<B> {
    broker: B,
    value_bytes: usize,
    pushed: AtomicU64,
}

impl<B: Broker> Connect for Pushing<B> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let broker = B::connect(trial).await?;
        Ok(Self { broker, value_bytes: trial.load.value_bytes, pushed: AtomicU64::new(0) })
    }
}

impl<B: Broker> Workload for Pushing<B> {
    async fn call(&self, turn: Turn) -> Result<()> {
        self.pushed.fetch_add(1, Relaxed);
        self.broker.push(Item::new(turn.serial, self.value_bytes)).await
    }

    async fn check(&self) -> Result<()> {
        let (pushed, ready) = (self.pushed.load(Relaxed), self.broker.ready().await?);
        ensure!(ready == pushed, "{ready} jobs are ready, but {pushed} were pushed");
        Ok(())
    }
}

/// Times a worker from its start until it has begun the last job of a backlog.
async fn drain<B: Broker>(trial: Trial) -> Result<Sample> {
    let (mut window, mut drained) = (Window::default(), 0);
    let broker = B::connect(&trial).await?;
    while window.seconds < trial.length.as_secs_f64() {
        for_each(BACKLOG, |id| broker.push(trial.item(id))).await?;
        let runs: Arc<[_]> = (0..BACKLOG).map(|_| AtomicU64::new(0)).collect();
        let all_begun = Arc::new(Notify::new());
        let handler = {
            let (runs, all_begun, begun) = (runs.clone(), all_begun.clone(), AtomicU64::new(0));
            move |id: u64| {
                runs[id as usize].fetch_add(1, Relaxed);
                if begun.fetch_add(1, Relaxed) + 1 == BACKLOG {
                    all_begun.notify_one();
                }
            }
        };
        let worker = Worker::start(&broker, trial.load.callers, Arc::new(handler)).await?;
        let start = trial.meter.read()?;
        let waited = tokio::time::timeout(PATIENCE, all_begun.notified()).await;
        window.extend(&trial.meter, &start)?;
        worker.stop().await?;
        waited.context("the backlog was not drained")?;
        ensure!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "a job did not run exactly once");
        drained += BACKLOG;
    }
    Ok(window.into_sample(drained as f64))
}

/// A call lasts from the start of a push until the job's handler starts.
pub struct PickingUp<B> {
    broker: B,
    value_bytes: usize,
    /// One for each caller, whose number is the job's id.
    started: Arc<[Notify]>,
    _worker: Worker,
}

impl<B: Broker> Connect for PickingUp<B> {
    async fn connect(trial: &Trial) -> Result<Self> {
        let Load { callers, value_bytes, .. } = trial.load;
        let broker = B::connect(trial).await?;
        let started: Arc<[_]> = (0..callers).map(|_| Notify::new()).collect();
        let handler = {
            let started = started.clone();
            move |caller: u64| started[caller as usize].notify_one()
        };
        let _worker = Worker::start(&broker, callers, Arc::new(handler)).await?;
        Ok(Self { broker, value_bytes, started, _worker })
    }
}

impl<B: Broker> Workload for PickingUp<B> {
    async fn call(&self, turn: Turn) -> Result<()> {
        self.broker.push(Item::new(turn.caller as u64, self.value_bytes)).await?;
        self.started[turn.caller].notified().await;
        Ok(())
    }
}

impl Connect for Handle<Queue<Item>> {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.handle(|kit, _| kit.queue("mail")).await
    }
}

impl Broker for Handle<Queue<Item>> {
    async fn push(&self, job: Item) -> Result<()> {
        Ok(self.get().push(&job).await.map(drop)?)
    }

    async fn ready(&self) -> Result<u64> {
        Ok(self.get().depth().await?.ready)
    }

    async fn worker(
        &self,
        concurrency: usize,
        handler: Handler,
        stop: Stop,
    ) -> Result<BoxFuture<'static, Result<()>>> {
        let work = self.get().into_owned().work(concurrency, stop, move |job: Item, _| async move {
            handler(job.id);
            anyhow::Ok(())
        });
        Ok(async { Ok(work.await?) }.boxed())
    }
}

pub const KEY: &str = "bench:queue:mail";
pub const GROUP: &str = "workers";
/// Even a worker that runs one job at a time fetches ahead.
const LEAST_FETCH: usize = 64;

type Entry = (String, (String, Vec<u8>));
pub type Stream = (String, Vec<Entry>);

/// A stream with a consumer group. Acknowledgements travel with the next read.
pub struct Hand {
    pub link: Link,
    /// A blocking read needs a connection to itself.
    reader: Link,
}

impl Connect for Hand {
    async fn connect(trial: &Trial) -> Result<Self> {
        let link = trial.link().await?;
        link.query::<()>(redis::cmd("XGROUP").arg(&["CREATE", KEY, GROUP, "0", "MKSTREAM"])).await?;
        Ok(Self { link, reader: trial.elsewhere().link().await? })
    }
}

impl Broker for Hand {
    async fn push(&self, job: Item) -> Result<()> {
        self.link.query(redis::cmd("XADD").arg(&[KEY, "*", "job"]).arg(job.to_json()?)).await
    }

    async fn ready(&self) -> Result<u64> {
        self.link.query(redis::cmd("XLEN").arg(KEY)).await
    }

    async fn worker(
        &self,
        concurrency: usize,
        handler: Handler,
        mut stop: Stop,
    ) -> Result<BoxFuture<'static, Result<()>>> {
        let reader = self.reader.clone();
        let work = async move {
            let mut next = redis::pipe();
            while (&mut stop).now_or_never().is_none() {
                next.cmd("XREADGROUP").arg(&["GROUP", GROUP, "one", "BLOCK", "10", "COUNT"]);
                next.arg(concurrency.max(LEAST_FETCH)).arg(&["STREAMS", KEY, ">"]);
                let (read,): (Option<(Stream,)>,) = reader.pipeline(&next).await?;
                next.clear();
                let Some(((_, entries),)) = read else { continue };
                let mut done = Vec::new();
                for (entry, (_, json)) in entries {
                    handler(Item::from_json(&json)?.id);
                    done.push(entry);
                }
                next.cmd("XACK").arg(KEY).arg(GROUP).arg(&done).ignore();
                next.cmd("XDEL").arg(KEY).arg(&done).ignore();
            }
            reader.pipeline(next.cmd("PING")).await
        };
        Ok(work.boxed())
    }
}
