//! Text files as editors, mail and Windows save them.

use std::borrow::Cow;

use crate::Error;

/// The largest key or checkpoint: room for 16 post-quantum cosignatures.
pub(crate) const SMALL_FILE_BYTES_MAX: usize = 256 << 10;

/// `what` names the input in an error.
pub(crate) fn decode<'a>(what: &'static str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Error> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed {
        return Err(Error::input(what, "it is not text; save it as UTF-8"));
    }
    Ok(text)
}

pub(crate) fn small_file<'a>(what: &'static str, bytes: &'a [u8]) -> Result<Cow<'a, str>, Error> {
    if bytes.len() > SMALL_FILE_BYTES_MAX {
        return Err(Error::input(
            what,
            "it is larger than 256 KiB; check that it is the right file",
        ));
    }
    decode(what, bytes)
}
