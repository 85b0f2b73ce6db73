//! Real servers in each topology, and what can be done to them.

mod cluster;
mod commands;
mod failover;
mod node;
mod sentinel;
mod setup;

use std::sync::{Arc, Mutex};

pub use cluster::{Migration, slot_of};
use node::{ADMIN, Ports};
pub use node::{Data, Node};
pub use setup::{Setup, Topology};

use crate::wait::unblock;

/// Running servers, started from a [`Setup`]. They stop when the last clone is dropped.
///
/// A method that takes a key acts on the shard that holds it; outside a Cluster any key will do.
#[derive(Clone, Debug)]
pub struct Deployment(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    setup: Setup,
    servers: Mutex<Vec<Node>>,
    sentinels: Mutex<Vec<Node>>,
}

impl Deployment {
    fn start(setup: Setup) -> Deployment {
        let deployment =
            Deployment(Arc::new(Inner { setup, servers: Mutex::default(), sentinels: Mutex::default() }));
        if deployment.topology() == Topology::Cluster {
            deployment.form_cluster();
            return deployment;
        }
        let primary = deployment.launch_server();
        if deployment.0.setup.replicated {
            let replica = deployment.launch_server();
            replica.follow(&primary);
            if deployment.topology() == Topology::Sentinel {
                deployment.launch_sentinels(&primary, &replica);
            }
        }
        deployment.settle();
        deployment
    }

    fn launch_server(&self) -> Node {
        let setup = &self.0.setup;
        let mut config = format!(
            "save \"\"\nmasteruser {ADMIN}\nmasterauth {ADMIN}\nrepl-diskless-sync yes\n\
             repl-diskless-sync-delay 0\nrepl-diskless-load swapdb\nrepl-timeout 300\n"
        );
        if setup.topology == Topology::Cluster {
            config += &format!(
                "cluster-enabled yes\ncluster-node-timeout {}\ncluster-allow-replica-migration no\n\
                 cluster-announce-ip 127.0.0.1\n",
                setup.detection_ms
            );
        }
        let node = Node::launch(setup, Ports::reserve(), &config, &setup.args);
        self.0.servers.lock().unwrap().push(node.clone());
        node
    }

    /// How the servers are arranged.
    pub fn topology(&self) -> Topology {
        self.0.setup.topology
    }

    /// The URL that a client connects to.
    pub fn url(&self) -> String {
        self.url_through(Node::port)
    }

    /// The URL for a user with a password; an empty `user` is the default one.
    pub fn url_as(&self, user: &str, password: &str) -> String {
        self.url().replacen("://", &format!("://{user}:{password}@"), 1)
    }

    pub(crate) fn url_through(&self, port: impl Fn(&Node) -> u16) -> String {
        let scheme = if self.0.setup.tls.is_some() { "rediss" } else { "redis" };
        let address = |node: &Node| format!("127.0.0.1:{}", port(node));
        if self.topology() == Topology::Sentinel {
            let sentinels: Vec<_> = self.sentinels().iter().map(address).collect();
            return format!("{scheme}+sentinel://{}/{}", sentinels.join(","), sentinel::SERVICE);
        }
        format!("{scheme}://{}", address(&self.servers()[0]))
    }

    /// Every primary and replica, running or not, oldest first.
    pub fn servers(&self) -> Vec<Node> {
        self.0.servers.lock().unwrap().clone()
    }

    /// The sentinels, in the URL's order.
    pub fn sentinels(&self) -> Vec<Node> {
        self.0.sentinels.lock().unwrap().clone()
    }

    /// The current primaries, running or not.
    pub async fn primaries(&self) -> Vec<Node> {
        self.unblocked(Deployment::find_primaries).await
    }

    /// The current primary for `key`.
    pub async fn primary(&self, key: &str) -> Node {
        let slot = slot_of(key);
        self.unblocked(move |deployment| deployment.find_primary(slot)).await
    }

    /// The running replica of the primary for `key`.
    pub async fn replica(&self, key: &str) -> Node {
        let slot = slot_of(key);
        self.unblocked(move |deployment| deployment.find_replica(&deployment.find_primary(slot))).await
    }

    /// Kills every primary and replica; their data is lost. [`heal`](Deployment::heal) starts them again.
    pub fn stop(&self) {
        self.servers().iter().for_each(Node::stop);
    }

    /// Freezes every primary and replica.
    pub fn freeze(&self) {
        self.servers().iter().for_each(Node::freeze);
    }

    /// Undoes [`freeze`](Deployment::freeze).
    pub fn thaw(&self) {
        self.servers().iter().for_each(Node::thaw);
    }

    /// Starts or thaws whatever does not answer, makes a deposed primary a replica, and waits until all are
    /// ready and in step.
    pub async fn heal(&self) {
        self.unblocked(|deployment| {
            deployment.servers().iter().chain(&deployment.sentinels()).for_each(Node::revive);
            deployment.settle();
        })
        .await;
    }

    /// Kills and starts every primary, and waits until all are ready. Scripts and connections are lost.
    pub async fn restart(&self, data: Data) {
        self.unblocked(move |deployment| {
            deployment.find_primaries().iter().for_each(|primary| primary.restart(data));
            deployment.settle();
        })
        .await;
    }

    async fn unblocked<T: Send + 'static>(&self, work: impl FnOnce(&Deployment) -> T + Send + 'static) -> T {
        let deployment = self.clone();
        unblock(move || work(&deployment)).await
    }

    fn answering(&self) -> Vec<Node> {
        self.servers().into_iter().filter(Node::is_answering).collect()
    }

    fn server_at(&self, port: u16) -> Option<Node> {
        self.servers().into_iter().find(|node| node.has_port(port))
    }

    fn find_primaries(&self) -> Vec<Node> {
        if self.topology() != Topology::Cluster {
            return vec![self.find_primary(0)];
        }
        let shards = self.shards();
        self.servers().into_iter().filter(|node| shards.iter().any(|shard| shard.primary == *node)).collect()
    }

    fn find_primary(&self, slot: u16) -> Node {
        match self.topology() {
            Topology::Standalone => self.servers().remove(0),
            Topology::Sentinel => self.named_primary(),
            Topology::Cluster => {
                let shard = self.shards().into_iter().find(|shard| shard.slots.contains(&slot));
                shard.expect("every slot is served").primary
            }
        }
    }

    fn find_replica(&self, primary: &Node) -> Node {
        let replica = self.answering().into_iter().find(|node| node.follows(primary));
        replica.expect("a running replica: ask for `World::replicated()`, and `heal()` after a failover")
    }
}
