//! Reads what a program in the sandbox sends.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags};

use crate::cipher::{self, Cipher, Flow};
use crate::fault::{Fault, STALLED, TOO_LARGE};
use crate::hub::{BUFFER_BYTES, Hub};

/// Bounds a request's head and a TLS greeting.
pub(crate) const HEAD_BYTES_MAX: usize = 64 << 10;
/// Once the proxy is stopping, a client that is silent for this long has said all.
pub(crate) const QUIET: Duration = Duration::from_millis(10);
const FAREWELL_PATIENCE: Duration = Duration::from_secs(1);

/// A value and the bytes that it takes up, or `None` if more are needed.
pub(crate) type Parsed<T> = Result<Option<(T, usize)>, Fault>;

pub(crate) struct Client {
    hub: Arc<Hub>,
    pub(crate) stream: Arc<TcpStream>,
    /// Set once its TLS ends here. The buffer then has what was decrypted.
    pub(crate) cipher: Option<Arc<Cipher>>,
    flow: Flow,
    buffer: Vec<u8>,
    consumed: usize,
    /// Whether the last wait for it ended only because the proxy is stopping.
    pub(crate) is_still_there: bool,
}

impl Client {
    pub(crate) fn new(hub: Arc<Hub>, stream: TcpStream) -> Self {
        Self {
            stream: hub.adopt(stream),
            hub,
            cipher: None,
            flow: Flow::Open,
            buffer: Vec::with_capacity(BUFFER_BYTES),
            consumed: 0,
            is_still_there: false,
        }
    }

    /// The handshake has used up what was pending.
    pub(crate) fn begin_tls(&mut self, cipher: Cipher) -> io::Result<()> {
        self.buffer.clear();
        self.consumed = 0;
        self.flow = cipher.open(b"", &mut self.buffer)?;
        self.cipher = Some(Arc::new(cipher));
        Ok(())
    }

    pub(crate) fn pending(&self) -> &[u8] {
        &self.buffer[self.consumed..]
    }

    pub(crate) fn consume(&mut self, count: usize) {
        self.consumed += count;
    }

    /// Waits for as long as it takes. Returns whether any bytes are pending.
    pub(crate) fn has_more(&mut self) -> bool {
        !self.pending().is_empty() || self.fill(None).unwrap_or(false)
    }

    /// Reads until `parse` has enough, within the bounds of size and time, and consumes nothing.
    pub(crate) fn peek<T>(
        &mut self,
        parse: impl Fn(&[u8]) -> Parsed<T>,
    ) -> Result<(T, usize), Fault> {
        let deadline = Instant::now() + self.hub.settings.request_patience;
        loop {
            let pending = self.pending();
            if let Some(parsed) = parse(&pending[..pending.len().min(HEAD_BYTES_MAX)])? {
                return Ok(parsed);
            }
            if pending.len() >= HEAD_BYTES_MAX {
                return Err(Fault::unreadable(TOO_LARGE, "its head is over 64 KiB"));
            }
            // A connection that says nothing at all is a probe or a spare, not a request.
            match (pending.is_empty(), self.fill(Some(deadline))) {
                (_, Ok(true)) => {}
                (true, _) => return Err(Fault::Gone),
                (false, Ok(false)) => return Err(Fault::malformed("it ends too early")),
                (false, Err(stalled)) => return Err(stalled),
            }
        }
    }

    pub(crate) fn take<T>(&mut self, parse: impl Fn(&[u8]) -> Parsed<T>) -> Result<T, Fault> {
        let (value, length) = self.peek(parse)?;
        self.consume(length);
        Ok(value)
    }

    /// A client that has gone may still have left bytes to deliver, so a failure is of no account.
    pub(crate) fn tell(&self, bytes: &[u8]) {
        let _ = cipher::send(self.cipher.as_deref(), &self.stream, bytes);
    }

    /// Closing on unread bytes would reset the connection, and the client could lose `last_words`.
    pub(crate) fn bid_farewell(&mut self, last_words: &[u8]) {
        self.tell(last_words);
        if let Some(cipher) = &self.cipher {
            cipher.close(&self.stream);
        }
        let _ = self.stream.shutdown(Shutdown::Write);
        let deadline = Instant::now() + FAREWELL_PATIENCE;
        while Instant::now() < deadline && self.fill(Some(deadline)).unwrap_or(false) {
            self.consumed = self.buffer.len();
        }
    }

    /// Makes the close a reset, so that the client sees an error and not an empty answer.
    pub(crate) fn reset(&self) {
        let _ = rustix::net::sockopt::set_socket_linger(&*self.stream, Some(Duration::ZERO));
    }

    /// Reads more. Returns `false` at the end.
    fn fill(&mut self, deadline: Option<Instant>) -> Result<bool, Fault> {
        self.hub.grow(&mut self.buffer);
        self.buffer.drain(..std::mem::take(&mut self.consumed));
        let Some(cipher) = self.cipher.clone() else {
            return self.receive(deadline);
        };
        let known = self.buffer.len();
        while self.buffer.len() == known && self.flow == Flow::Open {
            self.buffer.reserve(BUFFER_BYTES);
            if !self.receive(deadline)? {
                return Ok(false);
            }
            let sealed = self.buffer.split_off(known);
            self.flow = cipher
                .open(&sealed, &mut self.buffer)
                .map_err(|_| Fault::Gone)?;
        }
        Ok(self.buffer.len() > known)
    }

    /// Adds to the buffer what the socket has. Returns `false` at the end.
    fn receive(&mut self, deadline: Option<Instant>) -> Result<bool, Fault> {
        self.buffer.reserve(1);
        loop {
            let space = rustix::buffer::spare_capacity(&mut self.buffer);
            match rustix::net::recv(&*self.stream, space, RecvFlags::DONTWAIT) {
                Err(Errno::AGAIN | Errno::INTR) if self.wait(deadline)? => {}
                received => {
                    self.is_still_there = received == Err(Errno::AGAIN);
                    return Ok(received.is_ok_and(|(count, _)| count > 0));
                }
            }
        }
    }

    /// Returns whether there is something to read.
    fn wait(&self, deadline: Option<Instant>) -> Result<bool, Fault> {
        let mut fds = [
            PollFd::new(&*self.stream, PollFlags::IN),
            PollFd::from_borrowed_fd(self.hub.stopping(), PollFlags::IN),
        ];
        let poll = |fds: &mut [PollFd<'_>], patience: Option<Duration>| {
            let patience = patience.and_then(|patience| Timespec::try_from(patience).ok());
            rustix::io::retry_on_intr(|| rustix::event::poll(fds, patience.as_ref()))
                .is_ok_and(|ready| ready > 0)
        };
        if !poll(
            &mut fds,
            deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())),
        ) {
            return Err(Fault::unreadable(
                STALLED,
                "it stalled before it was complete",
            ));
        }
        Ok(!fds[0].revents().is_empty() || poll(&mut fds[..1], Some(QUIET)))
    }
}

/// Raises no `SIGPIPE`, which the embedding program may not ignore.
pub(crate) fn write_all(stream: &TcpStream, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        bytes = &bytes[rustix::io::retry_on_intr(|| {
            rustix::net::send(stream, bytes, SendFlags::NOSIGNAL)
        })?..];
    }
    Ok(())
}
