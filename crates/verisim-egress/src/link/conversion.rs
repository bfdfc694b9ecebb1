//! The way back of a link whose answers are decrypted or masked.

use std::io::{self, BufRead, ErrorKind, Read};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::Ordering::SeqCst;

use verisim_gate::Target;

use super::State;
use crate::Outcome;
use crate::answers::{self, Expected};
use crate::cipher::{self, Flow};
use crate::hub::{BUFFER_BYTES, lock};
use crate::mask::Mask;

/// What the server says, decrypted.
struct Incoming<'a> {
    state: &'a State,
    sealed: Vec<u8>,
    plain: Vec<u8>,
    consumed: usize,
    flow: Flow,
}

impl State {
    /// As [`State::pass_answers`], where they are decrypted or masked on the way.
    pub(super) fn convert_answers(&self, client: &TcpStream, target: &Target) {
        let mut incoming = Incoming::new(self);
        let give = |bytes: &[u8]| match cipher::send(self.client_cipher.as_deref(), client, bytes) {
            Err(error) if self.has_sent_all.load(SeqCst) => Err(error),
            _ => Ok(()),
        };
        let passed = if self.credentials.is_empty() {
            incoming.pass_all(give)
        } else {
            let next_expected = || {
                lock(&self.expected)
                    .pop_front()
                    .unwrap_or(Expected::Content)
            };
            answers::pass_masked(
                &mut incoming,
                Mask::new(&self.credentials),
                next_expected,
                give,
            )
        };
        // Some servers end a whole exchange with an alert.
        let is_farewell = |error: &io::Error| {
            let cause = error.get_ref().and_then(|cause| cause.downcast_ref());
            matches!(cause, Some(rustls::Error::AlertReceived(_))) && self.has_sent_all.load(SeqCst)
        };
        if let Err(error) = &passed
            && !is_farewell(error)
            && matches!(
                error.kind(),
                ErrorKind::Other | ErrorKind::InvalidInput | ErrorKind::InvalidData
            )
        {
            let why = format!("an answer of {target} could not be checked, and was cut: {error}");
            self.hub
                .record(Some(target), None, Outcome::Failed(why), true);
        }
        if self.passes_end.swap(false, SeqCst) {
            // The client is to see a cut as it would without the proxy.
            let is_whole = passed.is_ok() && incoming.flow != Flow::Cut;
            if is_whole && let Some(cipher) = &self.client_cipher {
                cipher.close(client);
            }
            let _ = client.shutdown(Shutdown::Write);
        }
        // Nobody reads it any more, so it must not be left blocked.
        let _ = self.server.shutdown(Shutdown::Both);
    }
}

impl<'a> Incoming<'a> {
    fn new(state: &'a State) -> Self {
        Self {
            state,
            sealed: Vec::with_capacity(BUFFER_BYTES),
            plain: Vec::new(),
            consumed: 0,
            flow: Flow::Open,
        }
    }

    fn pass_all(&mut self, give: impl Fn(&[u8]) -> io::Result<()>) -> io::Result<()> {
        loop {
            let bytes = self.fill_buf()?;
            if bytes.is_empty() {
                return Ok(());
            }
            give(bytes)?;
            self.consumed = self.plain.len();
        }
    }

    /// May add nothing, as for half a record.
    fn read_more(&mut self) -> io::Result<()> {
        self.state.hub.grow(&mut self.sealed);
        self.sealed.clear();
        if matches!(self.state.receive(&mut self.sealed), None | Some(0)) {
            self.flow = Flow::Cut;
            return Ok(());
        }
        match &self.state.server_cipher {
            Some(cipher) => self.flow = cipher.open(&self.sealed, &mut self.plain)?,
            None => self.plain.extend_from_slice(&self.sealed),
        }
        if !self.plain.is_empty() {
            self.state.note_answer(&self.plain);
        }
        Ok(())
    }
}

impl BufRead for Incoming<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.consumed == self.plain.len() && self.flow == Flow::Open {
            self.plain.clear();
            self.consumed = 0;
            self.read_more()?;
        }
        Ok(&self.plain[self.consumed..])
    }

    fn consume(&mut self, count: usize) {
        self.consumed += count;
    }
}

impl Read for Incoming<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
