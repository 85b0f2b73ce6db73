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
        let (scheme, rest) = url.trim_start_matches('\u{feff}').trim().split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "redis" | "valkey" => Self::node(rest, false),
            "rediss" | "valkeys" if rest.ends_with("#insecure") => {
                Err(bad_url("`#insecure` is not offered; trust the server's CA with `Builder::tls_ca`"))
            }
            "rediss" | "valkeys" => Self::node(rest, true),
            "redis+unix" | "valkey+unix" | "unix" => Self::socket(rest),
            "redis+sentinel" => Self::sentinels(rest, false),
            "rediss+sentinel" => Self::sentinels(rest, true),
            _ => Err(bad_url(
                "it must start with redis://, rediss://, redis+unix://, redis+sentinel:// or rediss+sentinel://",
            )),
        }
    }

    fn node(rest: &str, tls: bool) -> Result<Self> {
        let (authority, tail) = split_authority(rest, ['/', '?', '#']);
        check_no_stray_login(tail)?;
        if authority.rsplit('@').next().is_some_and(|host| host.contains(',')) {
            return Err(bad_url("it names one node, and the rest of a Cluster is found from there"));
        }
        let (address, login) = read(Url::parse(&format!("redis:{rest}")).map_err(bad_url)?, &["protocol"])?;
        Ok(Self { seeds: Seeds::Node(address), login, tls })
    }

    fn socket(rest: &str) -> Result<Self> {
        let url = Url::parse(&format!("redis+unix:{rest}")).map_err(bad_url)?;
        let (address, login) = read(url, &["db", "user", "pass", "protocol"])?;
        Ok(Self { seeds: Seeds::Node(address), login, tls: false })
    }

    /// Reads `//[user:password@]host:port,…/service[/db]` as one ordinary URL for each host.
    fn sentinels(rest: &str, tls: bool) -> Result<Self> {
        let no_service = || bad_url("a Sentinel URL is redis+sentinel://host:port[,host:port…]/service[/db]");
        let (authority, path) = split_authority(rest, ['/']);
        check_no_stray_login(path.split('?').next().unwrap_or_default())?;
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
                    _ => sentinels.login,
                };
            }
            let address;
            (address, login) = read(url, &["sentinel_user", "sentinel_password"])?;
            sentinels.addresses.push(address);
        }
        Ok(Self { seeds: Seeds::Sentinels(sentinels), login, tls })
    }
}

fn split_authority<const N: usize>(rest: &str, ends: [char; N]) -> (&str, &str) {
    let rest = rest.trim_start_matches('/');
    rest.split_once(ends).unwrap_or((rest, ""))
}

/// An `@` behind the host means that what was taken for the host is part of a login.
fn check_no_stray_login(tail: &str) -> Result<()> {
    if tail.contains('@') {
        return Err(bad_url("percent-encode any `/`, `?` or `#` in the user name and password"));
    }
    Ok(())
}

/// A setting that is not `known` is an error, since ignoring one such as `db` would go unnoticed.
fn read(url: Url, known: &[&str]) -> Result<(Address, RedisConnectionInfo)> {
    if url.query_pairs().any(|(setting, _)| !known.contains(&&*setting)) {
        return Err(bad_url(format_args!("its only settings after `?` are: {}", known.join(", "))));
    }
    let info = url.into_connection_info().map_err(bad_url)?;
    if info.redis_settings().db() < 0 {
        return Err(bad_url("the database number is negative"));
    }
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
