//! A judge that follows a policy, a network that exists only on loopback, and servers to fill it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use verisim_egress::{Attempt, Connector, Judge, Outcome, Proxy, Refusal, Resolver, Settings};
use verisim_gate::{Access, Places, Policy, Rule, Target};

/// Only a test that fails ever waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// What the judge, the resolver and the connector were asked to do, in order.
#[derive(Clone, Default)]
pub(crate) struct Calls(Arc<Mutex<Vec<String>>>);

impl Calls {
    fn note(&self, call: String) {
        self.0.lock().unwrap().push(call);
    }

    pub(crate) fn list(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

pub(crate) struct ByPolicy {
    policy: Policy,
    has_read_secret: AtomicBool,
    pub(crate) calls: Calls,
}

impl ByPolicy {
    /// Hosts that start with `trusted` are, and contact with one that starts with `unrecorded` fails.
    pub(crate) fn allowing(rules: &[&str]) -> Arc<Self> {
        let mut policy = Policy::new(Places::new("/w".into(), None, Vec::new(), Vec::new()));
        for rule in rules {
            let grant = if rule.starts_with("trusted") {
                Policy::trust_host
            } else {
                Policy::allow_host
            };
            grant(&mut policy, rule.parse().unwrap());
        }
        Arc::new(Self {
            policy,
            has_read_secret: false.into(),
            calls: Calls::default(),
        })
    }

    pub(crate) fn read_secret(&self) {
        self.has_read_secret.store(true, Ordering::SeqCst);
    }

    /// Whatever address is asked for, the connection goes to `server`.
    pub(crate) fn settings(&self, server: SocketAddr) -> Settings {
        assert!(server.ip().is_loopback());
        let fake = || Fake {
            server,
            calls: self.calls.clone(),
        };
        Settings::default()
            .resolver(fake())
            .connector(fake())
            .request_patience(PATIENCE)
    }
}

impl Judge for ByPolicy {
    fn target(&self, target: &Target) -> Result<(), Refusal> {
        match self
            .policy
            .network()
            .access(target, self.has_read_secret.load(Ordering::SeqCst))
        {
            Access::Allowed => Ok(()),
            Access::NotGranted => Err(Refusal::new(
                Rule::NetworkNotGranted,
                format!("{target} is not granted"),
            )),
            Access::Closed => Err(Refusal::new(Rule::NetworkClosed, "a secret was read")),
        }
    }

    fn address(&self, _: &Target, address: SocketAddr) -> Result<(), Refusal> {
        self.policy
            .network()
            .refuses_address(address)
            .map_or(Ok(()), |kind| Err(Refusal::new(Rule::NetworkAddress, kind)))
    }

    fn first_contact(&self, target: &Target) -> Result<(), Refusal> {
        self.calls.note(format!("contact {target}"));
        match target.host().starts_with("unrecorded") {
            true => Err(Refusal::new(Rule::UnfinishedRecords, "the log is full")),
            false => Ok(()),
        }
    }
}

struct Fake {
    server: SocketAddr,
    calls: Calls,
}

impl Resolver for Fake {
    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        self.calls.note(format!("resolve {name}"));
        let addresses = match name.split('.').next().unwrap() {
            "private" => "10.0.0.5",
            "loopback" => "::ffff:127.0.0.1",
            "link-local" => "169.254.7.7",
            "mixed" => "10.0.0.5 2001:db8::1 2001:db8::2 203.0.113.7",
            "unknown" => return Err(io::ErrorKind::NotFound.into()),
            "slow" => loop {
                thread::park();
            },
            _ => "203.0.113.7",
        };
        Ok(addresses
            .split(' ')
            .map(|address| address.parse().unwrap())
            .collect())
    }
}

impl Connector for Fake {
    fn connect(&self, address: SocketAddr, _: Duration) -> io::Result<TcpStream> {
        self.calls.note(format!("connect {address}"));
        if address.is_ipv6() {
            Err(io::ErrorKind::NetworkUnreachable.into())
        } else {
            TcpStream::connect(self.server)
        }
    }
}

pub(crate) fn listener() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    rustix::net::listen(&listener, 4096).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Serves each connection on a thread of its own, and hands over what `serve` returns.
pub(crate) fn server<T: Send + 'static>(
    serve: impl Fn(TcpStream) -> T + Send + Sync + 'static,
) -> (SocketAddr, Receiver<T>) {
    let ((listener, address), (sender, results), serve) =
        (listener(), mpsc::channel(), Arc::new(serve));
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let (serve, sender) = (Arc::clone(&serve), sender.clone());
            thread::spawn(move || drop(sender.send(serve(stream))));
        }
    });
    (address, results)
}

/// Each of these servers returns all that it was sent.
pub(crate) fn sink(stream: TcpStream) -> Vec<u8> {
    let mut seen = Vec::new();
    let _ = (&stream).read_to_end(&mut seen);
    seen
}

pub(crate) fn echo(mut stream: TcpStream) -> Vec<u8> {
    let (mut seen, mut buffer) = (Vec::new(), [0; 4096]);
    while let Ok(count @ 1..) = stream.read(&mut buffer) {
        seen.extend(&buffer[..count]);
        let _ = stream.write_all(&buffer[..count]);
    }
    seen
}

pub(crate) const PONG: &str = "HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\npong";

/// Answers each empty line.
pub(crate) fn pong(stream: TcpStream) -> Vec<u8> {
    let (mut seen, mut lines) = (Vec::new(), BufReader::new(&stream));
    while let Ok(count @ 1..) = lines.read_until(b'\n', &mut seen) {
        if count == 2 {
            let _ = (&stream).write_all(PONG.as_bytes());
        }
    }
    seen
}

pub(crate) struct Rig {
    pub(crate) proxy: Proxy,
    pub(crate) judge: Arc<ByPolicy>,
    pub(crate) entrance: SocketAddr,
    /// Leads to `localhost:5432`.
    pub(crate) forward: SocketAddr,
    pub(crate) seen: Receiver<Vec<u8>>,
}

impl Rig {
    pub(crate) fn new(rules: &[&str], serve: fn(TcpStream) -> Vec<u8>) -> Self {
        Self::with(rules, serve, |settings| settings)
    }

    pub(crate) fn with(
        rules: &[&str],
        serve: fn(TcpStream) -> Vec<u8>,
        change: impl FnOnce(Settings) -> Settings,
    ) -> Self {
        let mut rig = Self::unstarted(rules, serve, change);
        rig.proxy.start().unwrap();
        rig
    }

    pub(crate) fn unstarted(
        rules: &[&str],
        serve: fn(TcpStream) -> Vec<u8>,
        change: impl FnOnce(Settings) -> Settings,
    ) -> Self {
        let (judge, (server, seen)) = (ByPolicy::allowing(rules), server(serve));
        let ((door, entrance), (side_door, forward)) = (listener(), listener());
        let targets = [(forward, "localhost:5432".parse().unwrap())];
        let settings = change(judge.settings(server));
        let proxy = Proxy::new(door, vec![side_door], &targets, judge.clone(), settings).unwrap();
        Self {
            proxy,
            judge,
            entrance,
            forward,
            seen,
        }
    }

    pub(crate) fn send(&self, bytes: impl AsRef<[u8]>) -> Peer {
        Peer::to(self.entrance).send(bytes)
    }

    pub(crate) fn tunnel(&self, target: &str) -> Peer {
        self.send(format!("CONNECT {target} HTTP/1.1\r\n\r\n"))
            .expect("HTTP/1.1 200 Connection established\r\n\r\n")
    }

    /// What the server got on the next connection to end.
    pub(crate) fn seen(&self) -> String {
        String::from_utf8_lossy(&self.seen.recv_timeout(PATIENCE).unwrap()).into()
    }

    pub(crate) fn stop(self) -> Vec<String> {
        self.proxy.stop().iter().map(summary).collect()
    }
}

pub(crate) fn summary(attempt: &Attempt) -> String {
    let outcome = match &attempt.outcome {
        Outcome::Refused(refusal) => refusal.rule().name(),
        Outcome::Failed(_) => "failed",
        Outcome::DryRun => "dry-run",
        _ => "allowed",
    };
    let target = attempt
        .target
        .as_ref()
        .map_or("-".into(), Target::to_string);
    format!(
        "{target} {outcome} x{}{}",
        attempt.connections,
        if attempt.left { " left" } else { "" }
    )
}

pub(crate) struct Peer(pub(crate) TcpStream);

impl Peer {
    pub(crate) fn to(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream
            .set_read_timeout(Some(PATIENCE))
            .and_then(|()| stream.set_nodelay(true))
            .unwrap();
        Self(stream)
    }

    pub(crate) fn send(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.write_all(bytes.as_ref()).unwrap();
        self
    }

    #[track_caller]
    pub(crate) fn expect(self, expected: impl AsRef<[u8]>) -> Self {
        let mut got = Vec::new();
        (&self.0)
            .take(expected.as_ref().len() as u64)
            .read_to_end(&mut got)
            .unwrap();
        assert_eq!(
            got.escape_ascii().to_string(),
            expected.as_ref().escape_ascii().to_string()
        );
        self
    }

    /// All that comes until the proxy closes, or the kind of error.
    pub(crate) fn rest(self) -> String {
        io::read_to_string(self.0).unwrap_or_else(|error| format!("{:?}", error.kind()))
    }
}

pub(crate) fn get(host: &str) -> String {
    format!("GET http://{host}/ HTTP/1.1\r\nHost: {host}\r\n\r\n")
}

#[track_caller]
pub(crate) fn assert_refused(answer: &str, status: u16, text: &str) {
    assert!(
        answer.starts_with(&format!("HTTP/1.1 {status}")) && answer.contains(text),
        "{answer}"
    );
}
