//! Reads the server name from a TLS client's first message (RFC 8446 and 6066). Nothing is decrypted.

use crate::client::Parsed;
use crate::fault::Fault;

/// A fatal alert.
pub(crate) const ACCESS_DENIED: [u8; 7] = [21, 3, 3, 0, 2, 2, 49];

const HANDSHAKE: u8 = 22;
const CLIENT_HELLO: u8 = 1;
const SERVER_NAME: [u8; 2] = [0, 0];

/// Any kind of record counts, since some servers skip others that come before the greeting.
pub(crate) fn is_record(bytes: &[u8]) -> Parsed<bool> {
    Ok(match bytes {
        [] | [20..=23] => None,
        _ => Some((matches!(bytes, [20..=23, 3, ..]), 0)),
    })
}

/// Every name in the greeting, which may be spread over any number of records.
pub(crate) fn server_names(bytes: &[u8]) -> Parsed<Vec<Vec<u8>>> {
    let broken = || Fault::malformed("its TLS greeting is broken");
    let (mut records, mut message) = (Reader(bytes), Vec::new());
    while let Some(header) = records.take(3) {
        if header[0] != HANDSHAKE {
            return Err(broken());
        }
        let Some(fragment) = records.counted(2) else {
            break;
        };
        message.extend_from_slice(fragment.0);
        let mut handshake = Reader(&message);
        if handshake.take(1).is_some_and(|kind| kind != [CLIENT_HELLO]) {
            return Err(broken());
        }
        if let Some(hello) = handshake.counted(3) {
            return Ok(Some((
                names_in(hello).ok_or_else(broken)?,
                bytes.len() - records.0.len(),
            )));
        }
    }
    Ok(None)
}

fn names_in(mut hello: Reader<'_>) -> Option<Vec<Vec<u8>>> {
    // The version and the random bytes; then the session, the ciphers and the compressions.
    hello.take(34)?;
    [1, 2, 1]
        .into_iter()
        .try_for_each(|width| hello.counted(width).map(drop))?;
    let mut extensions = if hello.0.is_empty() {
        Reader(&[])
    } else {
        hello.counted(2)?
    };
    let mut names = Vec::new();
    while !extensions.0.is_empty() {
        let (kind, mut content) = (extensions.take(2)?, extensions.counted(2)?);
        if kind == SERVER_NAME {
            let mut list = content.counted(2).filter(|_| content.0.is_empty())?;
            while list.take(1).is_some() {
                names.push(list.counted(2)?.0.into());
            }
        }
    }
    hello.0.is_empty().then_some(names)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    /// Bytes that follow their number, which has `width` bytes.
    fn counted(&mut self, width: usize) -> Option<Self> {
        let count = self
            .take(width)?
            .iter()
            .fold(0, |count, byte| count << 8 | usize::from(*byte));
        self.take(count).map(Self)
    }
}
