//! Passes on the answers of a host that is given credentials, with those masked.
//!
//! Each answer is taken apart and written anew, since chunks and compression would hide a value from the mask.
//! What cannot be read is not passed on.

use std::io::{self, BufRead, Read};

use flate2::read::MultiGzDecoder;

use crate::client::HEAD_BYTES_MAX;
use crate::http::HEADERS_MAX;
use crate::mask::Mask;

const PIECE_BYTES: usize = 64 << 10;

/// What the answer to a request may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expected {
    HeadOnly,
    Content,
}

/// Where an answer's content ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Framing {
    Bytes(u64),
    Chunked,
    UntilClosed,
}

struct Head {
    minor_version: u8,
    status: u16,
    reason: String,
    headers: Vec<(String, Vec<u8>)>,
}

/// Reads the content of one answer.
struct Content<'a, R> {
    server: &'a mut R,
    framing: Framing,
    /// Of the content, or of its present chunk.
    bytes_left: u64,
    has_begun: bool,
}

/// Returns at the server's end, or after an answer that ends the connection. `next_expected` is asked once for
/// each request that is answered.
pub(crate) fn pass_masked(
    server: &mut impl BufRead,
    mut mask: Mask,
    next_expected: impl Fn() -> Expected,
    give: impl Fn(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    while !server.fill_buf()?.is_empty() {
        let mut head = Head::read(server)?;
        if head.status == 101 {
            return Err(io::Error::other("it switches to another protocol"));
        }
        let is_interim = head.status < 200;
        if is_interim || next_expected() == Expected::HeadOnly || matches!(head.status, 204 | 304) {
            give(&head.masked(&mask))?;
            continue;
        }

        let framing = head.framing()?;
        let content = Content::new(server, framing);
        if head.is_gzipped()? && framing != Framing::Bytes(0) {
            head.describe_unpacked();
            give(&head.masked(&mask))?;
            return pass_content(
                MultiGzDecoder::new(content),
                Framing::Chunked,
                &mut mask,
                &give,
            );
        }
        give(&head.masked(&mask))?;
        pass_content(content, framing, &mut mask, &give)?;
    }
    Ok(())
}

fn pass_content(
    mut content: impl Read,
    framing: Framing,
    mask: &mut Mask,
    give: impl Fn(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    let give_piece = |piece: Vec<u8>| match framing {
        _ if piece.is_empty() => Ok(()),
        Framing::Chunked => {
            give(&[format!("{:x}\r\n", piece.len()).as_bytes(), &piece, b"\r\n"].concat())
        }
        _ => give(&piece),
    };
    let mut buffer = vec![0; PIECE_BYTES];
    loop {
        match content.read(&mut buffer)? {
            0 => break,
            count => give_piece(mask.pass(&buffer[..count]))?,
        }
    }
    give_piece(mask.finish())?;
    if framing == Framing::Chunked {
        give(b"0\r\n\r\n")?;
    }
    Ok(())
}

impl Head {
    fn read(server: &mut impl BufRead) -> io::Result<Self> {
        let text = read_to_empty_line(server)?;
        let mut space = vec![httparse::EMPTY_HEADER; HEADERS_MAX];
        let mut response = httparse::Response::new(&mut space);
        if !response
            .parse(&text)
            .is_ok_and(|status| status.is_complete())
        {
            return Err(io::Error::other("it is not HTTP/1"));
        }
        let headers = response.headers.iter();
        Ok(Self {
            minor_version: response.version.unwrap_or_default(),
            status: response.code.unwrap_or_default(),
            reason: response.reason.unwrap_or_default().into(),
            headers: headers
                .map(|header| (header.name.into(), header.value.into()))
                .collect(),
        })
    }

    fn framing(&self) -> io::Result<Framing> {
        let ambiguous = || io::Error::other("its length is ambiguous");
        match (
            &*self.values("content-length"),
            &*self.values("transfer-encoding"),
        ) {
            ([], []) => Ok(Framing::UntilClosed),
            ([length], []) => length.parse().map(Framing::Bytes).map_err(|_| ambiguous()),
            ([], [coding]) if coding == "chunked" => Ok(Framing::Chunked),
            _ => Err(ambiguous()),
        }
    }

    /// The request asked for no compression, but some servers have nothing else.
    fn is_gzipped(&self) -> io::Result<bool> {
        match &*self.values("content-encoding").join(",") {
            "" | "identity" => Ok(false),
            "gzip" | "x-gzip" => Ok(true),
            _ => Err(io::Error::other("it is compressed, and not by gzip")),
        }
    }

    fn describe_unpacked(&mut self) {
        let outdated = [
            "content-encoding",
            "content-length",
            "transfer-encoding",
            "connection",
        ];
        self.headers
            .retain(|(name, _)| !outdated.contains(&&*name.to_ascii_lowercase()));
        self.headers
            .push(("Transfer-Encoding".into(), b"chunked".into()));
        self.headers.push(("Connection".into(), b"close".into()));
        self.minor_version = 1;
    }

    fn masked(&self, mask: &Mask) -> Vec<u8> {
        let mut text = format!(
            "HTTP/1.{} {} {}\r\n",
            self.minor_version, self.status, self.reason
        )
        .into_bytes();
        for (name, value) in &self.headers {
            text.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        text.extend(b"\r\n");
        mask.overwrite(&mut text);
        text
    }

    /// In lower case.
    fn values(&self, wanted: &str) -> Vec<String> {
        let named = self
            .headers
            .iter()
            .filter(|(name, _)| name.eq_ignore_ascii_case(wanted));
        named
            .map(|(_, value)| String::from_utf8_lossy(value).to_ascii_lowercase())
            .collect()
    }
}

impl<'a, R: BufRead> Content<'a, R> {
    fn new(server: &'a mut R, framing: Framing) -> Self {
        let bytes_left = match framing {
            Framing::Bytes(count) => count,
            Framing::Chunked => 0,
            Framing::UntilClosed => u64::MAX,
        };
        Self {
            server,
            framing,
            bytes_left,
            has_begun: false,
        }
    }

    /// Extensions and trailers are dropped.
    fn begin_chunk(&mut self) -> io::Result<()> {
        let broken = || io::Error::other("its chunks are broken");
        if self.has_begun && read_line(self.server)? != b"\r\n" {
            return Err(broken());
        }
        self.has_begun = true;
        let Ok(httparse::Status::Complete((_, size))) =
            httparse::parse_chunk_size(&read_line(self.server)?)
        else {
            return Err(broken());
        };
        self.bytes_left = size;
        if size == 0 {
            read_to_empty_line(self.server)?;
            self.framing = Framing::Bytes(0);
        }
        Ok(())
    }
}

impl<R: BufRead> Read for Content<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes_left == 0 && self.framing == Framing::Chunked {
            self.begin_chunk()?;
        }
        let count = self.server.take(self.bytes_left).read(buffer)?;
        if count == 0 && self.bytes_left > 0 && self.framing != Framing::UntilClosed {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.bytes_left -= count as u64;
        Ok(count)
    }
}

fn read_to_empty_line(server: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut text = Vec::new();
    while text.len() < HEAD_BYTES_MAX {
        let line = read_line(server)?;
        text.extend(&line);
        if line.trim_ascii().is_empty() {
            return Ok(text);
        }
    }
    Err(io::Error::other("its head is over 64 KiB"))
}

fn read_line(server: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    server
        .take(HEAD_BYTES_MAX as u64)
        .read_until(b'\n', &mut line)?;
    if !line.ends_with(b"\n") {
        return Err(io::Error::other("a line of it has no end"));
    }
    Ok(line)
}
