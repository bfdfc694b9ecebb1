//! How a proxy reaches the network.

use std::ffi::OsString;
use std::net::{IpAddr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::Duration;
use std::{fmt, io};

use crate::upstream::Upstreams;

/// Finds the addresses of a name.
pub trait Resolver: Send + Sync {
    /// The addresses, best first, or why there are none.
    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}

/// Opens connections.
pub trait Connector: Send + Sync {
    /// A blocking stream to `address`, or why there is none after `patience`.
    fn connect(&self, address: SocketAddr, patience: Duration) -> io::Result<TcpStream>;
}

/// By default: this machine's resolver and network, and no upstream proxy.
pub struct Settings {
    pub(crate) resolver: Box<dyn Resolver>,
    pub(crate) connector: Box<dyn Connector>,
    pub(crate) upstreams: Upstreams,
    pub(crate) is_dry_run: bool,
    pub(crate) request_patience: Duration,
}

struct System;

impl Settings {
    /// Judges and lists attempts, but resolves and sends nothing.
    #[must_use]
    pub fn dry_run(mut self, is_dry_run: bool) -> Self {
        self.is_dry_run = is_dry_run;
        self
    }

    /// Honours `http_proxy`, `https_proxy`, `all_proxy` and `no_proxy` among the user's own `variables`.
    ///
    /// A value that cannot be used fails the connections that need it, with the reason.
    #[must_use]
    pub fn upstream_from(mut self, variables: &[(OsString, OsString)]) -> Self {
        self.upstreams = Upstreams::new(variables);
        self
    }

    /// How long a client may take over a request's head or a TLS greeting. The default is 5 seconds.
    #[must_use]
    pub fn request_patience(mut self, patience: Duration) -> Self {
        self.request_patience = patience.min(Duration::from_secs(3600));
        self
    }

    /// Replaces this machine's resolver.
    #[must_use]
    pub fn resolver(mut self, resolver: impl Resolver + 'static) -> Self {
        self.resolver = Box::new(resolver);
        self
    }

    /// Replaces this machine's network.
    #[must_use]
    pub fn connector(mut self, connector: impl Connector + 'static) -> Self {
        self.connector = Box::new(connector);
        self
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            resolver: Box::new(System),
            connector: Box::new(System),
            upstreams: Upstreams::default(),
            is_dry_run: false,
            request_patience: Duration::from_secs(5),
        }
    }
}

/// Leaves out the upstream proxy, which may have a password.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings")
            .field("is_dry_run", &self.is_dry_run)
            .finish_non_exhaustive()
    }
}

impl Resolver for System {
    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok((name, 0)
            .to_socket_addrs()?
            .map(|address| address.ip())
            .collect())
    }
}

impl Connector for System {
    fn connect(&self, address: SocketAddr, patience: Duration) -> io::Result<TcpStream> {
        TcpStream::connect_timeout(&address, patience)
    }
}
