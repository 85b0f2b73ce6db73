//! bullmq-official, removing finished jobs. It takes only a URL, so `TCP_NODELAY` cannot be set.

use anyhow::Result;
use bullmq::options::RedisConnectionOptions;
use bullmq::types::RemoveOnFinish;
use bullmq::{Job, Queue, QueueOptions, Worker, WorkerOptions};
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::item::Item;
use crate::trial::{Connect, Trial};
use crate::workloads::queue::{Broker, Handler, Stop};

const QUEUE: &str = "mail";

pub struct Jobs {
    connection: RedisConnectionOptions,
    queue: Queue,
}

impl Connect for Jobs {
    async fn connect(trial: &Trial) -> Result<Self> {
        let connection = RedisConnectionOptions::default().url(&trial.url);
        let options = QueueOptions::default().connection(connection.clone());
        Ok(Self { connection, queue: Queue::with_options(QUEUE, options).await? })
    }
}

impl Broker for Jobs {
    async fn push(&self, job: Item) -> Result<()> {
        Ok(self.queue.add("send", job).await.map(drop)?)
    }

    async fn ready(&self) -> Result<u64> {
        Ok(self.queue.count().await?)
    }

    async fn worker(
        &self,
        concurrency: usize,
        handler: Handler,
        stop: Stop,
    ) -> Result<BoxFuture<'static, Result<()>>> {
        let options = WorkerOptions::default()
            .connection(self.connection.clone())
            .concurrency(concurrency)
            .remove_on_complete(RemoveOnFinish::Bool(true));
        let process = move |job: Job, _| {
            job.data()["id"].as_u64().into_iter().for_each(&*handler);
            async { Ok(Value::Null) }
        };
        let worker = Worker::with_options(QUEUE, process, options).await?;
        Ok(async move {
            stop.await;
            Ok(worker.close(1_000).await?)
        }
        .boxed())
    }
}
