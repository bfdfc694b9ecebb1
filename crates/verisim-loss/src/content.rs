//! How the bytes of a file reach this crate: piece by piece, so that its size does not matter.

use std::io::{self, BufRead, BufReader, Read};

/// Content up to this size is worth keeping in memory. A fingerprint of larger content has a sample of its lines.
pub const SMALL_BYTES_MAX: u64 = 2 << 20;
/// Larger content is not compared, and no more is unpacked from an archive.
pub(crate) const COMPARED_BYTES_MAX: u64 = 256 << 20;

const BUFFER_BYTES_MIN: u64 = 512;
const BUFFER_BYTES_MAX: u64 = 128 << 10;

/// One version of a file. Strings and bytes are content too.
pub trait Content {
    /// Its length in bytes.
    fn size(&self) -> u64;

    /// Reads from `offset` on, and returns how many bytes that gave. At the end it is 0.
    ///
    /// # Errors
    /// If it cannot be read.
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// The write-ahead log that lies beside it. Only an SQLite database is asked.
    fn write_ahead_log(&self) -> Option<&dyn Content> {
        None
    }
}

impl<T: AsRef<[u8]>> Content for T {
    fn size(&self) -> u64 {
        self.as_ref().len() as u64
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let offset = usize::try_from(offset).unwrap_or(usize::MAX);
        let mut rest = self.as_ref().get(offset..).unwrap_or_default();
        rest.read(buffer)
    }
}

/// Content that is read from start to end.
pub(crate) type Stream<'a> = Box<dyn BufRead + 'a>;

pub(crate) fn stream(content: &dyn Content) -> Stream<'_> {
    buffered(Reader { content, offset: 0 }, content.size())
}

/// Adds a buffer that suits a source of about `size` bytes.
pub(crate) fn buffered<'a>(source: impl Read + 'a, size: u64) -> Stream<'a> {
    let capacity = size.clamp(BUFFER_BYTES_MIN, BUFFER_BYTES_MAX) as usize;
    Box::new(BufReader::with_capacity(capacity, source))
}

pub(crate) fn read_exact_at(
    content: &dyn Content,
    buffer: &mut [u8],
    offset: u64,
) -> io::Result<()> {
    Reader { content, offset }.read_exact(buffer)
}

/// The first `N` bytes. `None` if there are fewer.
pub(crate) fn start<const N: usize>(content: &dyn Content) -> Option<[u8; N]> {
    let mut start = [0; N];
    read_exact_at(content, &mut start, 0).ok()?;
    Some(start)
}

/// The first `bytes_max` bytes, or all if there are fewer.
pub(crate) fn head(content: &dyn Content, bytes_max: usize) -> io::Result<Vec<u8>> {
    let mut head = vec![0; content.size().min(bytes_max as u64) as usize];
    read_exact_at(content, &mut head, 0)?;
    Ok(head)
}

pub(crate) fn for_each_piece(
    source: &mut dyn Read,
    mut visit: impl FnMut(&[u8]),
) -> io::Result<()> {
    let mut buffer = [0; 16 << 10];
    loop {
        match source.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => visit(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Whether `whole` has all of `start` at its start.
pub(crate) fn starts_with(whole: &dyn Content, start: &dyn Content) -> io::Result<bool> {
    if start.size() > whole.size() {
        return Ok(false);
    }
    let mut pieces = stream(start);
    let mut counterpart = Vec::new();
    let mut offset = 0;
    loop {
        let piece = pieces.fill_buf()?;
        if piece.is_empty() {
            return Ok(true);
        }
        counterpart.resize(piece.len(), 0);
        read_exact_at(whole, &mut counterpart, offset)?;
        if piece != counterpart {
            return Ok(false);
        }
        offset += counterpart.len() as u64;
        pieces.consume(counterpart.len());
    }
}

pub(crate) fn are_equal(one: &dyn Content, other: &dyn Content) -> io::Result<bool> {
    Ok(one.size() == other.size() && starts_with(one, other)?)
}

/// All of `content`. `None` if it is longer than `bytes_max` or cannot be read.
pub(crate) fn read_all(content: &dyn Content, bytes_max: u64) -> Option<Vec<u8>> {
    if content.size() > bytes_max {
        return None;
    }
    let mut bytes = vec![0; usize::try_from(content.size()).ok()?];
    read_exact_at(content, &mut bytes, 0).ok()?;
    Some(bytes)
}

struct Reader<'a> {
    content: &'a dyn Content,
    offset: u64,
}

impl Read for Reader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.content.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
