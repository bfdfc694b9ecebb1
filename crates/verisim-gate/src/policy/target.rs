//! Where a connection is to go, in one spelling.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use verisim_world::network::Port;

use super::address;

const NAME_BYTES_MAX: usize = 253;
const LABEL_BYTES_MAX: usize = 63;
pub(super) const LOCALHOST: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

/// A host and a port. It prints as `host:port`, which is also the rule that grants it and is plain ASCII.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    pub(super) host: Host,
    port: Port,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Host {
    Name(String),
    Address(IpAddr),
}

/// Why some text names no host or port.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct HostError(pub(super) &'static str);

impl Target {
    /// `host` is a name or an address, with or without brackets.
    ///
    /// # Errors
    /// If it is neither, or the port is 0.
    pub fn new(host: &str, port: Port) -> Result<Self, HostError> {
        let host = match Host::parse(host)? {
            Host::Address(written) => Host::Address(address::canonical(written)),
            name @ Host::Name(_) => name,
        };
        if port == 0 {
            Err(BAD_PORT)
        } else {
            Ok(Self { host, port })
        }
    }

    /// The name in lower case without a final dot, or the address without brackets.
    pub fn host(&self) -> String {
        match &self.host {
            Host::Name(name) => name.clone(),
            Host::Address(address) => address.to_string(),
        }
    }

    /// The port.
    pub fn port(&self) -> Port {
        self.port
    }

    /// The addresses that need no resolver: the one written, or those of `localhost`. Otherwise none.
    pub fn known_addresses(&self) -> &[IpAddr] {
        match &self.host {
            Host::Address(address) => std::slice::from_ref(address),
            Host::Name(name) if name == "localhost" => &LOCALHOST,
            Host::Name(_) => &[],
        }
    }
}

impl From<SocketAddr> for Target {
    fn from(socket: SocketAddr) -> Self {
        Self {
            host: Host::Address(address::canonical(socket.ip())),
            port: socket.port(),
        }
    }
}

impl FromStr for Target {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        let (host, port) = split_port(text)?;
        Self::new(
            host,
            parse_port(port.ok_or(HostError("it has no port; write HOST:PORT"))?)?,
        )
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.host {
            Host::Name(name) => write!(f, "{name}:{}", self.port),
            Host::Address(address) => SocketAddr::new(*address, self.port).fmt(f),
        }
    }
}

impl Host {
    pub(super) fn parse(text: &str) -> Result<Self, HostError> {
        if text.contains([':', '[']) {
            let long = without_brackets(text).parse::<Ipv6Addr>();
            return long
                .map(|long| Self::Address(long.into()))
                .map_err(|_| BAD_V6);
        }
        if !text.is_ascii() {
            return Err(HostError(
                "the name is not ASCII; write an international name in its `xn--` form",
            ));
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            (1..=LABEL_BYTES_MAX).contains(&label.len())
                && !label.starts_with('-')
                && label
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if name.len() > NAME_BYTES_MAX || !name.split('.').all(is_label) {
            return Err(HostError(
                "a host is letters, digits and hyphens between dots, as in api.example.com:443",
            ));
        }
        if !address::ends_in_number(&name) {
            return Ok(Self::Name(name));
        }
        let short = address::parse_v4(&name)
            .ok_or(HostError("an IPv4 address is four numbers from 0 to 255"))?;
        Ok(Self::Address(short.into()))
    }
}

const BAD_PORT: HostError = HostError("a port is one number from 1 to 65535");
const BAD_V6: HostError =
    HostError("write one host and one port, and an IPv6 address in brackets: \"[::1]:8080\"");

pub(super) fn without_brackets(text: &str) -> &str {
    text.strip_prefix('[')
        .and_then(|inner| inner.strip_suffix(']'))
        .unwrap_or(text)
}

/// `::1:80` could be an address or an address with a port, so IPv6 needs its brackets.
pub(super) fn split_port(text: &str) -> Result<(&str, Option<&str>), HostError> {
    match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, _)) if host.contains(':') && !host.ends_with(']') => Err(BAD_V6),
        Some((host, port)) => Ok((host, Some(port))),
        None => Ok((text, None)),
    }
}

pub(super) fn parse_port(text: &str) -> Result<Port, HostError> {
    text.parse()
        .ok()
        .filter(|port| *port != 0 && !text.starts_with('+'))
        .ok_or(BAD_PORT)
}
