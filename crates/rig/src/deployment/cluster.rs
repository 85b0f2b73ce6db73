//! Forming a Cluster, and moving its slots and nodes.

use std::ops::RangeInclusive;
use std::time::Instant;

use redis::Value;

use super::node::ADMIN;
use super::{Deployment, Node};
use crate::wait::{PAUSE, until};
use crate::{millis, secs};

const SHARDS: [RangeInclusive<u16>; 3] = [0..=5_460, 5_461..=10_922, 10_923..=16_383];

/// The Cluster slot of `key`, worked out apart from the library so that tests can check it.
pub fn slot_of(key: &str) -> u16 {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}')).map(|(tag, _)| tag);
    let crc = tag.filter(|tag| !tag.is_empty()).unwrap_or(key).bytes().fold(0_u16, |crc, byte| {
        (0..8).fold(crc ^ (u16::from(byte) << 8), |crc, _| (crc << 1) ^ ((crc >> 15) * 0x1021))
    });
    crc % 16_384
}

#[derive(PartialEq)]
pub(super) struct Shard {
    pub(super) slots: RangeInclusive<u16>,
    pub(super) primary: Node,
}

/// A slot on its way to another primary. Until it is finished, clients get `ASK` and `TRYAGAIN`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Migration {
    deployment: Deployment,
    slot: u16,
    from: Node,
    to: Node,
}

impl Deployment {
    /// Moves the slot of `key`, with its keys, to another primary.
    pub async fn migrate(&self, key: &str) {
        self.begin_migration(key).await.finish().await;
    }

    /// Marks the slot of `key` as moving to another primary, and moves no key yet.
    pub async fn begin_migration(&self, key: &str) -> Migration {
        let from = self.primary(key).await;
        let to = self.primaries().await.into_iter().find(|node| *node != from).expect("a Cluster");
        self.begin_migration_to(key, &to).await
    }

    /// As [`begin_migration`](Deployment::begin_migration), to a primary of your choice.
    pub async fn begin_migration_to(&self, key: &str, to: &Node) -> Migration {
        let (slot, to) = (slot_of(key), to.clone());
        self.unblocked(move |deployment| {
            let from = deployment.find_primary(slot);
            from.assert_private();
            to.tell(("CLUSTER", "SETSLOT", slot, "IMPORTING", from.id()));
            from.tell(("CLUSTER", "SETSLOT", slot, "MIGRATING", to.id()));
            Migration { deployment: deployment.clone(), slot, from, to }
        })
        .await
    }

    /// Adds a primary without slots to the Cluster.
    pub async fn add_node(&self) -> Node {
        self.unblocked(|deployment| {
            deployment.servers()[0].assert_private();
            let node = deployment.launch_server();
            deployment.await_agreement();
            node
        })
        .await
    }

    /// Stops a node that has no slots, and makes the Cluster forget it.
    pub async fn remove_node(&self, node: &Node) {
        let id: String = node.query(("CLUSTER", "MYID")).await;
        node.stop();
        self.0.servers.lock().unwrap().retain(|server| server != node);
        self.unblocked(move |deployment| {
            for server in deployment.answering() {
                // Newer servers pass the word on, so this one may have forgotten already.
                let _ = server.try_ask::<()>(("CLUSTER", "FORGET", &id));
            }
        })
        .await;
    }

    pub(super) fn form_cluster(&self) {
        let primaries = SHARDS.map(|slots| {
            let primary = self.launch_server();
            primary.tell(("CLUSTER", "SET-CONFIG-EPOCH", slots.start() + 1));
            primary.tell(("CLUSTER", "ADDSLOTS", slots.collect::<Vec<_>>()));
            primary
        });
        if self.0.setup.replicated {
            for (replica, primary) in primaries.map(|primary| (self.launch_server(), primary)) {
                replica.tell(("CLUSTER", "MEET", "127.0.0.1", primary.port()));
                let follow = ("CLUSTER", "REPLICATE", primary.id());
                until("a replica knows its primary", || replica.try_ask::<()>(&follow).ok());
            }
        }
        self.settle();
    }

    /// The slot map as a running primary sees it: replicas hear of changes later.
    pub(super) fn shards(&self) -> Vec<Shard> {
        let nodes = self.answering();
        let informed = nodes.iter().find(|node| node.is_primary()).or(nodes.first());
        self.shards_seen_by(informed.expect("a running server"))
    }

    fn shards_seen_by(&self, node: &Node) -> Vec<Shard> {
        let shard = |range: Vec<Value>| {
            let Value::Array(primary) = range.get(2)? else { return None };
            let number = |value: Option<&Value>| redis::from_redis_value_ref::<u16>(value?).ok();
            let primary = self.server_at(number(primary.get(1))?)?;
            Some(Shard { slots: number(range.first())?..=number(range.get(1))?, primary })
        };
        let ranges: Vec<Vec<Value>> = node.ask(("CLUSTER", "SLOTS"));
        let mut shards: Vec<_> = ranges.into_iter().filter_map(shard).collect();
        shards.sort_by_key(|shard| *shard.slots.start());
        shards
    }

    /// Waits until every running node serves, knows the others' roles, and has the same slot map and epoch.
    pub(super) fn await_agreement(&self) {
        let nodes = self.answering();
        let mut last_met: Option<Instant> = None;
        until("the Cluster agrees", || {
            let map = self.shards();
            let roles: Vec<_> = nodes.iter().map(|node| (node.id(), node.is_primary())).collect();
            // A node that has been told the map, but not the epoch, would claim its next slot with one that is
            // too low, lose it to the old owner's gossip, and delete its keys.
            let epoch = nodes.first().and_then(Node::epoch);
            let informed =
                |node: &Node| self.shards_seen_by(node) == map && node.knows(&roles) && node.epoch() == epoch;
            if nodes.iter().all(informed) {
                let serves =
                    |node: &Node| node.ask::<String>(("CLUSTER", "INFO")).contains("cluster_state:ok");
                return nodes.iter().all(serves).then_some(());
            }
            // Gossip is slow with a long node timeout, but each introduction carries the sender's news.
            if last_met.is_none_or(|met| met.elapsed() > millis(500)) {
                last_met = Some(Instant::now());
                for node in &nodes {
                    for other in nodes.iter().filter(|&other| other != node) {
                        node.tell(("CLUSTER", "MEET", "127.0.0.1", other.port()));
                    }
                }
            }
            std::thread::sleep(PAUSE * 4);
            None
        });
    }

    pub(super) fn promote_in_cluster(&self, primary: &Node, replica: &Node) {
        let asked = Instant::now();
        let orderly = primary.is_answering() && replica.try_ask::<()>(("CLUSTER", "FAILOVER")).is_ok();
        until("the replica is promoted", || {
            // Nodes refuse a second vote on one shard for two node timeouts; by now the replica has caught up.
            if !orderly || asked.elapsed() > secs(2) {
                let _ = replica.try_ask::<()>(("CLUSTER", "FAILOVER", "TAKEOVER"));
            }
            // A takeover is undone if the replica had not yet heard of the latest epoch.
            replica.is_primary().then(|| self.await_agreement()).filter(|()| replica.is_primary())
        });
        if orderly {
            // Redis 6.2 stays paused for ten seconds, and confirms no write as a replica meanwhile.
            until("the old primary steps down", || primary.follows(replica).then_some(()));
            primary.tell(("CLIENT", "UNPAUSE"));
        }
    }
}

impl Migration {
    /// Moves one key of the slot.
    pub async fn move_key(&self, key: &str) {
        let (migration, key) = (self.clone(), key.as_bytes().to_vec());
        self.deployment.unblocked(move |_| migration.move_keys(&[key])).await;
    }

    /// Moves the remaining keys, hands the slot over, and waits until every node knows.
    pub async fn finish(self) {
        let deployment = self.deployment.clone();
        deployment.unblocked(move |_| self.hand_over()).await;
    }

    fn hand_over(&self) {
        loop {
            let keys: Vec<Vec<u8>> = self.from.ask(("CLUSTER", "GETKEYSINSLOT", self.slot, 500));
            if keys.is_empty() {
                break;
            }
            self.move_keys(&keys);
        }
        let assign = ("CLUSTER", "SETSLOT", self.slot, "NODE", self.to.id());
        let others = self.deployment.find_primaries().into_iter().filter(Node::is_answering);
        for primary in [self.to.clone(), self.from.clone()].into_iter().chain(others) {
            primary.tell(&assign);
        }
        self.deployment.await_agreement();
    }

    fn move_keys(&self, keys: &[Vec<u8>]) {
        let target = ("127.0.0.1", self.to.port(), "", 0, 30_000);
        self.from.tell(("MIGRATE", target, "AUTH2", ADMIN, ADMIN, "KEYS", keys));
    }
}

impl Node {
    fn id(&self) -> String {
        self.ask(("CLUSTER", "MYID"))
    }

    fn epoch(&self) -> Option<String> {
        let info: String = self.ask(("CLUSTER", "INFO"));
        info.lines().find(|line| line.starts_with("cluster_current_epoch")).map(str::to_owned)
    }

    fn knows(&self, roles: &[(String, bool)]) -> bool {
        let known: String = self.ask(("CLUSTER", "NODES"));
        roles.iter().all(|(id, primary)| {
            known.lines().any(|line| line.starts_with(id) && line.contains("master") == *primary)
        })
    }
}
