//! What to start.

use super::Deployment;
use crate::Certificates;
use crate::wait::unblock;

/// How servers are arranged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topology {
    /// One primary.
    Standalone,
    /// A primary and a replica, watched by three sentinels.
    Sentinel,
    /// Three shards.
    Cluster,
}

impl Topology {
    /// The topology that `REDKIT_TOPOLOGY` names; standalone by default.
    pub fn from_env() -> Topology {
        match std::env::var("REDKIT_TOPOLOGY").unwrap_or_default().as_str() {
            "" | "standalone" => Topology::Standalone,
            "sentinel" => Topology::Sentinel,
            "cluster" => Topology::Cluster,
            other => panic!("REDKIT_TOPOLOGY is {other:?}, not standalone, sentinel or cluster"),
        }
    }
}

/// The description of a [`Deployment`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Setup {
    pub(super) topology: Topology,
    pub(super) replicated: bool,
    pub(super) args: Vec<String>,
    /// How long a primary must be silent to be replaced. Long, so that a busy machine causes no failover.
    pub(super) detection_ms: u32,
    pub(super) sentinel_password: Option<String>,
    pub(super) tls: Option<Certificates>,
    pub(super) shared: bool,
}

impl Setup {
    /// Servers arranged as `topology`.
    pub fn new(topology: Topology) -> Setup {
        Setup {
            topology,
            replicated: topology == Topology::Sentinel,
            args: Vec::new(),
            detection_ms: 120_000,
            sentinel_password: None,
            tls: None,
            shared: false,
        }
    }

    /// Servers arranged as `REDKIT_TOPOLOGY` says.
    pub fn from_env() -> Setup {
        Setup::new(Topology::from_env())
    }

    /// One primary.
    pub fn standalone() -> Setup {
        Setup::new(Topology::Standalone)
    }

    /// A primary, a replica and three sentinels.
    pub fn sentinel() -> Setup {
        Setup::new(Topology::Sentinel)
    }

    /// Three primaries.
    pub fn cluster() -> Setup {
        Setup::new(Topology::Cluster)
    }

    /// Gives each primary a replica.
    pub fn replicated(self) -> Setup {
        Setup { replicated: true, ..self }
    }

    /// Adds command-line arguments for every server but the sentinels.
    pub fn args(mut self, args: &[&str]) -> Setup {
        self.args.extend(args.iter().map(|&arg| arg.to_owned()));
        self
    }

    /// Lets the deployment replace a primary by itself, after two seconds of silence.
    pub fn quick_detection(self) -> Setup {
        Setup { detection_ms: 2_000, ..self }
    }

    /// Gives the sentinels a password of their own. [`Deployment::url`] leaves it out.
    pub fn sentinel_password(self, password: &str) -> Setup {
        Setup { sentinel_password: Some(password.to_owned()), ..self }
    }

    /// Serves clients over TLS. To demand their certificate, add `--tls-auth-clients yes`.
    pub fn tls(self, certificates: &Certificates) -> Setup {
        Setup { tls: Some(certificates.clone()), ..self }
    }

    pub(crate) fn shared(self) -> Setup {
        Setup { shared: true, ..self }
    }

    /// Starts the servers and waits until they are ready and in step.
    pub async fn start(self) -> Deployment {
        unblock(move || Deployment::start(self)).await
    }
}
