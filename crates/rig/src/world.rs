//! What one test works in: servers, a prefix, and the audit at its end.

use std::ops::Deref;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use redkit::{Builder, Redkit};
use tokio::sync::OnceCell;

use crate::wait::unblock;
use crate::{Deployment, Proxy, Setup, Topology};

/// One test's servers and key prefix. It derefs to its [`Deployment`].
///
/// Dropping it fails the test if a key of the prefix has no expiry and is not [`permanent`](World::permanent).
#[derive(Debug)]
pub struct World {
    deployment: Deployment,
    prefix: String,
    permanent: Mutex<Vec<String>>,
    /// Kept so that a client's link does not depend on the test holding its proxy.
    proxies: Mutex<Vec<Proxy>>,
}

impl World {
    /// A world on the servers that this process's tests share, which therefore refuse to be harmed.
    ///
    /// With `REDKIT_ACL=least` they allow clients only what `docs/deployment.md` says that they need.
    pub async fn shared() -> World {
        static SHARED: OnceCell<Deployment> = OnceCell::const_new();
        let start = async || {
            let deployment = Setup::from_env().shared().start().await;
            if std::env::var("REDKIT_ACL").is_ok_and(|acl| acl == "least") {
                for server in deployment.servers() {
                    server.run(("ACL", "SETUSER", "default", "-@all", "resetkeys", least_acl())).await;
                }
            }
            deployment
        };
        World::on(SHARED.get_or_init(start).await.clone())
    }

    /// A world with servers of its own.
    pub async fn private() -> World {
        World::private_with(&[]).await
    }

    /// A world with servers of its own that take `args`, such as `["--maxmemory", "10mb"]`.
    pub async fn private_with(args: &[&str]) -> World {
        World::with(Setup::from_env().args(args)).await
    }

    /// A world of its own that can fail over: a Cluster with replicas in a Cluster run, or else Sentinel.
    pub async fn replicated() -> World {
        match Topology::from_env() {
            Topology::Cluster => World::with(Setup::cluster().replicated()).await,
            _ => World::with(Setup::sentinel()).await,
        }
    }

    /// A world with exactly these servers, whatever `REDKIT_TOPOLOGY` says.
    pub async fn with(setup: Setup) -> World {
        World::on(setup.start().await)
    }

    fn on(deployment: Deployment) -> World {
        static WORLDS: AtomicU32 = AtomicU32::new(0);
        let prefix = format!("test{:04}", WORLDS.fetch_add(1, Ordering::Relaxed));
        World { deployment, prefix, permanent: Mutex::default(), proxies: Mutex::default() }
    }

    /// The prefix that only this test uses.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }

    /// `rest` with the prefix and a colon in front.
    pub fn key(&self, rest: impl std::fmt::Display) -> String {
        format!("{}:{rest}", self.prefix)
    }

    /// A new client with default settings.
    pub async fn kit(&self) -> Redkit {
        self.builder().connect().await.expect("connect")
    }

    /// A new client with a long timeout, for more calls at once than a busy machine can answer in 2 s.
    pub async fn patient_kit(&self) -> Redkit {
        self.builder().timeout(crate::secs(30)).connect().await.expect("connect")
    }

    /// A builder for a client with other settings.
    pub fn builder(&self) -> Builder {
        Redkit::builder(&self.url(), &self.prefix)
    }

    /// A new client with default settings, behind a proxy of its own.
    pub async fn proxied(&self) -> (Redkit, Proxy) {
        self.proxied_with(|builder| builder).await
    }

    /// A new client behind a proxy of its own: `world.proxied_with(|client| client.timeout(limit))`.
    pub async fn proxied_with(&self, settings: impl FnOnce(Builder) -> Builder) -> (Redkit, Proxy) {
        let proxy = self.proxy();
        (settings(Redkit::builder(&proxy.url(), &self.prefix)).connect().await.expect("connect"), proxy)
    }

    /// A new proxy in front of every server, which lives as long as the world.
    pub fn proxy(&self) -> Proxy {
        let proxy = Proxy::new(&self.deployment);
        self.proxies.lock().unwrap().push(proxy.clone());
        proxy
    }

    /// Every key of the prefix, in full and sorted, but for the brief marks of replica confirmation, which
    /// only some topologies have.
    pub async fn keys(&self) -> Vec<String> {
        let (deployment, pattern) = (self.deployment.clone(), self.key("*"));
        let keys = unblock(move || deployment.lifetimes(&pattern)).await.into_keys();
        let mark = self.key("aux:confirm");
        keys.filter(|key| !key.starts_with(&mark)).collect()
    }

    /// Lets the keys that contain `text` stay without an expiry.
    pub fn permanent(&self, text: &str) {
        self.permanent.lock().unwrap().push(text.to_owned());
    }

    /// Panics if a key of the prefix has no expiry and is not [`permanent`](World::permanent).
    pub fn assert_keys_expire(&self) {
        let permanent = self.permanent.lock().unwrap();
        let mut keys = self.deployment.lifetimes(&self.key("*"));
        keys.retain(|key, left| *left == -1 && !permanent.iter().any(|text| key.contains(text)));
        let some: Vec<_> = keys.keys().take(10).collect();
        assert!(keys.is_empty(), "{} keys never expire, among them {some:?}", keys.len());
    }
}

/// The rules that the manual gives for the prefix `shop`, widened to every test's prefix.
fn least_acl() -> Vec<String> {
    let page = include_str!("../../../docs/deployment.md");
    let (_, command) = page.split_once("ACL SETUSER shop on >secret").expect("the manual's ACL");
    let rules = command.split_whitespace().take_while(|&word| word != "```");
    rules.map(|rule| rule.replace("shop:", "test*:")).collect()
}

impl Deref for World {
    type Target = Deployment;

    fn deref(&self) -> &Deployment {
        &self.deployment
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.assert_keys_expire();
        }
    }
}
