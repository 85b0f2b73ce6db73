//! One server of a deployment.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{fmt, fs};

use nix::sys::signal::{SigSet, Signal};
use redis::{Cmd, Connection, ConnectionLike, FromRedisValue, RedisResult, ToRedisArgs, Value};

use super::Setup;
use crate::child::signal;
use crate::process::{Port, Process};
use crate::wait::{PATIENCE, unblock, until};

/// The name and password of the rig's own user, so that tests can restrict the default one.
pub(super) const ADMIN: &str = "rig";

/// What a restarted server remembers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Data {
    /// Every key.
    Kept,
    /// Nothing.
    Lost,
}

/// A port for clients, with the one 10,000 above it, where a Cluster node gossips.
pub(super) struct Ports {
    pub(super) client: Port,
    gossip: Port,
}

impl Ports {
    pub(super) fn reserve() -> Ports {
        loop {
            let client = Port::reserve(0).expect("a free port");
            if let Some(Ok(gossip)) = client.number.checked_add(10_000).map(Port::reserve) {
                return Ports { client, gossip };
            }
        }
    }
}

/// One server process: a primary, a replica or a sentinel.
#[derive(Clone)]
pub struct Node(Arc<Inner>);

struct Inner {
    port: u16,
    /// Where the rig connects. It differs from `port` only when that speaks TLS.
    plain_port: u16,
    args: Vec<String>,
    shared: bool,
    process: Mutex<Process>,
    answering: AtomicBool,
    /// Blocking connections, because a shared server outlives each test's runtime.
    idle: Mutex<Vec<Connection>>,
    _reserved: Vec<Port>,
}

impl Node {
    pub(super) fn launch(setup: &Setup, ports: Ports, config: &str, args: &[String]) -> Node {
        let port = ports.client.number;
        let mut config = format!("user {ADMIN} on >{ADMIN} ~* &* +@all\n{config}");
        let mut reserved = vec![ports.gossip];
        let mut plain = ports.client;
        if setup.tls.is_some() {
            reserved.push(std::mem::replace(&mut plain, Port::reserve(0).expect("a free port")));
            config += &format!(
                "tls-port {port}\ntls-cert-file server.pem\ntls-key-file key.pem\n\
                 tls-ca-cert-file authority.pem\ntls-auth-clients no\ntls-replication yes\ntls-cluster yes\n"
            );
        }
        let plain_port = plain.number;
        let process = Process::new(plain, &config).expect("prepare a server");
        if let Some(tls) = &setup.tls {
            let files = [
                ("server.pem", &tls.server),
                ("key.pem", &tls.server_key),
                ("authority.pem", &tls.authority),
            ];
            for (name, pem) in files {
                fs::write(process.folder.path().join(name), pem).expect("write a certificate");
            }
        }
        let node = Node(Arc::new(Inner {
            port,
            plain_port,
            args: args.to_vec(),
            shared: setup.shared,
            process: Mutex::new(process),
            answering: AtomicBool::new(false),
            idle: Mutex::default(),
            _reserved: reserved,
        }));
        node.revive();
        node
    }

    /// The loopback port that clients use.
    pub fn port(&self) -> u16 {
        self.0.port
    }

    /// Whether the server is neither stopped nor frozen.
    pub fn is_answering(&self) -> bool {
        self.0.answering.load(Ordering::SeqCst)
    }

    /// Runs a command on this very server and ignores its reply: `node.run(("CONFIG", "SET", "hz", 50))`.
    pub async fn run(&self, command: impl ToRedisArgs) {
        self.query::<Value>(command).await;
    }

    /// Runs a command on this very server and converts its reply.
    pub async fn query<T: FromRedisValue + Send + 'static>(&self, command: impl ToRedisArgs) -> T {
        let (node, command) = (self.clone(), command.to_redis_args());
        unblock(move || node.ask(command)).await
    }

    /// One field of `INFO`, such as `connected_clients`.
    pub async fn info(&self, field: &'static str) -> String {
        let node = self.clone();
        unblock(move || node.field("everything", field)).await.unwrap_or_else(|| panic!("no {field} in INFO"))
    }

    /// Kills the server, which loses its data. Its port stays reserved.
    pub fn stop(&self) {
        self.assert_private();
        self.0.answering.store(false, Ordering::SeqCst);
        self.0.process.lock().unwrap().stop();
        self.0.idle.lock().unwrap().clear();
        self.forget_snapshot();
    }

    /// Starts a stopped server, on its old port and in its old role.
    pub async fn start(&self) {
        let node = self.clone();
        unblock(move || node.revive()).await;
    }

    /// Suspends the server: its sockets stay open, and nothing is answered.
    pub fn freeze(&self) {
        self.assert_private();
        self.0.answering.store(false, Ordering::SeqCst);
        signal(self.0.process.lock().unwrap().server.as_ref().expect("a running server"), Signal::SIGSTOP);
    }

    /// Lets a frozen server go on.
    pub fn thaw(&self) {
        signal(self.0.process.lock().unwrap().server.as_ref().expect("a frozen server"), Signal::SIGCONT);
        self.0.answering.store(true, Ordering::SeqCst);
    }

    pub(super) fn assert_private(&self) {
        assert!(!self.0.shared, "other tests use these servers: ask for `World::private()`");
    }

    pub(super) fn has_port(&self, port: u16) -> bool {
        port == self.0.port || port == self.0.plain_port
    }

    /// Starts or thaws the server, whichever it needs.
    pub(super) fn revive(&self) {
        let mut process = self.0.process.lock().unwrap();
        match &process.server {
            Some(server) => signal(server, Signal::SIGCONT),
            None => process.start(&self.0.args).unwrap_or_else(|error| panic!("{error}")),
        }
        self.0.answering.store(true, Ordering::SeqCst);
    }

    pub(super) fn restart(&self, data: Data) {
        self.assert_private();
        match data {
            Data::Kept => {
                self.tell("SAVE");
                self.0.process.lock().unwrap().stop();
            }
            Data::Lost => self.stop(),
        }
        self.revive();
    }

    fn forget_snapshot(&self) {
        let _ = fs::remove_file(self.0.process.lock().unwrap().folder.path().join("dump.rdb"));
    }

    pub(super) fn with_connection<T>(
        &self,
        work: impl FnOnce(&mut Connection) -> RedisResult<T>,
    ) -> RedisResult<T> {
        // Once tokio listens for children that end, their signal would interrupt a read that has a timeout.
        SigSet::from(Signal::SIGCHLD).thread_block().expect("block a signal");
        let idle = self.0.idle.lock().unwrap().pop();
        let mut connection = match idle.and_then(|mut idle| idle.check_connection().then_some(idle)) {
            Some(connection) => connection,
            None => {
                let url = format!("redis://{ADMIN}:{ADMIN}@127.0.0.1:{}", self.0.plain_port);
                redis::Client::open(url)?.get_connection_with_timeout(PATIENCE)?
            }
        };
        connection.set_read_timeout(Some(PATIENCE))?;
        let outcome = work(&mut connection);
        self.0.idle.lock().unwrap().push(connection);
        outcome
    }

    pub(super) fn try_ask<T: FromRedisValue>(&self, command: impl ToRedisArgs) -> RedisResult<T> {
        self.with_connection(|connection| Cmd::new().arg(command).query(connection))
    }

    pub(super) fn ask<T: FromRedisValue>(&self, command: impl ToRedisArgs) -> T {
        let command = command.to_redis_args();
        // Whenever a replica takes a copy, its primary saves for a moment, and then it loads.
        let is_copying = |error: &redis::RedisError| {
            error.code() == Some("LOADING") || error.to_string().contains("save already in progress")
        };
        let is_final = |reply: &RedisResult<T>| !reply.as_ref().is_err_and(is_copying);
        until("the server has saved or loaded", || Some(self.try_ask(&command)).filter(is_final))
            .unwrap_or_else(|error| panic!("{} on {self:?}: {error}", describe(&command)))
    }

    pub(super) fn tell(&self, command: impl ToRedisArgs) {
        self.ask::<Value>(command);
    }

    pub(super) fn field(&self, section: &str, name: &str) -> Option<String> {
        let info: String = self.try_ask(("INFO", section)).ok()?;
        info.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.to_owned()))
    }

    pub(super) fn is_primary(&self) -> bool {
        self.field("replication", "role").is_some_and(|role| role == "master")
    }

    pub(super) fn follows(&self, primary: &Node) -> bool {
        self.field("replication", "master_port") == Some(primary.port().to_string())
    }
}

pub(super) fn describe(command: &[Vec<u8>]) -> String {
    String::from_utf8_lossy(&command.join(&b' ')).chars().take(200).collect()
}

impl PartialEq for Node {
    fn eq(&self, other: &Node) -> bool {
        self.port() == other.port()
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "127.0.0.1:{}", self.port())
    }
}
