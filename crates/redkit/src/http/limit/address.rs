//! Which address a request is counted under.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use http::header::FORWARDED;
use http::{HeaderMap, HeaderName};

/// An IPv4 address however it is written, or the first address of an IPv6 /64.
pub(super) fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

/// The address that the outermost of `proxies` proxies added. The header is read from its end, so nothing
/// that a client put before can change how it is split.
pub(super) fn forwarded(headers: &HeaderMap, header: &HeaderName, proxies: usize) -> Option<IpAddr> {
    let lines = headers.get_all(header).into_iter().rev();
    let mut entries = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','));
    let mut entry = str::from_utf8(entries.nth(proxies.checked_sub(1)?)?).ok()?;
    if header == FORWARDED {
        let mut pairs = entry.rsplit(';').filter_map(|pair| pair.split_once('='));
        entry = pairs.find(|(name, _)| name.trim().eq_ignore_ascii_case("for"))?.1;
    }
    let entry = entry.trim().trim_matches('"');
    let with_port = entry.parse::<SocketAddr>().map(|address| address.ip());
    with_port.or_else(|_| entry.trim_matches(['[', ']']).parse()).ok()
}
