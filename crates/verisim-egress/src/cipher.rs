//! One side's TLS, apart from its socket, so that one thread can read while another writes.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustls::Connection;
use rustls::crypto::CryptoProvider;

use crate::client::write_all;
use crate::hub::lock;

/// A connection whose handshake is over. Its lock is never held while a socket blocks.
pub(crate) struct Cipher(Mutex<Connection>);

/// Whether the peer may say more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    Open,
    Closed,
    /// Its socket has ended without TLS's notice.
    Cut,
}

/// A socket, after the bytes that were read from it already.
struct Wire<'a> {
    early: &'a [u8],
    stream: &'a TcpStream,
}

impl Cipher {
    /// `early` is what has been read from `stream` so far.
    pub(crate) fn handshake(
        mut connection: Connection,
        early: &[u8],
        stream: &TcpStream,
        patience: Duration,
    ) -> io::Result<Self> {
        stream.set_read_timeout(Some(patience))?;
        let mut wire = Wire { early, stream };
        connection.complete_io(&mut wire)?;
        if connection.is_handshaking() {
            return Err(io::ErrorKind::TimedOut.into());
        }
        stream.set_read_timeout(None)?;
        // Each piece is taken out again as soon as it is put in.
        connection.set_buffer_limit(None);
        Ok(Self(Mutex::new(connection)))
    }

    /// Adds to `plain` what `sealed` completes, and what was left over from the handshake.
    pub(crate) fn open(&self, mut sealed: &[u8], plain: &mut Vec<u8>) -> io::Result<Flow> {
        let mut connection = lock(&self.0);
        loop {
            let state = connection.process_new_packets().map_err(io::Error::other)?;
            let start = plain.len();
            plain.resize(start + state.plaintext_bytes_to_read(), 0);
            connection.reader().read_exact(&mut plain[start..])?;
            if state.peer_has_closed() {
                return Ok(Flow::Closed);
            }
            if sealed.is_empty() {
                return Ok(Flow::Open);
            }
            connection.read_tls(&mut sealed)?;
        }
    }

    /// Tells the peer that nothing was cut off. It may have gone already.
    pub(crate) fn close(&self, stream: &TcpStream) {
        lock(&self.0).send_close_notify();
        let _ = send(Some(self), stream, b"");
    }

    fn seal(&self, plain: &[u8]) -> io::Result<Vec<u8>> {
        let mut connection = lock(&self.0);
        connection.writer().write_all(plain)?;
        // A record adds about 22 bytes to 16 KiB.
        let mut sealed = Vec::with_capacity(plain.len() + plain.len() / 256 + 64);
        while connection.wants_write() {
            connection.write_tls(&mut sealed)?;
        }
        Ok(sealed)
    }
}

/// Writes all of `bytes`, encrypted if there is a `cipher`. Only one thread at a time may write to a stream.
pub(crate) fn send(cipher: Option<&Cipher>, stream: &TcpStream, bytes: &[u8]) -> io::Result<()> {
    match cipher {
        Some(cipher) => Ok(write_all(stream, &cipher.seal(bytes)?)?),
        None => Ok(write_all(stream, bytes)?),
    }
}

#[expect(
    deprecated,
    reason = "the evidence needs ring already; it lacks only post-quantum key exchange"
)]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

impl Read for Wire<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.early.is_empty() {
            return self.stream.read(buffer);
        }
        self.early.read(buffer)
    }
}

impl Write for Wire<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        write_all(self.stream, bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
