//! Ids, times and listings, as every part of the state has them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ring::rand::{SecureRandom, SystemRandom};

use crate::error::Error;

/// A new id. It is random, so that a few characters are enough to name a change.
pub fn new_id() -> Result<String, Error> {
    let mut bytes = [0; 8];
    SystemRandom::new()
        .fill(&mut bytes)
        .map_err(|_| Error::NoRandomness)?;
    Ok(hex::encode(bytes))
}

/// Seconds since 1970.
pub fn now() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_secs() as i64
}

/// The paths in `directory`, as far as it can be read.
pub fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let listing = fs::read_dir(directory).into_iter().flatten();
    listing.flatten().map(|entry| entry.path())
}

/// What a directory keeps when it is renamed. `None` on a file system that has no times of birth, where a new directory may get an old one's inode.
pub(crate) fn identity_of(directory: &Path) -> Option<String> {
    let info = fs::metadata(directory).ok()?;
    let born = info
        .created()
        .ok()?
        .duration_since(SystemTime::UNIX_EPOCH)
        .ok()?;
    (born.subsec_nanos() != 0).then(|| format!("{}-{}", info.ino(), born.as_nanos()))
}
