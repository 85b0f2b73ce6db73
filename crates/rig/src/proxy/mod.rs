//! A proxy that breaks one client's link to its servers, in exactly the way a test asks.

mod connection;
mod resp;
mod rule;

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use rule::{Action, Armed, Stage};
pub use rule::{Match, Request, Rule};
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::{Deployment, Node};

/// Apart from the tests' runtimes, so that a busy or blocked test does not stall its own network.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("a runtime")
});

/// A faulty network between a client and every server of a deployment. It ends with its last clone.
///
/// It listens once for each server and rewrites the addresses in replies, so that a Cluster or Sentinel client
/// never finds a way round it. A connection keeps its order: what is held or delayed holds up what follows.
#[derive(Clone, Debug)]
pub struct Proxy(Arc<Owner>);

#[derive(Debug)]
struct Owner(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    deployment: Deployment,
    /// The listening port for each server's port.
    listeners: Mutex<HashMap<u16, u16>>,
    rules: Mutex<Vec<Arc<Armed>>>,
    link: watch::Sender<Link>,
    connections: AtomicU64,
}

#[derive(Debug, Default)]
struct Link {
    /// Connections numbered below this are closed.
    closed_below: u64,
    subscribers_closed_below: u64,
    cut: bool,
    cut_ports: Vec<u16>,
    swallowing: bool,
    ended: bool,
}

impl Proxy {
    /// A proxy that passes everything on. Tests get theirs from [`World::proxied`](crate::World::proxied).
    pub fn new(deployment: &Deployment) -> Proxy {
        Proxy(Arc::new(Owner(Arc::new(Shared {
            deployment: deployment.clone(),
            listeners: Mutex::default(),
            rules: Mutex::default(),
            link: watch::Sender::default(),
            connections: AtomicU64::new(0),
        }))))
    }

    /// The deployment's URL, through this proxy.
    pub fn url(&self) -> String {
        self.shared().deployment.url_through(|node| self.shared().listener_for(node.port()))
    }

    /// Notes matching requests, and does them no harm.
    pub fn record(&self, matching: impl Into<Match>) -> Rule {
        self.arm(Stage::Request, Action::Record, matching, usize::MAX)
    }

    /// Closes the connection in place of passing on the next matching request.
    pub fn drop_request(&self, matching: impl Into<Match>) -> Rule {
        self.arm(Stage::Request, Action::Close, matching, 1)
    }

    /// Lets the server run the next matching request, then closes the connection in place of replying.
    ///
    /// Like every rule for replies, it passes over `NOSCRIPT`, `MOVED`, `ASK` and `TRYAGAIN`: nothing ran.
    pub fn drop_reply(&self, matching: impl Into<Match>) -> Rule {
        self.arm(Stage::Reply, Action::Close, matching, 1)
    }

    /// As [`drop_reply`](Proxy::drop_reply), for every matching request.
    pub fn drop_replies(&self, matching: impl Into<Match>) -> Rule {
        self.arm(Stage::Reply, Action::Close, matching, usize::MAX)
    }

    /// Keeps matching requests from the server until release. They arrive then even if the client has left.
    pub fn hold_requests(&self, matching: impl Into<Match>) -> Rule {
        self.arm(Stage::Request, Action::Hold, matching, usize::MAX)
    }

    /// Lets the server run matching requests, and keeps the replies from the client until release.
    pub fn hold_replies(&self, matching: impl Into<Match>) -> Rule {
        self.arm(Stage::Reply, Action::Hold, matching, usize::MAX)
    }

    /// Makes matching requests late.
    pub fn delay_requests(&self, matching: impl Into<Match>, delay: Duration) -> Rule {
        self.arm(Stage::Request, Action::Delay(delay), matching, usize::MAX)
    }

    /// Makes the replies to matching requests late.
    pub fn delay_replies(&self, matching: impl Into<Match>, delay: Duration) -> Rule {
        self.arm(Stage::Reply, Action::Delay(delay), matching, usize::MAX)
    }

    /// Makes messages and invalidations late. Replies overtake them.
    pub fn delay_pushes(&self, delay: Duration) -> Rule {
        self.arm(Stage::Push, Action::Delay(delay), Match::any(), usize::MAX)
    }

    /// Loses messages and invalidations, and leaves the connection open.
    pub fn drop_pushes(&self) -> Rule {
        self.arm(Stage::Push, Action::Discard, Match::any(), usize::MAX)
    }

    /// Closes the connections that have subscribed to a channel, and any that tries to until release.
    pub fn cut_subscribers(&self) -> Rule {
        let subscribing = Match::when(connection::subscribes);
        let rule = self.arm(Stage::Request, Action::Close, subscribing, usize::MAX);
        self.shared().link.send_modify(|link| link.subscribers_closed_below = self.shared().opened());
        rule
    }

    /// Closes every connection once. New ones work.
    pub fn close_connections(&self) {
        self.shared().link.send_modify(|link| link.closed_below = self.shared().opened());
    }

    /// Closes every connection, and each new one, until [`restore`](Proxy::restore).
    pub fn cut(&self) {
        self.shared().link.send_modify(|link| link.cut = true);
        self.close_connections();
    }

    /// As [`cut`](Proxy::cut), for one server.
    pub fn cut_node(&self, node: &Node) {
        self.shared().link.send_modify(|link| link.cut_ports.push(node.port()));
    }

    /// Loses every byte and closes nothing, until [`restore`](Proxy::restore). A connection that has lost a
    /// byte stays silent for good, as it would behind a firewall that forgot it.
    pub fn swallow(&self) {
        self.shared().link.send_modify(|link| link.swallowing = true);
    }

    /// Ends [`cut`](Proxy::cut), [`cut_node`](Proxy::cut_node) and [`swallow`](Proxy::swallow).
    pub fn restore(&self) {
        self.shared().link.send_modify(|link| {
            (link.cut, link.swallowing) = (false, false);
            link.cut_ports.clear();
        });
    }

    fn arm(&self, stage: Stage, action: Action, matching: impl Into<Match>, most_hits: usize) -> Rule {
        let armed = Arc::new(Armed::new(stage, action, matching.into(), most_hits));
        let mut rules = self.shared().rules.lock().unwrap();
        rules.retain(|rule| !rule.is_lifted());
        rules.push(armed.clone());
        Rule(armed)
    }

    fn shared(&self) -> &Arc<Shared> {
        &self.0.0
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.link.send_modify(|link| link.ended = true);
    }
}

impl Shared {
    fn opened(&self) -> u64 {
        self.connections.load(std::sync::atomic::Ordering::SeqCst)
    }

    fn striking(&self, stage: Stage, request: &Request) -> Vec<Arc<Armed>> {
        self.rules.lock().unwrap().iter().filter(|rule| rule.strikes(stage, request)).cloned().collect()
    }

    /// The port that stands in for `port`, if that is a server's.
    fn stand_in(self: &Arc<Self>, port: u16) -> Option<u16> {
        let mut nodes = self.deployment.servers().into_iter().chain(self.deployment.sentinels());
        nodes.any(|node| node.port() == port).then(|| self.listener_for(port))
    }

    fn listener_for(self: &Arc<Self>, port: u16) -> u16 {
        *self.listeners.lock().unwrap().entry(port).or_insert_with(|| {
            let _inside = RUNTIME.enter();
            let socket = TcpSocket::new_v4().expect("a socket");
            socket.bind((Ipv4Addr::LOCALHOST, 0).into()).expect("a free port");
            let listener = socket.listen(1_024).expect("listen");
            let own_port = listener.local_addr().expect("a bound port").port();
            RUNTIME.spawn(connection::accept(self.clone(), listener, port));
            own_port
        })
    }
}
