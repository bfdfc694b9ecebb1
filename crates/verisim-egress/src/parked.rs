//! An open connection on its way from one proxy to another, since its client outlives its command.

use std::net::TcpStream;

use verisim_gate::Target;

/// Both ends of a connection, on neither of which a request is half sent.
#[derive(Debug)]
pub struct Parked {
    /// The end in the sandbox.
    pub client: TcpStream,
    /// The end at the target, or at an upstream proxy.
    pub server: TcpStream,
    pub(crate) phase: Phase,
    pub(crate) target: Target,
    pub(crate) upstream_headers: Option<String>,
    /// What the server has said and the client has had no room for.
    pub(crate) unsent: Vec<u8>,
}

/// How the client's next bytes are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// As a request to the proxy.
    Requests,
    /// As the start of a tunnel, which must name its target.
    Tunnel,
    /// Not at all.
    Bytes,
    /// As the start of a connection to a forwarded port.
    Forwarded,
    /// As the start of a connection that is inspected.
    Inspected,
}

impl Parked {
    /// All but its sockets, for another process.
    pub fn state(&self) -> Vec<u8> {
        let headers = self.upstream_headers.as_deref();
        let (phase, has_headers) = (self.phase as u8, headers.is_some());
        let text = format!("{}\0{}\0", self.target, headers.unwrap_or_default());
        [&[phase, has_headers.into()], text.as_bytes(), &self.unsent].concat()
    }

    /// `None` unless `state` is what [`Parked::state`] gave.
    pub fn from_state(state: &[u8], client: TcpStream, server: TcpStream) -> Option<Self> {
        let (&[phase, has_headers], rest) = state.split_first_chunk()?;
        let mut parts = rest.splitn(3, |byte| *byte == 0);
        let target = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
        let headers = str::from_utf8(parts.next()?).ok()?;
        let phases = [
            Phase::Requests,
            Phase::Tunnel,
            Phase::Bytes,
            Phase::Forwarded,
            Phase::Inspected,
        ];
        Some(Self {
            client,
            server,
            phase: phases.into_iter().find(|known| *known as u8 == phase)?,
            target,
            upstream_headers: (has_headers == 1).then(|| headers.into()),
            unsent: parts.next()?.into(),
        })
    }
}
