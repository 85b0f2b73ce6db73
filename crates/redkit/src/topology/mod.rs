//! Which node serves a key, on one server, under Sentinel or in a Cluster.
//!
//! redis-rs speaks the protocol. Routing is done here, because its cluster client sends writes twice and
//! nothing in it follows a Sentinel failover.

mod cluster;
mod connection;
mod connector;
mod health;
mod mandate;
mod node;
mod sentinel;
mod slot;
mod subscription;
mod target;
#[cfg(feature = "tls")]
mod tls;
mod tracking;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use connection::{Connection, server_words};
pub use connector::Credentials;
pub(crate) use connector::{Connector, CredentialSource};
pub(crate) use health::{Eviction, Info};
pub(crate) use mandate::Mandate;
pub(crate) use node::Node;
pub(crate) use slot::{SLOTS, slot_of, tag_for};
pub(crate) use subscription::subscribe;
pub(crate) use target::{Address, Seeds, Target};
#[cfg(feature = "tls")]
pub(crate) use tls::TlsFiles;
pub(crate) use tracking::{Tracked, Tracker, Tracking};

use crate::error::{Error, ErrorKind, Result};

/// How often the layout and each primary are looked at while all is well.
const POLL: Duration = Duration::from_secs(1);
/// The least time between two looks, however many calls ask for one.
const POLL_GAP: Duration = Duration::from_millis(100);
/// How long to leave it before asking again for pushes that a server has refused.
const AFTER_REFUSAL: Duration = Duration::from_secs(30);

/// The primaries, and what each one serves.
pub(crate) struct Routes {
    pub(crate) primaries: Vec<Arc<Node>>,
    /// In a Cluster, each slot's place in `primaries`; a slot that nobody serves is out of range.
    pub(crate) owners: Option<Vec<u16>>,
}

/// The latest routes, or why there are none yet.
pub(crate) type View = Result<Arc<Routes>>;

/// Follows the layout for as long as it lives.
pub(crate) struct Topology {
    connector: Arc<Connector>,
    view: watch::Receiver<View>,
    doubt: watch::Sender<()>,
    pub(crate) mandate: Arc<Mandate>,
    watcher: AbortOnDropHandle<()>,
}

impl Topology {
    pub(crate) fn start(seeds: Seeds, connector: Connector, prefix: &str) -> Self {
        let connector = Arc::new(connector);
        let (publish, view) = watch::channel(Err(connector.silence(&seeds)));
        let (doubt, doubts) = watch::channel(());
        let (mandate, primaries) = (Arc::new(Mandate::new(view.clone(), connector.timeout)), HashMap::new());
        let board =
            Board { connector: connector.clone(), publish, doubts, mandate: mandate.clone(), primaries };
        let watcher = match seeds {
            Seeds::Node(address) => tokio::spawn(cluster::follow(address, board)),
            Seeds::Sentinels(sentinels) => {
                tokio::spawn(sentinel::follow(sentinels, prefix.to_owned(), board))
            }
        };
        Self { connector, view, doubt, mandate, watcher: AbortOnDropHandle::new(watcher) }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.connector.timeout
    }

    /// Changes after every look at the layout, also when it is the same as before.
    pub(crate) fn view(&self) -> watch::Receiver<View> {
        self.view.clone()
    }

    /// The routes, waiting for up to one timeout if there are none yet.
    pub(crate) async fn routes(&self) -> View {
        let mut view = self.view();
        let _ = tokio::time::timeout(self.timeout(), view.wait_for(is_final)).await;
        view.borrow().clone()
    }

    /// Waits for up to one timeout until the layout is known and a data node has accepted the login.
    pub(crate) async fn ready(&self) -> Result<()> {
        let deadline = Instant::now() + self.timeout();
        loop {
            let routes = self.routes().await?;
            // A slot map comes from a data node, but sentinels have logins of their own.
            let (None, [primary]) = (&routes.owners, routes.primaries.as_slice()) else { return Ok(()) };
            let answer = primary.ping(deadline).await.map(drop);
            if is_final(&answer) || Instant::now() + 2 * POLL_GAP >= deadline {
                return answer;
            }
            tokio::time::sleep(POLL_GAP).await;
        }
    }

    /// Asks every primary whether it is there, within one timeout.
    pub(crate) async fn ping(&self) -> Result<()> {
        let deadline = Instant::now() + self.timeout();
        let routes = self.routes().await?;
        let pings = routes.primaries.iter().map(|node| async move {
            match node.ping(deadline).await? {
                Some(words) => Err(Error::unavailable(format_args!("{} says: {words}", node.address()))),
                None => Ok(()),
            }
        });
        try_join_all(pings).await.map(drop)
    }

    /// True once it is known that this is no Cluster, so that one command may name any keys.
    pub(crate) fn is_one_server(&self) -> bool {
        self.view.borrow().as_ref().is_ok_and(|routes| routes.owners.is_none())
    }

    /// Asks for a look at the layout now, because something suggests that it has changed.
    pub(crate) fn doubt(&self) {
        self.doubt.send_replace(());
    }

    /// A node that a redirect names before the routes do.
    pub(crate) fn unlisted_node(&self, address: Address) -> Arc<Node> {
        Node::new(address, self.connector.clone())
    }

    pub(crate) fn stop(&self) {
        self.watcher.abort();
        self.mandate.waive();
    }
}

/// Whether waiting would not change this outcome.
fn is_final<T>(outcome: &Result<T>) -> bool {
    !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable)
}

/// Where a watcher posts what it finds. It also keeps each primary under watch.
struct Board {
    connector: Arc<Connector>,
    publish: watch::Sender<View>,
    doubts: watch::Receiver<()>,
    mandate: Arc<Mandate>,
    primaries: HashMap<Address, (Arc<Node>, AbortOnDropHandle<()>)>,
}

impl Board {
    /// The primary at `address` if it is known, so that its connection and history are kept.
    fn node(&self, address: &Address) -> Arc<Node> {
        match self.primaries.get(address) {
            Some((node, _)) => node.clone(),
            None => Node::new(address.clone(), self.connector.clone()),
        }
    }

    fn post(&mut self, primaries: Vec<Arc<Node>>, owners: Option<Vec<u16>>) {
        self.primaries.retain(|address, (node, _)| {
            let stays = primaries.iter().any(|primary| primary.address() == address);
            if !stays {
                tracing::info!(node = %address, "no longer a primary");
                node.depose();
                self.mandate.note_successor(Duration::ZERO);
            }
            stays
        });
        for node in &primaries {
            self.primaries.entry(node.address().clone()).or_insert_with(|| {
                (node.clone(), AbortOnDropHandle::new(tokio::spawn(node.clone().watch())))
            });
        }
        let _previous = self.publish.send_replace(Ok(Arc::new(Routes { primaries, owners })));
    }

    /// Those who decide on failovers have named the posted primaries, in answer to a question `asked` then.
    fn vouch(&self, asked: Instant) {
        self.primaries.values().for_each(|(node, _)| node.vouch());
        self.mandate.renew(asked);
    }

    /// Routes that were once known stay in use, since they are more likely right than none.
    fn post_failure(&self, error: Error) {
        tracing::debug!(%error, "could not read the layout");
        if self.publish.borrow().is_err() {
            let _previous = self.publish.send_replace(Err(error));
        }
    }
}

/// Waits until the next look is due. True if a doubt brought it forward.
async fn next_look(doubts: &mut watch::Receiver<()>, last_failed: bool) -> bool {
    tokio::time::sleep(POLL_GAP).await;
    let rest = if last_failed { POLL_GAP } else { POLL - POLL_GAP };
    tokio::time::timeout(rest, doubts.changed()).await.is_ok()
}
