//! Decides where a task may connect.

use std::net::SocketAddr;

use verisim_world::network::Port;

use super::{HostRule, Target, address};

/// What a policy grants of the network. By default, nothing.
#[derive(Clone, Debug, Default)]
pub struct NetworkRules {
    pub(super) allowed: Vec<HostRule>,
    pub(super) trusted: Vec<HostRule>,
    pub(super) read_only: Vec<HostRule>,
    pub(super) any_push: Vec<HostRule>,
    /// Variables, each with the hosts that get its value.
    pub(super) credentials: Vec<(String, HostRule)>,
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
        !self.allowed.is_empty() || !self.read_only.is_empty()
    }

    /// Whether no host is granted.
    pub fn grants_nothing(&self) -> bool {
        self.rules().next().is_none()
    }

    /// Whether anything is granted beside this machine's own ports.
    pub fn grants_other_machines(&self) -> bool {
        self.rules().any(|rule| rule.forwards().is_empty())
    }

    /// Decides on a target, before its name is resolved.
    pub fn access(&self, target: &Target, has_read_secret: bool) -> Access {
        if covers(&self.trusted, target) {
            return Access::Allowed;
        }
        // An address can carry a secret as well as a body can, so reading closes too.
        if !covers(&self.allowed, target) && !covers(&self.read_only, target) {
            return Access::NotGranted;
        }
        if has_read_secret {
            return Access::Closed;
        }
        Access::Allowed
    }

    /// Whether `target` is granted for reading alone. Grants add up, so any other that covers it lifts this.
    pub fn is_read_only(&self, target: &Target) -> bool {
        covers(&self.read_only, target)
            && !covers(&self.allowed, target)
            && !covers(&self.trusted, target)
    }

    /// Whether any rule needs the proxy to read requests.
    pub fn reads_requests(&self) -> bool {
        !self.read_only.is_empty() || !self.credentials.is_empty()
    }

    /// Whether pushes to `target` are judged.
    pub fn judges_pushes(&self, target: &Target) -> bool {
        !covers(&self.any_push, target)
    }

    /// The variables whose values the proxy holds, each with the hosts that get it.
    pub fn credentials(&self) -> &[(String, HostRule)] {
        &self.credentials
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
        self.read_only.extend_from_slice(&other.read_only);
        self.any_push.extend_from_slice(&other.any_push);
        self.credentials.extend_from_slice(&other.credentials);
        self.published.extend_from_slice(&other.published);
        self.published.sort_unstable();
        self.published.dedup();
    }

    fn rules(&self) -> impl Iterator<Item = &HostRule> {
        self.allowed
            .iter()
            .chain(&self.trusted)
            .chain(&self.read_only)
    }
}

fn covers(rules: &[HostRule], target: &Target) -> bool {
    rules.iter().any(|rule| rule.covers(target))
}
