//! The questions that the proxy asks before anything leaves.

use std::net::SocketAddr;
use std::sync::Arc;

use verisim_gate::{Rule, Target};

use crate::{Credential, Interceptor, Push};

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

    /// Asked before anything that is not known to be a read: a request, or a chunk that the proxy does not parse.
    /// `what` names it for a message.
    fn write(&self, _target: &Target, _what: &str) -> Result<(), Refusal> {
        Ok(())
    }

    /// Asked before any of a push's commands is sent.
    fn push(&self, _push: &Push<'_>) -> Result<(), Refusal> {
        Ok(())
    }

    /// Whether a new connection must be read by the proxy. It must for a target that has credentials.
    fn inspects(&self, _target: &Target, _program: Program) -> bool {
        false
    }

    /// Asked when the client of an inspected connection speaks TLS.
    fn interceptor(&self, target: &Target) -> Result<Arc<Interceptor>, Refusal> {
        let message =
            format!("Give the judge an interceptor; TLS to {target} cannot be read without one.");
        Err(Refusal::new(Rule::NetworkFailed, message))
    }

    /// What is put into requests to `target`, and masked in its answers.
    fn credentials(&self, _target: &Target) -> Vec<Credential> {
        Vec::new()
    }
}

/// What a client says that it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// Git, which may be about to push.
    Git,
    /// Anything else, or nothing.
    Other,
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
