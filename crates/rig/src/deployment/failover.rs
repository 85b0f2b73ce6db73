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
        if self.topology() == Topology::Cluster {
            self.await_agreement();
        } else {
            let primary = self.find_primary(0);
            let strays =
                self.answering().into_iter().filter(|node| *node != primary && !node.follows(&primary));
            strays.for_each(|stray| stray.follow(&primary));
        }
        for replica in self.answering() {
            if let Some(primary) = self.answering().iter().find(|primary| replica.follows(primary)) {
                primary.await_replica();
            }
        }
    }
}

impl Node {
    pub(super) fn follow(&self, primary: &Node) {
        self.tell(("REPLICAOF", "127.0.0.1", primary.port()));
        self.tell(("CONFIG", "REWRITE"));
    }

    pub(super) fn await_replica(&self) {
        until("a replica confirms a write", || {
            // A Cluster node takes only some of these keys.
            let mut keys = (0..64).map(|number| format!("rig:{number}"));
            let confirmed = keys.find_map(|key| {
                let mut write = redis::pipe();
                write.set(&key, "").ignore().del(&key).ignore().cmd("WAIT").arg((1, 100));
                self.with_connection(|connection| write.query::<(u32,)>(connection)).ok()
            });
            (confirmed?.0 > 0).then_some(())
        });
    }
}
