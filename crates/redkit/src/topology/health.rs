//! What is known of a server: whether it has replicas to wait for, and whether it evicts keys.

use std::time::{Duration, Instant};

use super::target::Address;

/// How long writes go on waiting for a replica that has gone. A deposed primary has no replicas either,
/// and still accepts writes, so the rule cannot lapse at once.
const REPLICA_GRACE: Duration = Duration::from_secs(30);

/// A memory limit with a policy that evicts.
#[derive(Clone, Debug)]
pub(crate) struct Eviction {
    pub(crate) policy: String,
}

impl Eviction {
    /// The `volatile-` policies take only keys that expire.
    pub(crate) fn takes_permanent_keys(&self) -> bool {
        !self.policy.starts_with("volatile-")
    }
}

#[derive(Default)]
enum Replicas {
    #[default]
    NotExpected,
    Present,
    MissingSince(Instant),
}

#[derive(Default)]
pub(crate) struct Health {
    pub(crate) eviction: Option<Eviction>,
    /// Sentinel or the Cluster has named another primary in this one's place.
    pub(crate) deposed: bool,
    pub(super) is_replica: bool,
    replicas: Replicas,
}

impl Health {
    pub(crate) fn expects_replica(&self) -> bool {
        !matches!(self.replicas, Replicas::NotExpected)
    }

    /// Reads the `replication` or the `memory` section of `INFO`.
    pub(super) fn read_info(&mut self, info: &str) {
        let field = |name: &str| info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        if let Some(role) = field("role") {
            self.is_replica = role != "master";
            self.saw_replicas(!self.is_replica && info.contains("state=online"));
        }
        if let Some(policy) = field("maxmemory_policy") {
            let evicts = policy != "noeviction" && field("maxmemory").is_some_and(|limit| limit != "0");
            self.eviction = evicts.then(|| Eviction { policy: policy.to_owned() });
        }
    }

    pub(super) fn saw_replicas(&mut self, any: bool) {
        match self.replicas {
            _ if any => self.replicas = Replicas::Present,
            Replicas::Present => self.replicas = Replicas::MissingSince(Instant::now()),
            Replicas::NotExpected | Replicas::MissingSince(_) => {}
        }
    }

    pub(super) fn vouch(&mut self, node: &Address) {
        if matches!(self.replicas, Replicas::MissingSince(since) if since.elapsed() >= REPLICA_GRACE) {
            tracing::warn!(%node, "no replica for 30 s: writes now count without a replica's confirmation");
            self.replicas = Replicas::NotExpected;
        }
    }
}
