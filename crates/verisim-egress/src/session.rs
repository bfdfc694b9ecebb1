//! Serves one connection from the sandbox.

use std::net::TcpStream;
use std::sync::Arc;

use verisim_gate::Target;

use crate::client::Client;
use crate::dial::{Dialled, Purpose, dial};
use crate::fault::{Denial, Fault};
use crate::http::{self, Head};
use crate::hub::{Hub, Ticket, lock};
use crate::link::Link;
use crate::parked::{Parked, Phase};
use crate::{Outcome, body, socks, tls};

const HTTP_PORT: u16 = 80;

struct Session {
    hub: Arc<Hub>,
    client: Client,
    link: Option<Link>,
    /// What the client asked for last.
    target: Option<Target>,
    language: Language,
    /// `None` in the middle of a request.
    phase: Option<Phase>,
}

/// How the client can be told of a refusal.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Http,
    Socks,
    Tls,
    Unknown,
}

/// With a `target`, the bytes go there as they are.
pub(crate) fn serve(ticket: Ticket, stream: TcpStream, target: Option<Target>) {
    let mut session = Session::new(&ticket, stream);
    let served = match target {
        Some(target) => session
            .open(target, Purpose::Tunnel, b"")
            .and_then(|()| session.carry()),
        None => session.greet(),
    };
    session.end(served, ticket);
}

/// Goes on with a connection that another proxy has begun.
pub(crate) fn resume(ticket: Ticket, parked: Parked) {
    let Ok(stream) = parked.client.try_clone() else {
        return;
    };
    let mut session = Session::new(&ticket, stream);
    let served = session.take_over(parked);
    session.end(served, ticket);
}

impl Session {
    fn new(ticket: &Ticket, stream: TcpStream) -> Self {
        Self {
            hub: Arc::clone(&ticket.hub),
            client: Client::new(Arc::clone(&ticket.hub), stream),
            link: None,
            target: None,
            language: Language::Unknown,
            phase: None,
        }
    }

    fn end(mut self, served: Result<(), Fault>, mut ticket: Ticket) {
        let is_idle = self.client.is_still_there && self.client.pending().is_empty();
        let is_parking = is_idle && lock(&self.hub.parked).is_some();
        match (served, self.link.take(), self.phase) {
            (Err(Fault::Denied(denial)), link, _) => self.deny(&denial, link, &mut ticket),
            (_, Some(link), Some(phase)) if is_parking => {
                let parked = link.park(&self.client.stream, phase);
                if let Some(list) = &mut *lock(&self.hub.parked) {
                    list.extend(parked);
                }
                // The proxy's end waits for the ticket, and then cuts what it still finds.
                drop(self);
            }
            (_, Some(link), _) => link.finish(&mut ticket),
            (_, None, _) => {}
        }
    }

    fn take_over(&mut self, parked: Parked) -> Result<(), Fault> {
        let target = self.target.insert(parked.target).clone();
        drop(parked.client);
        self.hub.ask(|judge| judge.target(&target))?;
        self.hub.announce_contact(&target)?;
        let dialled = Dialled {
            server: self.hub.adopt(parked.server),
            traffic: self.hub.record(Some(&target), None, Outcome::Allowed, true),
            target: target.clone(),
            upstream_headers: parked.upstream_headers,
        };
        let link = Link::start(&self.hub, dialled, &self.client.stream, parked.unsent)?;
        self.link = Some(link);
        match parked.phase {
            Phase::Requests if self.client.has_more() => self.pass_requests(),
            Phase::Requests => Ok(()),
            Phase::Tunnel => self.pass_tunnel(&target),
            Phase::Bytes => self.carry(),
        }
    }

    fn greet(&mut self) -> Result<(), Fault> {
        if self
            .client
            .take(|bytes| Ok(bytes.first().map(|first| (*first == socks::VERSION, 0))))?
        {
            self.language = Language::Socks;
            let target = socks::accept(&mut self.client)?;
            return self.tunnel(target, &socks::SUCCEEDED);
        }
        self.pass_requests()
    }

    fn pass_requests(&mut self) -> Result<(), Fault> {
        self.language = Language::Http;
        loop {
            self.target = None;
            let head = self.client.take(Head::parse)?;
            let target = head.target()?;
            if head.is_connect() {
                return self.tunnel(target, b"HTTP/1.1 200 Connection established\r\n\r\n");
            }
            self.target = Some(target.clone());
            self.hub.ask(|judge| judge.target(&target))?;
            head.check_host(&target)?;
            // On a fresh connection, no part of an earlier answer can pass for the switch.
            if head.wants_upgrade() || self.link.as_ref().is_none_or(|link| link.target != target) {
                self.open(target, Purpose::Requests, b"")?;
            }
            if !self.pass_request(&head, Phase::Requests)? {
                return Ok(());
            }
        }
    }

    /// Connects, tells the client `success`, and begins to pass on the server's bytes.
    fn open(&mut self, target: Target, purpose: Purpose, success: &[u8]) -> Result<(), Fault> {
        let target = self.target.insert(target);
        if !self.link.take().is_none_or(Link::retire) {
            return Err(Fault::Gone);
        }
        let dialled = dial(&self.hub, target, purpose)?;
        self.client.tell(success);
        self.link = Some(Link::start(
            &self.hub,
            dialled,
            &self.client.stream,
            Vec::new(),
        )?);
        Ok(())
    }

    /// The server may speak first. The client's first bytes are held until the host that they name is known.
    fn tunnel(&mut self, target: Target, success: &[u8]) -> Result<(), Fault> {
        self.open(target.clone(), Purpose::Tunnel, success)?;
        self.pass_tunnel(&target)
    }

    fn pass_tunnel(&mut self, target: &Target) -> Result<(), Fault> {
        self.language = Language::Unknown;
        self.phase = Some(Phase::Tunnel);
        if !self.client.has_more() {
            return Ok(());
        }
        if self.client.take(tls::is_record)? {
            self.language = Language::Tls;
            let names = self.client.peek(tls::server_names)?.0;
            if let Some(other) = names.iter().find(|name| !http::is_same_host(name, target)) {
                return Err(Fault::mismatch("TLS server name", other, target));
            }
        } else if target.port() == HTTP_PORT || http::is_request(self.client.pending()) {
            self.language = Language::Http;
            loop {
                let head = self.client.take(Head::parse)?;
                head.check_host(target)?;
                if !self.pass_request(&head, Phase::Tunnel)? {
                    return Ok(());
                }
            }
        }
        self.carry()
    }

    /// Returns whether another request follows.
    fn pass_request(&mut self, head: &Head, next: Phase) -> Result<bool, Fault> {
        self.phase = None;
        let link = self.link.as_ref().ok_or(Fault::Gone)?;
        if head.wants_upgrade() {
            link.expect_switch();
        }
        link.send(&head.rewritten(&link.target, link.upstream_headers.as_deref())?)?;
        if let Err(fault) = body::pass(head.body, &mut self.client, link) {
            // The answer to half a request is not worth waiting for.
            self.link.take_if(|_| matches!(fault, Fault::Denied(_)));
            return Err(fault);
        }
        self.phase = Some(next);
        let has_more = self.client.has_more();
        if link.has_switched() {
            self.language = Language::Unknown;
            return self.carry().map(|()| false);
        }
        Ok(has_more)
    }

    fn carry(&mut self) -> Result<(), Fault> {
        self.phase = Some(Phase::Bytes);
        body::pass_bytes(
            u64::MAX,
            &mut self.client,
            self.link.as_ref().ok_or(Fault::Gone)?,
        )
    }

    fn deny(&mut self, denial: &Denial, link: Option<Link>, ticket: &mut Ticket) {
        self.hub.record(
            self.target.as_ref(),
            denial.address,
            denial.outcome.clone(),
            denial.left,
        );
        ticket.has_sent_all();
        // Answers to earlier requests come first.
        let is_in_turn = link.is_none_or(|link| self.language != Language::Http || link.retire());
        match self.language {
            Language::Http if is_in_turn => {
                self.client.bid_farewell(denial.http_response().as_bytes())
            }
            Language::Socks => self.client.bid_farewell(&socks::refusal(&denial.outcome)),
            Language::Tls => self.client.bid_farewell(&tls::ACCESS_DENIED),
            Language::Http | Language::Unknown => self.client.reset(),
        }
    }
}
