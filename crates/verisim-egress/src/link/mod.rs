//! One open connection to a target. [`Link::send`] is the only place where the sandbox's bytes leave.

mod conversion;

use std::collections::VecDeque;
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};
use verisim_gate::{Rule, Target};

use crate::answers::Expected;
use crate::attempts::Traffic;
use crate::cipher::{self, Cipher};
use crate::client::{Client, QUIET};
use crate::dial::Dialled;
use crate::fault::Fault;
use crate::http::Head;
use crate::hub::{BUFFER_BYTES, Hub, Ticket, lock};
use crate::parked::{Parked, Phase};
use crate::{Credential, Refusal};

/// Only what is touched takes memory, and that is little unless answers are unpacked.
const STACK_BYTES: usize = 512 << 10;
/// Up to this much is on the wire as soon as it is written. More could be lost to an early close.
const FIRST_FLIGHT_BYTES: u64 = 12 << 10;
/// A server that has answered and is then silent for this long has answered in full.
const ANSWER_GAP: Duration = Duration::from_millis(100);

pub(crate) struct Link {
    pub(crate) target: Target,
    /// Set if requests go to an upstream HTTP proxy, to the header lines that it needs.
    pub(crate) upstream_headers: Option<String>,
    state: Arc<State>,
    /// Disconnects when the last answer has been passed on.
    answered: Receiver<()>,
}

struct State {
    hub: Arc<Hub>,
    server: Arc<TcpStream>,
    /// Both are set where TLS ends at the proxy.
    server_cipher: Option<Cipher>,
    client_cipher: Option<Arc<Cipher>>,
    credentials: Vec<Credential>,
    /// One for each request that is not answered yet, if there are credentials.
    expected: Mutex<VecDeque<Expected>>,
    traffic: Arc<Traffic>,
    /// Bytes sent since the server last said anything.
    unanswered: AtomicU64,
    has_spoken: AtomicBool,
    has_sent_all: AtomicBool,
    /// Whether the server's end is still to be passed on as the end of the client's connection.
    passes_end: AtomicBool,
    expects_switch: AtomicBool,
    has_switched: AtomicBool,
    is_parked: AtomicBool,
    /// What had not been passed on by then.
    unsent: Mutex<Vec<u8>>,
}

impl Link {
    /// Begins to pass the server's bytes to `client`, the `unsent` ones first.
    pub(crate) fn start(
        hub: &Arc<Hub>,
        dialled: Dialled,
        client: &Client,
        unsent: Vec<u8>,
    ) -> Result<Self, Fault> {
        let Dialled {
            target,
            server,
            traffic,
            upstream_headers,
            cipher,
        } = dialled;
        let credentials = hub.ask(|judge| Ok(judge.credentials(&target)))?;
        let state = Arc::new(State {
            hub: Arc::clone(hub),
            server,
            server_cipher: cipher,
            client_cipher: client.cipher.clone(),
            credentials,
            expected: Mutex::default(),
            traffic,
            unanswered: 0.into(),
            has_spoken: false.into(),
            has_sent_all: false.into(),
            passes_end: true.into(),
            expects_switch: false.into(),
            has_switched: false.into(),
            is_parked: false.into(),
            unsent: unsent.into(),
        });
        let ((alive, answered), shared, client) = (
            mpsc::sync_channel(0),
            Arc::clone(&state),
            Arc::clone(&client.stream),
        );
        let answering = target.clone();
        let pass_answers = move || {
            if shared.is_transparent() {
                shared.pass_answers(&client);
            } else {
                shared.convert_answers(&client, &answering);
            }
            // The sockets go first, since whoever waits may end the proxy, which cuts those that are left.
            drop((shared, client, alive));
        };
        let spawned = thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn(pass_answers);
        spawned.map_err(|error| {
            Fault::failed(format!(
                "cannot start a thread: {error}; use fewer connections"
            ))
        })?;
        Ok(Self {
            target,
            upstream_headers,
            state,
            answered,
        })
    }

    /// `bytes` were read before the judge is asked, so it knows of all that their writer had done.
    pub(crate) fn send(&self, bytes: &[u8]) -> Result<(), Fault> {
        self.state.hub.ask(|judge| judge.chunk(&self.target))?;
        self.state
            .traffic
            .sent
            .fetch_add(bytes.len() as u64, SeqCst);
        self.state.unanswered.fetch_add(bytes.len() as u64, SeqCst);
        cipher::send(self.state.server_cipher.as_ref(), &self.state.server, bytes)
            .map_err(|_| Fault::Gone)
    }

    /// As [`Link::send`], for bytes of which the proxy does not know what they ask for.
    pub(crate) fn send_unread(&self, bytes: &[u8]) -> Result<(), Fault> {
        self.check_unread()?;
        self.send(bytes)
    }

    /// Whether such bytes may go to this target.
    pub(crate) fn check_unread(&self) -> Result<(), Fault> {
        if self.has_credentials() {
            let message = format!(
                "Use HTTP. {} is given a credential, so the proxy must read all that it says.",
                self.target
            );
            return Err(Refusal::new(Rule::NetworkCredential, message).into());
        }
        self.state
            .hub
            .ask(|judge| judge.write(&self.target, "what is neither HTTP nor git's fetch"))
    }

    /// The bytes to send for `head`, with this target's credentials. Requests must be sent in this order.
    pub(crate) fn prepare(&self, head: &mut Head) -> Result<Vec<u8>, Fault> {
        if self.has_credentials() {
            head.add_credentials(&self.state.credentials, self.state.server_cipher.is_some())?;
            let expected = if head.method == "HEAD" {
                Expected::HeadOnly
            } else {
                Expected::Content
            };
            lock(&self.state.expected).push_back(expected);
        }
        head.rewritten(&self.target, self.upstream_headers.as_deref())
    }

    pub(crate) fn has_credentials(&self) -> bool {
        !self.state.credentials.is_empty()
    }

    pub(crate) fn traffic(&self) -> &Traffic {
        &self.state.traffic
    }

    pub(crate) fn has_spoken(&self) -> bool {
        self.state.has_spoken.load(SeqCst)
    }

    /// The state of TLS, or of a mask, cannot be handed to another process.
    pub(crate) fn can_be_parked(&self) -> bool {
        self.state.is_transparent()
    }

    /// The next answer may switch to another protocol, as WebSocket's does.
    pub(crate) fn expect_switch(&self) {
        self.state.expects_switch.store(true, SeqCst);
    }

    pub(crate) fn has_switched(&self) -> bool {
        self.state.has_switched.load(SeqCst)
    }

    /// Passes on the client's end, and then the server's last bytes.
    pub(crate) fn finish(self, ticket: &mut Ticket) {
        self.end_sending();
        if self.state.unanswered.load(SeqCst) <= FIRST_FLIGHT_BYTES {
            ticket.has_sent_all();
        }
        let _ = self.answered.recv();
    }

    /// Lets earlier answers through and closes. Returns whether the client can still be answered.
    pub(crate) fn retire(self) -> bool {
        let is_open = self.state.passes_end.swap(false, SeqCst);
        self.end_sending();
        loop {
            let is_answered = self.state.unanswered.load(SeqCst) == 0;
            let patience = if is_answered {
                ANSWER_GAP
            } else {
                self.state.hub.settings.request_patience
            };
            let has_ended = self.answered.recv_timeout(patience) != Err(RecvTimeoutError::Timeout);
            if has_ended || !self.state.has_spoken.swap(false, SeqCst) {
                self.cut();
                let _ = self.answered.recv();
                // Otherwise the next answer would be taken for the missing one.
                return is_open && self.state.unanswered.load(SeqCst) == 0;
            }
        }
    }

    /// Stops passing bytes, and leaves both connections open. The proxy is stopping.
    pub(crate) fn park(self, client: &TcpStream, phase: Phase) -> Option<Parked> {
        let (client, server) = (
            client.try_clone().ok()?,
            self.state.server.try_clone().ok()?,
        );
        self.state.is_parked.store(true, SeqCst);
        let _ = self.answered.recv();
        Some(Parked {
            client,
            server,
            phase,
            target: self.target.clone(),
            upstream_headers: self.upstream_headers.clone(),
            unsent: std::mem::take(&mut lock(&self.state.unsent)),
        })
    }

    /// Closes at once, and leaves the client's connection as it is.
    fn cut(&self) {
        self.state.passes_end.store(false, SeqCst);
        self.state.has_sent_all.store(true, SeqCst);
        let _ = self.state.server.shutdown(Shutdown::Both);
    }

    fn end_sending(&self) {
        self.state.has_sent_all.store(true, SeqCst);
        let _ = self.state.server.shutdown(Shutdown::Write);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if !self.state.is_parked.load(SeqCst) {
            self.cut();
        }
    }
}

impl State {
    fn pass_answers(&self, client: &TcpStream) {
        let mut buffer = std::mem::take(&mut *lock(&self.unsent));
        buffer.reserve(BUFFER_BYTES);
        loop {
            match self.deliver(client, &buffer) {
                Ok(count) if count < buffer.len() => {
                    *lock(&self.unsent) = buffer.split_off(count);
                    return;
                }
                // While a client that has gone still has bytes to deliver, the server must not be left blocked.
                Err(_) if self.has_sent_all.load(SeqCst) => break,
                _ => {}
            }
            self.hub.grow(&mut buffer);
            buffer.clear();
            match self.receive(&mut buffer) {
                None => return,
                Some(0) => break,
                Some(_) => self.note_answer(&buffer),
            }
        }
        if self.passes_end.swap(false, SeqCst) {
            let _ = client.shutdown(Shutdown::Write);
        }
    }

    /// Whether the client gets the very bytes that the server sends.
    fn is_transparent(&self) -> bool {
        self.server_cipher.is_none() && self.credentials.is_empty()
    }

    fn note_answer(&self, bytes: &[u8]) {
        self.traffic.received.fetch_add(bytes.len() as u64, SeqCst);
        self.unanswered.store(0, SeqCst);
        self.has_spoken.store(true, SeqCst);
        if self.expects_switch.swap(false, SeqCst) && bytes.starts_with(b"HTTP/1.1 101") {
            self.has_switched.store(true, SeqCst);
        }
    }

    /// How many bytes the server has sent, which is none at its end. `None` once the link is parked.
    fn receive(&self, buffer: &mut Vec<u8>) -> Option<usize> {
        while !self.is_parked.load(SeqCst) {
            let space = rustix::buffer::spare_capacity(buffer);
            match rustix::net::recv(&*self.server, space, RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN | Errno::INTR) => self.wait(&self.server, PollFlags::IN),
                received => return Some(received.map_or(0, |(count, _)| count)),
            }
        }
        None
    }

    /// How many of `bytes` the client has taken, which is all unless the link is parked.
    fn deliver(&self, client: &TcpStream, bytes: &[u8]) -> Result<usize, Errno> {
        let mut count = 0;
        while count < bytes.len() && !self.is_parked.load(SeqCst) {
            let flags = SendFlags::NOSIGNAL | SendFlags::DONTWAIT;
            match rustix::net::send(client, &bytes[count..], flags) {
                Err(Errno::AGAIN | Errno::INTR) => self.wait(client, PollFlags::OUT),
                sent => count += sent?,
            }
        }
        Ok(count)
    }

    /// Only while the proxy is stopping can the link be parked, and then this returns every so often.
    fn wait(&self, stream: &TcpStream, wanted: PollFlags) {
        let mut fds = [
            PollFd::new(stream, wanted),
            PollFd::from_borrowed_fd(self.hub.stopping(), PollFlags::IN),
        ];
        let _ = rustix::event::poll(&mut fds, None);
        if fds[0].revents().is_empty() {
            let _ = rustix::event::poll(&mut fds[..1], Timespec::try_from(QUIET).ok().as_ref());
        }
    }
}
