//! One entry of `network.allow`, or of another list of hosts.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use verisim_world::network::Port;

use super::address::Range;
use super::target::{Host, HostError, LOCALHOST, Target, parse_port, split_port, without_brackets};

const HTTPS_PORT: Port = 443;
const WEB_PORTS: [Port; 2] = [80, HTTPS_PORT];

/// Some hosts and ports: `example.com:443`, `*.example.com`, `10.0.0.0/8:*` or `[::1]:8080`.
///
/// Without a port it means 80 and 443. It prints in a form that parses back to the same rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostRule {
    hosts: Hosts,
    ports: Ports,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Hosts {
    Any,
    Localhost,
    Name(String),
    /// Holds the suffix with its leading dot.
    Below(String),
    Range(Range),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Ports {
    Any,
    Web,
    One(Port),
}

impl HostRule {
    /// Whether this rule names `target`.
    pub fn covers(&self, target: &Target) -> bool {
        let named = match (&self.hosts, &target.host) {
            (Hosts::Any, _) => true,
            (Hosts::Name(granted), Host::Name(name)) => granted == name,
            (Hosts::Below(suffix), Host::Name(name)) => name.ends_with(suffix),
            _ => target
                .known_addresses()
                .iter()
                .any(|address| self.grants_address(*address, target.port())),
        };
        named && self.has_port(target.port())
    }

    /// Only a rule that spells out addresses does; a name never vouches for what it resolves to.
    pub(super) fn grants_address(&self, address: IpAddr, port: Port) -> bool {
        let listed = match &self.hosts {
            Hosts::Localhost => LOCALHOST.contains(&address),
            Hosts::Range(range) => range.grants(address),
            Hosts::Any | Hosts::Name(_) | Hosts::Below(_) => false,
        };
        listed && self.has_port(port)
    }

    /// The loopback addresses that this rule grants, each with the target that it stands for.
    pub fn forwards(&self) -> Vec<(SocketAddr, Target)> {
        let ports = match &self.ports {
            Ports::Any => &[],
            Ports::Web => &WEB_PORTS[..],
            Ports::One(port) => std::slice::from_ref(port),
        };
        let forward = |socket: SocketAddr| match self.hosts {
            // The server may listen on either address, whichever the client tries.
            Hosts::Localhost => Some((socket, Target::new("localhost", socket.port()).ok()?)),
            _ => Some((socket, socket.into())),
        };
        let sockets = |address| {
            ports
                .iter()
                .map(move |port| SocketAddr::new(address, *port))
        };
        self.hosts
            .loopback()
            .into_iter()
            .flat_map(sockets)
            .filter_map(forward)
            .collect()
    }

    /// Whether a credential for these hosts may go without TLS: to this machine, or to a port that is spelt out
    /// and is not that of HTTPS.
    pub fn accepts_cleartext(&self) -> bool {
        let names_plain_port = matches!(self.ports, Ports::One(port) if port != HTTPS_PORT);
        names_plain_port || !self.hosts.loopback().is_empty()
    }

    pub(super) fn is_any_host(&self) -> bool {
        self.hosts == Hosts::Any
    }

    fn has_port(&self, port: Port) -> bool {
        match self.ports {
            Ports::Any => true,
            Ports::Web => WEB_PORTS.contains(&port),
            Ports::One(granted) => granted == port,
        }
    }
}

impl FromStr for HostRule {
    type Err = HostError;

    fn from_str(text: &str) -> Result<Self, HostError> {
        let text = text.trim();
        check(text)?;
        let (hosts, port) = split_port(text)?;
        let hosts = Hosts::parse(hosts)?;
        let ports = match port {
            None => Ports::Web,
            Some("*") if !hosts.loopback().is_empty() => {
                return Err(HostError(
                    "loopback ports are forwarded one by one; name each, as in localhost:8080",
                ));
            }
            Some("*") => Ports::Any,
            Some(port) => Ports::One(parse_port(port)?),
        };
        Ok(Self { hosts, ports })
    }
}

impl fmt::Display for HostRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => f.write_str("*"),
            Hosts::Localhost => f.write_str("localhost"),
            Hosts::Name(name) => f.write_str(name),
            Hosts::Below(suffix) => write!(f, "*{suffix}"),
            Hosts::Range(range) => range.fmt(f),
        }?;
        match self.ports {
            Ports::Any => f.write_str(":*"),
            Ports::Web => Ok(()),
            Ports::One(port) => write!(f, ":{port}"),
        }
    }
}

impl Hosts {
    fn parse(text: &str) -> Result<Self, HostError> {
        const BAD_WILDCARD: HostError =
            HostError("a wildcard stands first and before a name, as in *.example.com");
        const BAD_RANGE: HostError =
            HostError("a rule has no path, and a range looks like 10.0.0.0/8:443");
        if text == "*" {
            return Ok(Self::Any);
        }
        let below = text.strip_prefix("*.");
        if below.unwrap_or(text).contains('*') || text.starts_with('.') {
            return Err(BAD_WILDCARD);
        }
        if let Some((first, bits)) = without_brackets(text).split_once('/') {
            // `10.1/16` would be 10.0.0.1 to a resolver, and 10.1.0.0 to its author.
            let range = first
                .parse()
                .ok()
                .zip(bits.parse().ok())
                .and_then(|(first, bits)| Range::new(first, bits));
            return range.map(Self::Range).ok_or(BAD_RANGE);
        }
        match (Host::parse(below.unwrap_or(text))?, below) {
            (Host::Name(name), Some(_)) => Ok(Self::Below(format!(".{name}"))),
            (Host::Address(_), Some(_)) => Err(BAD_WILDCARD),
            (Host::Name(name), None) if name == "localhost" => Ok(Self::Localhost),
            (Host::Name(name), None) => Ok(Self::Name(name)),
            (Host::Address(address), None) => Ok(Self::Range(Range::single(
                super::address::canonical(address),
            ))),
        }
    }

    fn loopback(&self) -> Vec<IpAddr> {
        match self {
            Self::Localhost => LOCALHOST.into(),
            Self::Range(range) => Vec::from_iter(range.loopback()),
            Self::Any | Self::Name(_) | Self::Below(_) => Vec::new(),
        }
    }
}

fn check(text: &str) -> Result<(), HostError> {
    let has_path = text
        .split_once(':')
        .is_some_and(|(_, rest)| rest.contains('/') && !rest.contains(':'));
    Err(HostError(if text.is_empty() {
        "it is empty; write HOST:PORT"
    } else if text.contains("://") || text.contains('@') || has_path {
        "it looks like a URL; write only the host and port, as in example.com:443"
    } else if text.starts_with(['“', '”', '‘', '’']) {
        "it has typographic quotes; use straight ones"
    } else if text.contains(|letter: char| letter == ',' || letter.is_whitespace()) {
        "it has a comma or a space; write each HOST:PORT on its own"
    } else if text.trim_start_matches(':').parse::<Port>().is_ok() && !text.starts_with("::") {
        "it has a port and no host; for this machine write localhost:PORT"
    } else {
        return Ok(());
    }))
}
