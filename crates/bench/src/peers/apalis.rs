//! apalis-redis with large fetches, no events and no lock for each task. Its results stay on,
//! because storing one is how it acknowledges a task.

use anyhow::Result;
use apalis::prelude::{TaskSink, WorkerBuilder, WorkerBuilderExt, WorkerError};
use apalis_redis::{Config, RedisStorage};
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use redis::aio::ConnectionManager;

use super::connection_manager;
use crate::item::Item;
use crate::trial::{Connect, Trial};
use crate::workloads::queue::{Broker, Handler, Stop};

pub struct Tasks {
    connection: ConnectionManager,
    storage: RedisStorage<Item>,
}

impl Connect for Tasks {
    async fn connect(trial: &Trial) -> Result<Self> {
        let connection = connection_manager(&trial.url).await?;
        let config = Config::default().queue("mail").batch_size(512).lock_tasks(false).emit_events(false);
        Ok(Self { storage: RedisStorage::new(connection.clone()).with_config(config), connection })
    }
}

impl Broker for Tasks {
    async fn push(&self, job: Item) -> Result<()> {
        Ok(self.storage.clone().push(job).await?)
    }

    async fn ready(&self) -> Result<u64> {
        let (config, mut lengths) = (self.storage.get_config(), redis::pipe());
        lengths.llen(config.active_jobs_list()).zcard(config.scheduled_jobs_set());
        let (active, due): (u64, u64) = lengths.query_async(&mut self.connection.clone()).await?;
        Ok(active + due)
    }

    async fn worker(
        &self,
        concurrency: usize,
        handler: Handler,
        stop: Stop,
    ) -> Result<BoxFuture<'static, Result<()>>> {
        let worker = WorkerBuilder::new(format!("worker-{}", fastrand::u64(..)))
            .backend(self.storage.clone())
            .concurrency(concurrency)
            .build(move |job: Item| {
                handler(job.id);
                async { Ok::<_, std::convert::Infallible>(()) }
            });
        let stop = stop.map(Ok::<_, WorkerError>).boxed();
        Ok(worker.run_until(stop).err_into().boxed())
    }
}
