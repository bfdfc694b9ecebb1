//! The way between a blob and the bytes of a file: filters, encodings, line endings and `$Id$`.
//!
//! That way can lose bytes, as when line endings are mixed, so a file is restorable only if the way back gives it
//! again. Git LFS and git-crypt are followed. Any other filter is a program, and what it writes is not known.

mod attributes;
mod conversion;
mod crypt;
mod encoding;
mod ident;
pub(crate) mod lfs;
mod line_endings;

pub(crate) use attributes::Attributes;
pub(crate) use conversion::{CONVERTED_BYTES_MAX, Conversion};
pub(crate) use crypt::KEYS as CRYPT_KEYS;
