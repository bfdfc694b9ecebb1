//! Why a connection ends early, and what its client is told.

use std::net::SocketAddr;

use verisim_gate::{Rule, Target};

use crate::{Outcome, Refusal};

pub(crate) const BAD_REQUEST: &str = "400 Bad Request";
pub(crate) const STALLED: &str = "408 Request Timeout";
pub(crate) const TOO_LARGE: &str = "431 Request Header Fields Too Large";
const FORBIDDEN: &str = "403 Forbidden";
const BAD_GATEWAY: &str = "502 Bad Gateway";

#[derive(Debug)]
pub(crate) enum Fault {
    /// One side has gone, or the proxy has stopped. There is nothing to tell or to list.
    Gone,
    Denied(Box<Denial>),
}

#[derive(Debug)]
pub(crate) struct Denial {
    status: &'static str,
    pub(crate) outcome: Outcome,
    pub(crate) address: Option<SocketAddr>,
    pub(crate) left: bool,
}

impl Fault {
    pub(crate) fn malformed(why: impl std::fmt::Display) -> Self {
        Self::unreadable(BAD_REQUEST, why)
    }

    pub(crate) fn unreadable(status: &'static str, why: impl std::fmt::Display) -> Self {
        let message = format!("The proxy cannot use this request: {why}.");
        Self::denied(
            status,
            Outcome::Refused(Refusal::new(Rule::MalformedRequest, message)),
        )
    }

    /// `named` is the client's own text.
    pub(crate) fn mismatch(what: &str, named: &[u8], target: &Target) -> Self {
        let named = named[..named.len().min(80)].escape_ascii();
        let message = format!(
            "The {what} is \"{named}\", but the connection is for {target}; ask for one host."
        );
        Refusal::new(Rule::HostMismatch, message).into()
    }

    pub(crate) fn failed(why: String) -> Self {
        Self::denied(BAD_GATEWAY, Outcome::Failed(why))
    }

    pub(crate) fn dry_run() -> Self {
        Self::denied(FORBIDDEN, Outcome::DryRun)
    }

    pub(crate) fn at(mut self, address: SocketAddr) -> Self {
        if let Self::Denied(denial) = &mut self {
            denial.address = Some(address);
        }
        self
    }

    pub(crate) fn after_contact(mut self) -> Self {
        if let Self::Denied(denial) = &mut self {
            denial.left = true;
        }
        self
    }

    fn denied(status: &'static str, outcome: Outcome) -> Self {
        Self::Denied(Box::new(Denial {
            status,
            outcome,
            address: None,
            left: false,
        }))
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::denied(FORBIDDEN, Outcome::Refused(refusal))
    }
}

impl Denial {
    /// What a client is shown.
    pub(crate) fn text(&self) -> String {
        let text = match &self.outcome {
            Outcome::Refused(refusal) => refusal.message(),
            Outcome::Failed(why) => why,
            Outcome::DryRun | Outcome::Allowed => "This is a dry run, so nothing is sent.",
        };
        format!("verisim: {text}\n")
    }

    pub(crate) fn http_response(&self) -> String {
        let body = self.text();
        format!(
            "HTTP/1.1 {}\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: {}\r\n\
             Connection: close\r\n\r\n{body}",
            self.status,
            body.len()
        )
    }
}
