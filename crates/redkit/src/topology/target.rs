//! What a URL says.

use std::fmt;
use std::path::PathBuf;

use redis::{ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo};
use url::Url;

use crate::error::{Error, Result};

const SENTINEL_PORT: u16 = 26379;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl Address {
    /// An address that the node here announced. It leaves the host out to mean its own.
    pub(crate) fn announced(&self, host: &str, port: u16) -> Self {
        let host = match self {
            Self::Tcp { host: own, .. } if host.is_empty() || host == "?" => own,
            _ => host.trim_matches(['[', ']']),
        };
        Self::Tcp { host: host.to_owned(), port }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

/// Whom to ask for the layout.
pub(crate) enum Seeds {
    /// A single server, or any node of a Cluster.
    Node(Address),
    Sentinels(Sentinels),
}

pub(crate) struct Sentinels {
    pub(super) addresses: Vec<Address>,
    pub(super) service: String,
    pub(super) login: RedisConnectionInfo,
}

impl fmt::Display for Seeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Node(address) => address.fmt(f),
            Self::Sentinels(sentinels) => write!(f, "the sentinels of {:?}", sentinels.service),
        }
    }
}

pub(crate) struct Target {
    pub(crate) seeds: Seeds,
    pub(crate) login: RedisConnectionInfo,
    pub(crate) tls: bool,
}

impl Target {
    /// No error quotes any part of the URL, since a mistyped one can have its password anywhere.
    pub(crate) fn parse(url: &str) -> Result<Self> {
        let (scheme, rest) = url.trim().split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "redis" | "valkey" => Self::node(&format!("redis:{rest}"), false),
            "rediss" | "valkeys" if rest.ends_with("#insecure") => {
                Err(bad_url("`#insecure` is not offered; trust the server's CA with `Builder::tls_ca`"))
            }
            "rediss" | "valkeys" => Self::node(&format!("redis:{rest}"), true),
            "redis+unix" | "valkey+unix" | "unix" => Self::node(&format!("redis+unix:{rest}"), false),
            "redis+sentinel" => Self::sentinels(rest, false),
            "rediss+sentinel" => Self::sentinels(rest, true),
            _ => Err(bad_url(
                "it must start with redis://, rediss://, redis+unix://, redis+sentinel:// or rediss+sentinel://",
            )),
        }
    }

    fn node(url: &str, tls: bool) -> Result<Self> {
        let (address, login) = read(Url::parse(url).map_err(bad_url)?)?;
        Ok(Self { seeds: Seeds::Node(address), login, tls })
    }

    /// Reads `//[user:password@]host:port,…/service[/db]` as one ordinary URL for each host.
    fn sentinels(rest: &str, tls: bool) -> Result<Self> {
        let no_service = || bad_url("a Sentinel URL is redis+sentinel://host:port[,host:port…]/service[/db]");
        let (authority, path) = rest.trim_start_matches('/').split_once('/').ok_or_else(no_service)?;
        let (user, hosts) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (service, db) = path.split_at(path.find(['/', '?']).unwrap_or(path.len()));
        if service.is_empty() {
            return Err(no_service());
        }
        let mut login = RedisConnectionInfo::default();
        let mut sentinels =
            Sentinels { addresses: Vec::new(), service: service.to_owned(), login: login.clone() };
        for host in hosts.split(',') {
            let mut url = Url::parse(&format!("redis://{user}@{}{db}", host.trim())).map_err(bad_url)?;
            url.set_port(url.port().or(Some(SENTINEL_PORT))).map_err(|()| no_service())?;
            for (setting, value) in url.query_pairs() {
                sentinels.login = match &*setting {
                    "sentinel_user" => sentinels.login.set_username(value),
                    "sentinel_password" => sentinels.login.set_password(value),
                    _ => return Err(bad_url("its only settings are sentinel_user and sentinel_password")),
                };
            }
            let address;
            (address, login) = read(url)?;
            sentinels.addresses.push(address);
        }
        Ok(Self { seeds: Seeds::Sentinels(sentinels), login, tls })
    }
}

fn read(url: Url) -> Result<(Address, RedisConnectionInfo)> {
    let info = url.into_connection_info().map_err(bad_url)?;
    let address = match info.addr() {
        ConnectionAddr::Tcp(host, port) => Address::Tcp { host: host.clone(), port: *port },
        ConnectionAddr::Unix(path) => Address::Unix(path.clone()),
        _ => return Err(bad_url("it names neither a host nor a socket")),
    };
    Ok((address, info.redis_settings().clone()))
}

fn bad_url(cause: impl fmt::Display) -> Error {
    Error::invalid(format_args!("the Redis URL is not valid: {cause}"))
}
