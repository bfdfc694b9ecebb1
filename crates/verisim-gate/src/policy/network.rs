//! Decides where a task may connect.

use std::net::SocketAddr;

use verisim_world::network::Port;

use super::{HostRule, Target, address};

/// What a policy grants of the network. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct NetworkRules {
    pub(super) allowed: Vec<HostRule>,
    pub(super) trusted: Vec<HostRule>,
    pub(super) published: Vec<Port>,
}

/// Whether a target may be contacted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Access {
    /// It may, at any address that is not [refused](NetworkRules::refuses_address).
    Allowed,
    /// No rule names it.
    NotGranted,
    /// It is allowed and not trusted, and the task has read a secret.
    Closed,
}

impl NetworkRules {
    /// Whether any host is granted only until a secret is read.
    pub fn has_untrusted(&self) -> bool {
        !self.allowed.is_empty()
    }

    /// Whether no host is granted.
    pub fn grants_nothing(&self) -> bool {
        self.allowed.is_empty() && self.trusted.is_empty()
    }

    /// Decides on a target, before its name is resolved.
    pub fn access(&self, target: &Target, has_read_secret: bool) -> Access {
        let covers = |rules: &[HostRule]| rules.iter().any(|rule| rule.covers(target));
        match (covers(&self.trusted), covers(&self.allowed)) {
            (true, _) => Access::Allowed,
            (false, true) if has_read_secret => Access::Closed,
            (false, true) => Access::Allowed,
            (false, false) => Access::NotGranted,
        }
    }

    /// Decides on an address of an allowed target. If it is neither public nor granted as an address, gives
    /// its kind, such as "loopback" or "private".
    pub fn refuses_address(&self, socket: SocketAddr) -> Option<&'static str> {
        let ip = address::canonical(socket.ip());
        address::special_kind(ip).filter(|_| {
            !self
                .rules()
                .any(|rule| rule.grants_address(ip, socket.port()))
        })
    }

    /// The granted loopback addresses, each once, with the target that a connection to it stands for.
    pub fn forwards(&self) -> Vec<(SocketAddr, Target)> {
        let mut forwards: Vec<_> = self.rules().flat_map(HostRule::forwards).collect();
        forwards.sort();
        forwards.dedup_by_key(|(socket, _)| *socket);
        forwards
    }

    /// The task's ports that the host may reach.
    pub fn published(&self) -> &[Port] {
        &self.published
    }

    pub(super) fn extend(&mut self, other: &Self) {
        self.allowed.extend_from_slice(&other.allowed);
        self.trusted.extend_from_slice(&other.trusted);
        self.published.extend_from_slice(&other.published);
        self.published.sort_unstable();
        self.published.dedup();
    }

    fn rules(&self) -> impl Iterator<Item = &HostRule> {
        self.allowed.iter().chain(&self.trusted)
    }
}
