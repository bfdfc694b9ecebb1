//! The questions that the proxy asks before anything leaves.

use std::net::SocketAddr;

use verisim_gate::{Rule, Target};

/// Decides what may leave. It is asked from many threads, and never after [`Proxy::stop`](crate::Proxy::stop).
///
/// An error from any method refuses.
pub trait Judge: Send + Sync {
    /// Asked for each connection and each plain HTTP request, before the name is resolved.
    fn target(&self, target: &Target) -> Result<(), Refusal>;

    /// Asked for each address of an accepted target. Only an address that passes is connected to.
    fn address(&self, target: &Target, address: SocketAddr) -> Result<(), Refusal>;

    /// Called before the first packet for `target`, a DNS query included, until it has succeeded once.
    fn first_contact(&self, target: &Target) -> Result<(), Refusal>;

    /// Asked after each chunk is read from the sandbox, and before it is written out. So whatever a command
    /// did before it wrote those bytes has happened by now.
    fn chunk(&self, target: &Target) -> Result<(), Refusal> {
        self.target(target)
    }
}

/// Why something may not leave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    rule: Rule,
    message: String,
}

impl Refusal {
    /// `rule` names the kind of refusal, and `message` is what an HTTP client is shown.
    pub fn new(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule,
            message: message.into(),
        }
    }

    /// The judge's, or one of the proxy's own: `malformed-request`, `host-mismatch` or `network-limit`.
    pub fn rule(&self) -> Rule {
        self.rule
    }

    /// The cause, and what to do about it.
    pub fn message(&self) -> &str {
        &self.message
    }
}
