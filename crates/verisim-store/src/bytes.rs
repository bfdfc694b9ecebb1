//! Paths and variables in JSON, which has no place for bytes that are not UTF-8.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Bytes that are stored in hexadecimal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Bytes(#[serde(with = "hex")] pub Vec<u8>);

impl Bytes {
    /// The same bytes as a path.
    pub fn to_path(&self) -> PathBuf {
        OsString::from(self).into()
    }
}

impl From<&Path> for Bytes {
    fn from(path: &Path) -> Self {
        Self(path.as_os_str().as_encoded_bytes().into())
    }
}

impl From<&Bytes> for OsString {
    fn from(bytes: &Bytes) -> Self {
        Self::from_vec(bytes.0.clone())
    }
}
