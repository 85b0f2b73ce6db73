//! The connection that hand-written contenders use: redis-rs with `TCP_NODELAY` and no timers.

use anyhow::{Result, ensure};
use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::io::tcp::TcpSettings;
use redis::{
    AsyncConnectionConfig, Client, Cmd, FromRedisValue, IntoConnectionInfo, Pipeline, RedisFuture,
    ScriptInvocation, Value,
};

use crate::load::Network;
use crate::trial::{Connect, Trial};

#[derive(Clone)]
pub enum Link {
    Single {
        connection: MultiplexedConnection,
        replicated: bool,
    },
    #[cfg(feature = "peers")]
    Cluster(redis::cluster_async::ClusterConnection),
}

pub fn client(url: &str) -> Result<Client> {
    Ok(Client::open(url.into_connection_info()?.set_tcp_settings(no_delay()))?)
}

fn no_delay() -> TcpSettings {
    TcpSettings::default().set_nodelay(true)
}

impl Link {
    pub async fn open(url: &str, network: Network) -> Result<Self> {
        #[cfg(feature = "peers")]
        if network == Network::Cluster {
            let builder = redis::cluster::ClusterClient::builder([url]).tcp_settings(no_delay());
            return Ok(Self::Cluster(builder.build()?.get_async_connection().await?));
        }
        ensure!(network != Network::Cluster, "the cluster client needs the feature `peers`");
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let connection = client(url)?.get_multiplexed_async_connection_with_config(&config).await?;
        Ok(Self::Single { connection, replicated: network == Network::Replicated })
    }

    pub async fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T> {
        Ok(command.query_async(&mut self.clone()).await?)
    }

    pub async fn pipeline<T: FromRedisValue>(&self, pipeline: &Pipeline) -> Result<T> {
        Ok(pipeline.query_async(&mut self.clone()).await?)
    }

    pub async fn script<T: FromRedisValue>(&self, script: &ScriptInvocation<'_>) -> Result<T> {
        Ok(script.invoke_async(&mut self.clone()).await?)
    }

    /// Where there is a replica, a `WAIT` follows the write in the same round trip.
    pub async fn confirmed<T: FromRedisValue>(&self, write: Cmd) -> Result<T> {
        let Self::Single { replicated: true, .. } = self else {
            return self.query(&write).await;
        };
        let mut pipeline = redis::pipe();
        pipeline.add_command(write).cmd("WAIT").arg(1).arg(2_000);
        let (reply, replicas): (T, u32) = self.pipeline(&pipeline).await?;
        ensure!(replicas > 0, "no replica confirmed a write");
        Ok(reply)
    }
}

impl Connect for Link {
    async fn connect(trial: &Trial) -> Result<Self> {
        trial.link().await
    }
}

impl ConnectionLike for Link {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        self.connection().req_packed_command(command)
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        self.connection().req_packed_commands(pipeline, offset, count)
    }

    fn get_db(&self) -> i64 {
        0
    }
}

impl Link {
    fn connection(&mut self) -> &mut (dyn ConnectionLike + Send) {
        match self {
            Self::Single { connection, .. } => connection,
            #[cfg(feature = "peers")]
            Self::Cluster(connection) => connection,
        }
    }
}

pub fn set_if_absent(key: &str, value: impl redis::ToRedisArgs, ttl: std::time::Duration) -> Cmd {
    let mut command = redis::cmd("SET");
    command.arg(key).arg(value).arg("NX").arg("PX").arg(ttl.as_millis() as u64);
    command
}
