//! The job queue.

mod backlog;
mod basics;
mod failures;
mod format;
mod outages;
mod pushes;
mod waiting;
mod workers;

use std::time::Duration;

use redkit::{BoxError, Delivery, Job, Queue};
use rig::{World, eventually, secs, within};
use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

/// For what takes milliseconds unless it is broken, and would then take a default lease.
const SOON: Duration = secs(20);

fn with_queues(world: World) -> World {
    world.permanent(":queue:");
    world
}

async fn shared() -> World {
    with_queues(World::shared().await)
}

/// The stream of the queue `jobs`, which every test uses.
fn stream(world: &World) -> String {
    world.key("queue:jobs")
}

fn helper(world: &World, role: &str) -> String {
    world.key(format_args!("aux:{role}:{{{}}}", stream(world)))
}

async fn next<T: DeserializeOwned>(queue: &Queue<T>) -> Job<T> {
    within(SOON, "a job comes", queue.next()).await.unwrap()
}

/// Ready, delayed, running, dead.
async fn depth<T>(queue: &Queue<T>) -> [u64; 4] {
    let depth = queue.depth().await.unwrap();
    [depth.ready, depth.delayed, depth.running, depth.dead]
}

async fn depth_becomes<T>(queue: &Queue<T>, expected: [u64; 4]) {
    eventually(SOON, &format!("the depth is {expected:?}"), async || depth(queue).await == expected).await;
}

/// Waits until only an empty stream and keys that expire remain.
async fn nothing_is_left(world: &World) {
    eventually(SOON, "nothing is left", async || {
        let mut keys = world.keys().await;
        keys.retain(|key| ![":receipt:", ":bell:", ":once:"].iter().any(|role| key.contains(role)));
        keys.retain(|key| key.contains(":queue:"));
        keys == [stream(world)] && world.query::<u64>(("XLEN", stream(world))).await == 0
    })
    .await;
}

/// A running `work`, which tells of each job as it starts.
struct Worker {
    starts: mpsc::UnboundedReceiver<(u32, Delivery)>,
    stop: oneshot::Sender<()>,
    task: JoinHandle<redkit::Result<()>>,
}

impl Worker {
    fn start<F, Fut>(queue: &Queue<u32>, concurrency: usize, handle: F) -> Self
    where
        F: FnOnce(u32, Delivery) -> Fut + Clone + Send + 'static,
        Fut: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        let ((tell, starts), (stop, stopped)) = (mpsc::unbounded_channel(), oneshot::channel());
        let work = queue.clone().work(concurrency, async { _ = stopped.await }, move |job, delivery| {
            let _ = tell.send((job, delivery));
            handle(job, delivery)
        });
        Self { starts, stop, task: tokio::spawn(work) }
    }

    fn instant(queue: &Queue<u32>, concurrency: usize) -> Self {
        Self::start(queue, concurrency, |_, _| async { Ok(()) })
    }

    /// The next job to start, and its attempt.
    async fn started(&mut self) -> (u32, u32) {
        let (job, delivery) =
            within(SOON, "a job starts", self.starts.recv()).await.expect("the worker ended");
        (job, delivery.attempt)
    }

    /// Stops it, and gives the jobs that started and have not been asked about.
    async fn stop(mut self) -> Vec<u32> {
        drop(self.stop);
        within(SOON, "the worker stops", self.task).await.unwrap().unwrap();
        std::iter::from_fn(|| Some(self.starts.try_recv().ok()?.0)).collect()
    }
}

fn numbers(count: u32) -> Vec<u32> {
    (0..count).collect()
}
