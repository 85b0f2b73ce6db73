//! The private servers that one row runs on.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rig::{Deployment, Match, Proxy, Rule, Setup};

use crate::load::Network;
use crate::meter::Meter;

/// Comes out as about a millisecond, because tokio's timer rounds up.
const DELAY: Duration = Duration::from_micros(200);

/// Dropping it stops the servers.
pub struct Site {
    pub url: String,
    pub meter: Arc<Meter>,
    _delay: Option<(Proxy, Rule)>,
    _servers: Deployment,
}

impl Site {
    #[tokio::main(flavor = "current_thread")]
    pub async fn start(network: Network) -> Result<Self> {
        let setup = match network {
            Network::Loopback | Network::Delayed => Setup::standalone(),
            Network::Replicated => Setup::standalone().replicated(),
            Network::Cluster => Setup::cluster(),
        };
        let servers = setup.start().await;
        let delay = (network == Network::Delayed).then(|| {
            let proxy = Proxy::new(&servers);
            let rule = proxy.delay_replies(Match::any(), DELAY);
            (proxy, rule)
        });
        let primaries = servers.primaries().await;
        Ok(Self {
            url: delay.as_ref().map_or_else(|| servers.url(), |(proxy, _)| proxy.url()),
            meter: Arc::new(Meter::connect(primaries.iter().map(|node| node.port()))?),
            _delay: delay,
            _servers: servers,
        })
    }
}
