//! Replication, and replacing a primary.

use super::{Deployment, Node, Topology, slot_of};
use crate::wait::until;

impl Deployment {
    /// Promotes the replica for `key`, and returns it once every running sentinel or node agrees.
    ///
    /// The old primary may be running, frozen or stopped. Under Sentinel a running one goes on accepting
    /// writes for some seconds. Call [`heal`](Deployment::heal) before failing over again.
    pub async fn fail_over(&self, key: &str) -> Node {
        let slot = slot_of(key);
        self.unblocked(move |deployment| {
            let primary = deployment.find_primary(slot);
            primary.assert_private();
            let replica = deployment.find_replica(&primary);
            match deployment.topology() {
                Topology::Standalone => panic!("only Sentinel and a Cluster can fail over"),
                Topology::Sentinel => deployment.promote_by_sentinel(&replica),
                Topology::Cluster => deployment.promote_in_cluster(&primary, &replica),
            }
            replica
        })
        .await
    }

    /// Kills the primary for `key`, then fails over as [`fail_over`](Deployment::fail_over) does.
    pub async fn fail_over_by_kill(&self, key: &str) -> Node {
        self.primary(key).await.stop();
        self.fail_over(key).await
    }

    /// Waits until the running servers agree on their roles and each replica confirms writes.
    pub(super) fn settle(&self) {
        // Roles are read anew in each round, since a failover that had begun can change them meanwhile.
        until("each replica confirms writes", || {
            if self.topology() == Topology::Cluster {
                self.await_agreement();
                return self.are_replicas_fed().then_some(());
            }
            let primary = self.undisputed_primary()?;
            let is_stray = |node: &Node| *node != primary && !node.follows(&primary);
            self.answering().into_iter().filter(is_stray).for_each(|stray| stray.follow(&primary));
            (self.are_replicas_fed() && self.undisputed_primary()? == primary).then_some(())
        });
    }

    fn undisputed_primary(&self) -> Option<Node> {
        self.are_sentinels_at_rest().then(|| self.find_primary(0))
    }

    fn are_replicas_fed(&self) -> bool {
        let nodes = self.answering();
        let mut followed = nodes.iter().filter(|primary| nodes.iter().any(|node| node.follows(primary)));
        followed.all(Node::feeds_a_replica)
    }
}

impl Node {
    pub(super) fn follow(&self, primary: &Node) {
        self.tell(("REPLICAOF", "127.0.0.1", primary.port()));
        self.tell(("CONFIG", "REWRITE"));
    }

    /// One confirmation is not enough: it may be for a write that came with the replica's first copy, and
    /// most servers then hold later writes back for up to a second.
    pub(super) fn feeds_a_replica(&self) -> bool {
        self.is_write_confirmed() && self.is_write_confirmed()
    }

    fn is_write_confirmed(&self) -> bool {
        // A Cluster node takes only some of these keys.
        let mut keys = (0..64).map(|number| format!("rig:{number}"));
        let confirmed = keys.find_map(|key| {
            let mut write = redis::pipe();
            write.set(&key, "").ignore().del(&key).ignore().cmd("WAIT").arg((1, 100));
            self.with_connection(|connection| write.query::<(u32,)>(connection)).ok()
        });
        confirmed.is_some_and(|(replicas,)| replicas > 0)
    }
}
