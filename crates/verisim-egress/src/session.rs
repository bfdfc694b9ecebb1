//! Serves one connection from the sandbox.

use std::net::TcpStream;
use std::sync::Arc;

use verisim_gate::Target;

use crate::body::Part;
use crate::client::Client;
use crate::dial::{Dialled, Purpose, dial};
use crate::fault::{Denial, Fault};
use crate::http::{self, Head};
use crate::hub::{Hub, Ticket, lock};
use crate::intent::Intent;
use crate::link::Link;
use crate::parked::{Parked, Phase};
use crate::push::{Held, HeldPush};
use crate::{Outcome, Program, body, git, socks, ssh, tls};

const HTTP_PORT: u16 = 80;

struct Session {
    hub: Arc<Hub>,
    client: Client,
    link: Option<Link>,
    /// An inspected connection has no link until its client has spoken.
    unlinked: Option<Dialled>,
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
    /// With the prefix of the packet.
    Git(&'static str),
    Unknown,
}

/// With a `target`, the connection is to a forwarded port.
pub(crate) fn serve(ticket: Ticket, stream: TcpStream, target: Option<Target>) {
    let mut session = Session::new(&ticket, stream);
    let served = match target {
        Some(target) => session.forward(target),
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
            unlinked: None,
            target: None,
            language: Language::Unknown,
            phase: None,
        }
    }

    fn end(mut self, served: Result<(), Fault>, mut ticket: Ticket) {
        let is_idle = self.client.is_still_there && self.client.pending().is_empty();
        let is_parking = is_idle && lock(&self.hub.parked).is_some();
        let parked = match (served, self.link.take(), self.phase) {
            (Err(Fault::Denied(denial)), link, _) => return self.deny(&denial, link, &mut ticket),
            (_, Some(link), Some(phase)) if is_parking && link.can_be_parked() => {
                link.park(&self.client.stream, phase)
            }
            (_, Some(link), _) => return link.finish(&mut ticket),
            (_, None, _) if is_parking => self.park_unlinked(),
            (_, None, _) => return,
        };
        if let Some(list) = &mut *lock(&self.hub.parked) {
            list.extend(parked);
        }
        // The proxy's end waits for the ticket, and then cuts what it still finds.
        drop(self);
    }

    fn park_unlinked(&mut self) -> Option<Parked> {
        let dialled = self.unlinked.take()?;
        Some(Parked {
            client: self.client.stream.try_clone().ok()?,
            server: dialled.server.try_clone().ok()?,
            phase: Phase::Inspected,
            target: dialled.target,
            upstream_headers: None,
            unsent: Vec::new(),
        })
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
            cipher: None,
        };
        if parked.phase == Phase::Inspected {
            return self.inspect(dialled);
        }
        self.link = Some(Link::start(
            &self.hub,
            dialled,
            &self.client,
            parked.unsent,
        )?);
        match parked.phase {
            Phase::Requests if self.client.has_more() => self.pass_requests(),
            Phase::Requests | Phase::Inspected => Ok(()),
            Phase::Tunnel => self.pass_tunnel(&target),
            Phase::Forwarded => self.pass_forwarded(&target),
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
            return self.tunnel(target, Program::Other, &socks::SUCCEEDED);
        }
        self.pass_requests()
    }

    fn pass_requests(&mut self) -> Result<(), Fault> {
        self.language = Language::Http;
        loop {
            self.target = None;
            let head = self.client.take(Head::parse)?;
            let target = head.target()?;
            self.target = Some(target.clone());
            if head.is_connect() {
                return self.connect(&head, target);
            }
            self.hub.ask(|judge| judge.target(&target))?;
            head.check_host(&target)?;
            // On a fresh connection, no part of an earlier answer can pass for the switch.
            if head.wants_upgrade() || self.link.as_ref().is_none_or(|link| link.target != target) {
                let dialled = self.open(target, Purpose::Requests)?;
                self.start_link(dialled)?;
            }
            if !self.pass_request(head, Phase::Requests)? {
                return Ok(());
            }
        }
    }

    fn connect(&mut self, head: &Head, target: Target) -> Result<(), Fault> {
        let Some(order) = head.values(ssh::DETOUR_HEADER).next() else {
            return self.tunnel(
                target,
                head.program(),
                b"HTTP/1.1 200 Connection established\r\n\r\n",
            );
        };
        self.language = Language::Unknown;
        ssh::serve_detour(
            &self.hub,
            &mut self.client,
            &target,
            &String::from_utf8_lossy(order),
        )
    }

    /// Ends the link that there is, and connects.
    fn open(&mut self, target: Target, purpose: Purpose) -> Result<Dialled, Fault> {
        let target = self.target.insert(target);
        if !self.link.take().is_none_or(Link::retire) {
            return Err(Fault::Gone);
        }
        dial(&self.hub, target, purpose)
    }

    /// Begins to pass on the server's bytes.
    fn start_link(&mut self, dialled: Dialled) -> Result<(), Fault> {
        self.link = Some(Link::start(&self.hub, dialled, &self.client, Vec::new())?);
        Ok(())
    }

    fn is_inspected(&self, target: &Target, program: Program) -> Result<bool, Fault> {
        self.hub.ask(|judge| Ok(judge.inspects(target, program)))
    }

    fn forward(&mut self, target: Target) -> Result<(), Fault> {
        let dialled = self.open(target.clone(), Purpose::Tunnel)?;
        if self.is_inspected(&target, Program::Other)? {
            return self.inspect(dialled);
        }
        self.start_link(dialled)?;
        self.pass_forwarded(&target)
    }

    /// Only git is parsed. Of other HTTP, the first request tells whether the connection writes.
    fn pass_forwarded(&mut self, target: &Target) -> Result<(), Fault> {
        self.phase = Some(Phase::Forwarded);
        if !self.client.has_more() {
            return Ok(());
        }
        if git::is_request(self.client.pending()) {
            return self.pass_git(target);
        }
        match Intent::of_start(self.client.pending()) {
            Some(Intent::BeforePush | Intent::Push(_)) => return self.pass_requests_to(target),
            Some(Intent::Write) => self.link()?.traffic().note_write(),
            Some(Intent::Read) | None => {}
        }
        self.carry()
    }

    /// The server may speak first. The client's first bytes are held until the host that they name is known.
    fn tunnel(&mut self, target: Target, program: Program, success: &[u8]) -> Result<(), Fault> {
        let dialled = self.open(target.clone(), Purpose::Tunnel)?;
        self.client.tell(success);
        if self.is_inspected(&target, program)? {
            return self.inspect(dialled);
        }
        self.start_link(dialled)?;
        self.pass_tunnel(&target)
    }

    fn pass_tunnel(&mut self, target: &Target) -> Result<(), Fault> {
        self.language = Language::Unknown;
        self.phase = Some(Phase::Tunnel);
        if !self.client.has_more() {
            return Ok(());
        }
        if self.client.take(tls::is_record)? {
            self.check_server_name(target)?;
        } else if target.port() == HTTP_PORT || Intent::of_start(self.client.pending()).is_some() {
            return self.pass_requests_to(target);
        } else if git::is_request(self.client.pending()) {
            return self.pass_git(target);
        }
        self.carry()
    }

    /// Returns the host that the pending TLS greeting is for.
    fn check_server_name(&mut self, target: &Target) -> Result<String, Fault> {
        self.language = Language::Tls;
        let names = self.client.peek(tls::server_names)?.0;
        if let Some(other) = names.iter().find(|name| !http::is_same_host(name, target)) {
            return Err(Fault::mismatch("TLS server name", other, target));
        }
        if let Some(name) = names.first() {
            let named = Target::new(&String::from_utf8_lossy(name), target.port());
            return Ok(named.map_err(Fault::malformed)?.host());
        }
        // A client gives no name where it was given an address, which `localhost` may stand for.
        match self.client.stream.local_addr() {
            Ok(dialled) if target.known_addresses().contains(&dialled.ip()) => {
                Ok(dialled.ip().to_string())
            }
            _ => Ok(target.host()),
        }
    }

    /// The client must speak HTTP, with or without TLS, or git's protocol.
    fn inspect(&mut self, mut dialled: Dialled) -> Result<(), Fault> {
        let target = dialled.target.clone();
        self.language = Language::Unknown;
        if !self.client.has_more() {
            self.unlinked = Some(dialled);
            return Ok(());
        }
        if self.client.take(tls::is_record)? {
            let host = self.check_server_name(&target)?;
            let interceptor = self.hub.ask(|judge| judge.interceptor(&target))?;
            // The client comes first, so that it can be told why the server is not believed.
            self.language = Language::Unknown;
            interceptor.accept(&mut self.client, &host)?;
            self.language = Language::Http;
            dialled.cipher = Some(interceptor.connect(&dialled.server, &host)?);
        }
        self.start_link(dialled)?;
        if !self.client.has_more() {
            return Ok(());
        }
        // No method of HTTP begins so, and the length of git's first packet does.
        if self.client.pending().starts_with(b"0") && !self.link()?.has_credentials() {
            return self.pass_git(&target);
        }
        self.pass_requests_to(&target)
    }

    /// For a connection that leads to one target.
    fn pass_requests_to(&mut self, target: &Target) -> Result<(), Fault> {
        self.language = Language::Http;
        loop {
            let head = match self.client.take(Head::parse) {
                Ok(head) => head,
                Err(Fault::Gone) => return Err(Fault::Gone),
                // Where other protocols are not granted, that is the better reason.
                Err(unreadable) => return self.link()?.check_unread().and(Err(unreadable)),
            };
            head.check_host(target)?;
            if !self.pass_request(head, Phase::Tunnel)? {
                return Ok(());
            }
        }
    }

    /// Returns whether another request follows.
    fn pass_request(&mut self, mut head: Head, next: Phase) -> Result<bool, Fault> {
        self.phase = None;
        let link = self.link.as_ref().ok_or(Fault::Gone)?;
        if head.offers_upgrade() && self.is_inspected(&link.target, Program::Other)? {
            head.decline_upgrade();
        }
        let intent = Intent::of(&head);
        if intent != Intent::Read {
            let what = match intent {
                Intent::BeforePush => "the push".into(),
                _ => head.summary(),
            };
            self.hub.ask(|judge| judge.write(&link.target, &what))?;
        }
        let start = link.prepare(&mut head)?;
        if head.wants_upgrade() {
            link.expect_switch();
        }

        if let Intent::Push(path) = &intent {
            pass_http_push(&self.hub, &mut self.client, link, &head, path, &start)?;
        } else {
            link.send(&start)?;
            if intent == Intent::Write {
                link.traffic().note_write();
            }
            if let Err(fault) = body::pass(head.body, &mut self.client, &mut |_, bytes| {
                link.send(bytes)
            }) {
                // The answer to half a request is not worth waiting for.
                self.link.take_if(|_| matches!(fault, Fault::Denied(_)));
                return Err(fault);
            }
        }
        self.phase = Some(next);
        let has_more = self.client.has_more();
        if link.has_switched() {
            self.language = Language::Unknown;
            return self.carry().map(|()| false);
        }
        Ok(has_more)
    }

    /// For a `git://` connection, whose first packet is pending.
    fn pass_git(&mut self, target: &Target) -> Result<(), Fault> {
        self.language = Language::Git(git::ERROR);
        self.phase = None;
        let link = self.link.as_ref().ok_or(Fault::Gone)?;
        let (request, length) = self.client.peek(git::Request::parse)?;
        match &request {
            git::Request::Fetch => {}
            git::Request::Push(_) => self.hub.ask(|judge| judge.write(target, "the push"))?,
            git::Request::Other => return self.carry(),
        }
        link.send(&self.client.pending()[..length])?;
        self.client.consume(length);

        let git::Request::Push(path) = request else {
            self.phase = Some(Phase::Bytes);
            // Git waits for the server's answer. Whoever does not may be talking to another kind of server.
            if self.client.has_more() && !link.has_spoken() {
                return self.carry();
            }
            return body::pass_bytes(u64::MAX, &mut self.client, &mut |_, bytes| link.send(bytes));
        };
        self.language = Language::Git(git::ERROR_BAND);
        let stream = Arc::clone(&self.client.stream);
        let mut push = held_push(&self.hub, link, &path, &stream);
        let passed = body::pass_bytes(u64::MAX, &mut self.client, &mut |part, bytes| {
            push.pass(part, bytes, |bytes| link.send(bytes))
        });
        if push.held.is_none() {
            self.phase = Some(Phase::Bytes);
        }
        passed
    }

    /// Passes on the rest unread.
    fn carry(&mut self) -> Result<(), Fault> {
        self.phase = Some(Phase::Bytes);
        let link = self.link.as_ref().ok_or(Fault::Gone)?;
        body::pass_bytes(u64::MAX, &mut self.client, &mut |_, bytes| {
            link.send_unread(bytes)
        })
    }

    fn link(&self) -> Result<&Link, Fault> {
        self.link.as_ref().ok_or(Fault::Gone)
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
            Language::Git(prefix) => self
                .client
                .bid_farewell(&git::error_packet(prefix, &denial.text())),
            Language::Http | Language::Unknown => self.client.reset(),
        }
    }
}

/// Not even the head, which is `start`, leaves before the commands are judged.
fn pass_http_push(
    hub: &Hub,
    client: &mut Client,
    link: &Link,
    head: &Head,
    path: &str,
    start: &[u8],
) -> Result<(), Fault> {
    if head.has("content-encoding") {
        return Err(Fault::malformed(
            "push with git itself; a compressed push is not read",
        ));
    }
    let stream = Arc::clone(&client.stream);
    let mut push = held_push(hub, link, path, &stream);
    let mut pass = |part, bytes: &[u8]| push.pass(part, bytes, |bytes| link.send(bytes));
    pass(Part::Framing, start)?;
    body::pass(head.body, client, &mut pass)?;
    match push.held {
        Some(_) => Err(Fault::malformed("its list of git's commands has no end")),
        None => Ok(()),
    }
}

fn held_push<'a>(
    hub: &'a Hub,
    link: &'a Link,
    path: &'a str,
    client: &'a TcpStream,
) -> HeldPush<'a> {
    HeldPush {
        hub,
        target: &link.target,
        path,
        client,
        traffic: link.traffic(),
        held: Some(Held::default()),
    }
}
