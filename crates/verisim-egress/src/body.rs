//! Passes on a request's body, and no byte of the next request.

use crate::client::{Client, Parsed};
use crate::fault::Fault;

#[derive(Clone, Copy)]
pub(crate) enum Body {
    Bytes(u64),
    Chunked,
}

/// What some bytes of a body are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Content,
    Framing,
}

/// Takes a body, piece by piece.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(Part, &[u8]) -> Result<(), Fault>;

pub(crate) fn pass(body: Body, client: &mut Client, send: Sink<'_>) -> Result<(), Fault> {
    match body {
        Body::Bytes(count) => pass_bytes(count, client, send),
        Body::Chunked => pass_chunks(client, send),
    }
}

/// Fails with [`Fault::Gone`] if the client ends before `count` bytes.
pub(crate) fn pass_bytes(mut count: u64, client: &mut Client, send: Sink<'_>) -> Result<(), Fault> {
    while count > 0 {
        if !client.has_more() {
            return Err(Fault::Gone);
        }
        let length = client
            .pending()
            .len()
            .min(usize::try_from(count).unwrap_or(usize::MAX));
        send(Part::Content, &client.pending()[..length])?;
        client.consume(length);
        count -= length as u64;
    }
    Ok(())
}

/// Extensions and trailers are dropped, since servers differ in how they read them.
fn pass_chunks(client: &mut Client, send: Sink<'_>) -> Result<(), Fault> {
    // A stream may pause for any time between its parts.
    let next_line = |client: &mut Client| {
        if client.has_more() {
            client.take(line)
        } else {
            Err(Fault::Gone)
        }
    };
    let broken = || Fault::malformed("its chunked body is broken");
    loop {
        let text = next_line(client)?;
        let digits = text.split(';').next().unwrap_or_default().trim_end();
        let size = u64::from_str_radix(digits, 16).map_err(|_| broken())?;
        if size == 0 {
            while !next_line(client)?.is_empty() {}
            return send(Part::Framing, b"0\r\n\r\n");
        }
        send(Part::Framing, format!("{size:x}\r\n").as_bytes())?;
        pass_bytes(size, client, send)?;
        if !next_line(client)?.is_empty() {
            return Err(broken());
        }
        send(Part::Framing, b"\r\n")?;
    }
}

fn line(bytes: &[u8]) -> Parsed<String> {
    let end = bytes.windows(2).position(|pair| pair == b"\r\n");
    Ok(end.map(|end| (String::from_utf8_lossy(&bytes[..end]).into(), end + 2)))
}
