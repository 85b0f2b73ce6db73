//! The sentinels of a deployment.

use std::collections::HashMap;

use super::node::{ADMIN, Ports};
use super::{Deployment, Node};
use crate::wait::until;

pub(super) const SERVICE: &str = "main";

impl Deployment {
    pub(super) fn launch_sentinels(&self, primary: &Node, replica: &Node) {
        until("the replica confirms writes", || primary.feeds_a_replica().then_some(()));
        let setup = &self.0.setup;
        let ports = [(); 3].map(|()| Ports::reserve());
        let numbers = ports.each_ref().map(|ports| ports.client.number);
        for own in ports {
            // Told of each other and of the replica, they need no seconds to find out.
            let mut config = format!(
                "sentinel myid {:040}\nsentinel monitor {SERVICE} 127.0.0.1 {} 2\n\
                 sentinel known-replica {SERVICE} 127.0.0.1 {}\n\
                 sentinel down-after-milliseconds {SERVICE} {}\nsentinel failover-timeout {SERVICE} 5000\n\
                 sentinel auth-user {SERVICE} {ADMIN}\nsentinel auth-pass {SERVICE} {ADMIN}\n\
                 sentinel sentinel-user {ADMIN}\nsentinel sentinel-pass {ADMIN}\n",
                own.client.number,
                primary.port(),
                replica.port(),
                setup.detection_ms,
            );
            for other in numbers.into_iter().filter(|&other| other != own.client.number) {
                config += &format!("sentinel known-sentinel {SERVICE} 127.0.0.1 {other} {other:040}\n");
            }
            if let Some(password) = &setup.sentinel_password {
                config += &format!("requirepass {password}\n");
            }
            let sentinel = Node::launch(setup, own, &config, &["--sentinel".to_owned()]);
            self.0.sentinels.lock().unwrap().push(sentinel);
        }
    }

    /// The primary that most running sentinels name. With none running, the server that acts as one.
    pub(super) fn named_primary(&self) -> Node {
        let named = self.named_primaries();
        let most_named = named.iter().max_by_key(|&node| named.iter().filter(|&other| other == node).count());
        most_named
            .cloned()
            .or_else(|| self.answering().into_iter().find(Node::is_primary))
            .expect("a primary")
    }

    /// Whether none of the running sentinels is failing over, and all name the same primary.
    pub(super) fn are_sentinels_at_rest(&self) -> bool {
        let is_failing_over = |sentinel: Node| {
            let state: HashMap<String, String> = sentinel.ask(("SENTINEL", "MASTER", SERVICE));
            state["flags"].contains("failover_in_progress")
        };
        !self.sentinels().into_iter().filter(Node::is_answering).any(is_failing_over)
            && self.named_primaries().windows(2).all(|pair| pair[0] == pair[1])
    }

    fn named_primaries(&self) -> Vec<Node> {
        let named = |sentinel: Node| {
            let (_, port): (String, u16) = sentinel.ask(("SENTINEL", "GET-MASTER-ADDR-BY-NAME", SERVICE));
            self.server_at(port).expect("a sentinel names a known server")
        };
        self.sentinels().into_iter().filter(Node::is_answering).map(named).collect()
    }

    pub(super) fn promote_by_sentinel(&self, replica: &Node) {
        let leader = self.sentinels().into_iter().find(Node::is_answering).expect("a running sentinel");
        until("the sentinels promote the replica", || {
            let named = self.named_primaries();
            if !named.contains(replica) {
                // Refused while a failover runs, or until the sentinel has heard from the replica.
                let _ = leader.try_ask::<()>(("SENTINEL", "FAILOVER", SERVICE));
            }
            named.iter().all(|node| node == replica).then_some(())
        });
    }
}
