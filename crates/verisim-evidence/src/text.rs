//! Text files as editors, mail and Windows save them.

use crate::Error;

/// The largest key or checkpoint: room for 16 post-quantum cosignatures.
pub(crate) const SMALL_FILE_BYTES_MAX: usize = 256 << 10;

/// Drops a byte order mark. `what` names the input in an error.
pub(crate) fn without_bom<'a>(what: &'static str, bytes: &'a [u8]) -> Result<&'a [u8], Error> {
    match bytes {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => {
            Err(Error::input(what, "it is UTF-16; save it as UTF-8"))
        }
        [0xef, 0xbb, 0xbf, rest @ ..] => Ok(rest),
        _ => Ok(bytes),
    }
}

pub(crate) fn small_file<'a>(what: &'static str, bytes: &'a [u8]) -> Result<&'a str, Error> {
    if bytes.len() > SMALL_FILE_BYTES_MAX {
        return Err(Error::input(
            what,
            "it is larger than 256 KiB; check that it is the right file",
        ));
    }
    str::from_utf8(without_bom(what, bytes)?)
        .map_err(|_| Error::input(what, "it is not text; save it as UTF-8"))
}
