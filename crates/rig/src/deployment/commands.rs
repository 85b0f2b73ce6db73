//! Raw commands, past the library.

use std::collections::BTreeMap;

use redis::{FromRedisValue, RedisResult, ToRedisArgs, Value};

use super::node::describe;
use super::{Deployment, Node, Topology};

impl Deployment {
    /// Runs a command where its key lives and ignores the reply: `world.run(("DEL", &key))`.
    pub async fn run(&self, command: impl ToRedisArgs) {
        self.query::<Value>(command).await;
    }

    /// Runs a command where its key lives and converts the reply: `world.query::<i64>(("PTTL", &key))`.
    pub async fn query<T: FromRedisValue + Send + 'static>(&self, command: impl ToRedisArgs) -> T {
        let command = command.to_redis_args();
        self.unblocked(move |deployment| {
            deployment.route(&command).unwrap_or_else(|error| panic!("{}: {error}", describe(&command)))
        })
        .await
    }

    /// Runs a command on every running primary, such as `FLUSHALL`.
    pub async fn run_on_primaries(&self, command: impl ToRedisArgs) {
        for primary in self.primaries().await.into_iter().filter(Node::is_answering) {
            primary.assert_private();
            primary.run(&command).await;
        }
    }

    /// Runs a command on every running primary and replica, such as `CONFIG SET` or `ACL SETUSER`.
    pub async fn run_everywhere(&self, command: impl ToRedisArgs) {
        for server in self.answering() {
            server.assert_private();
            server.run(&command).await;
        }
    }

    /// Makes every server forget its scripts.
    pub async fn flush_scripts(&self) {
        self.run_everywhere(("SCRIPT", "FLUSH")).await;
    }

    /// Closes every client's connections from the server's side.
    pub async fn kill_connections(&self) {
        for kind in ["normal", "pubsub"] {
            self.run_everywhere(("CLIENT", "KILL", "TYPE", kind)).await;
        }
    }

    /// How often the running primaries have run `command`, counting calls from scripts.
    pub async fn calls(&self, command: &str) -> u64 {
        let field = format!("cmdstat_{}", command.to_lowercase());
        self.unblocked(move |deployment| {
            let calls = |node: Node| -> Option<u64> {
                node.assert_private();
                node.field("commandstats", &field)?.strip_prefix("calls=")?.split(',').next()?.parse().ok()
            };
            deployment.running_primaries().filter_map(calls).sum()
        })
        .await
    }

    /// The `PTTL` of each key that matches `pattern` on the running primaries.
    pub(crate) fn lifetimes(&self, pattern: &str) -> BTreeMap<String, i64> {
        let mut lifetimes = BTreeMap::new();
        for primary in self.running_primaries() {
            let mut cursor = 0;
            loop {
                let keys: Vec<Vec<u8>>;
                (cursor, keys) = primary.ask(("SCAN", cursor, "MATCH", pattern, "COUNT", 2_000));
                let names = keys.iter().map(|key| String::from_utf8_lossy(key).into_owned());
                lifetimes
                    .extend(names.zip(self.lifetimes_on(&primary, &keys)).filter(|(_, left)| *left != -2));
                if cursor == 0_u64 {
                    break;
                }
            }
        }
        lifetimes
    }

    fn lifetimes_on(&self, primary: &Node, keys: &[Vec<u8>]) -> Vec<i64> {
        let mut all = redis::pipe();
        for key in keys {
            all.pttl(key);
        }
        // One by one if a slot is on the move.
        primary.with_connection(|connection| all.query(connection)).unwrap_or_else(|_| {
            keys.iter().map(|key| self.route(&("PTTL", key).to_redis_args()).expect("PTTL")).collect()
        })
    }

    fn running_primaries(&self) -> impl Iterator<Item = Node> {
        let primaries = if self.answering().is_empty() { Vec::new() } else { self.find_primaries() };
        primaries.into_iter().filter(Node::is_answering)
    }

    fn route<T: FromRedisValue>(&self, command: &[Vec<u8>]) -> RedisResult<T> {
        let mut node = match self.topology() {
            Topology::Cluster => self.answering().into_iter().next().expect("a running server"),
            _ => self.find_primary(0),
        };
        let mut asking = false;
        for _ in 0..5 {
            let outcome = node.with_connection(|connection| {
                if asking {
                    redis::cmd("ASKING").exec(connection)?;
                }
                redis::Cmd::new().arg(command).query(connection)
            });
            let Err(error) = &outcome else { return outcome };
            let Some((address, _)) = error.redirect_node() else { return outcome };
            let port = address.rsplit(':').next().and_then(|port| port.parse().ok());
            node = port.and_then(|port| self.server_at(port)).expect("a redirect to a known server");
            asking = error.code() == Some("ASK");
        }
        panic!("{} is redirected in circles", describe(command))
    }
}
