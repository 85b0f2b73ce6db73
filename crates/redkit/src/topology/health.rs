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

/// The text of an `INFO` reply.
pub(crate) struct Info<'a>(pub(crate) &'a str);

impl Info<'_> {
    pub(crate) fn field(&self, name: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
    }

    pub(crate) fn is_replica(&self) -> Option<bool> {
        self.field("role").map(|role| role != "master")
    }

    pub(crate) fn has_replica(&self) -> bool {
        self.0.contains("state=online")
    }

    pub(crate) fn eviction(&self) -> Option<Eviction> {
        let policy = self.field("maxmemory_policy")?;
        (policy != "noeviction" && self.field("maxmemory")? != "0")
            .then(|| Eviction { policy: policy.to_owned() })
    }
}

#[derive(Default)]
enum Replicas {
    #[default]
    NotExpected,
    Present,
    /// The sentinels or the slot map have one, which the node has not shown yet.
    ReportedSince(Instant),
    MissingSince(Instant),
}

#[derive(Default)]
pub(crate) struct Health {
    pub(crate) eviction: Option<Eviction>,
    /// Sentinel or the Cluster has named another primary in this one's place.
    pub(crate) deposed: bool,
    pub(super) is_replica: bool,
    /// The working replicas that the sentinels last agreed on, any of which they might promote. Until they
    /// have agreed, all that one of them lists.
    pub(super) candidates: usize,
    replicas: Replicas,
}

impl Health {
    pub(crate) fn expects_replica(&self) -> bool {
        !matches!(self.replicas, Replicas::NotExpected)
    }

    /// Reads the `replication` or the `memory` section of `INFO`.
    pub(super) fn read_info(&mut self, info: &str) {
        let info = Info(info);
        if let Some(is_replica) = info.is_replica() {
            self.is_replica = is_replica;
            self.saw_replicas(!is_replica && info.has_replica());
            // The reported replica is there, and is still being sent its first copy.
            if matches!(self.replicas, Replicas::ReportedSince(_)) && info.field("slave0").is_some() {
                self.replicas = Replicas::NotExpected;
            }
        }
        if info.field("maxmemory_policy").is_some() {
            self.eviction = info.eviction();
        }
    }

    pub(super) fn saw_replicas(&mut self, any: bool) {
        match self.replicas {
            _ if any => self.replicas = Replicas::Present,
            Replicas::Present => self.replicas = Replicas::MissingSince(Instant::now()),
            Replicas::NotExpected | Replicas::ReportedSince(_) | Replicas::MissingSince(_) => {}
        }
    }

    /// Takes another's word for a replica that the node does not show. To a client that starts during a
    /// failover, a deposed primary would else look like one that never had a replica.
    pub(super) fn expect_replica(&mut self) {
        if !self.expects_replica() {
            self.replicas = Replicas::ReportedSince(Instant::now());
        }
    }

    pub(super) fn vouch(&mut self, node: &Address) {
        if let Replicas::ReportedSince(since) | Replicas::MissingSince(since) = self.replicas
            && since.elapsed() >= REPLICA_GRACE
        {
            tracing::warn!(%node, "no replica for 30 s: writes now count without a replica's confirmation");
            self.replicas = Replicas::NotExpected;
        }
    }
}
