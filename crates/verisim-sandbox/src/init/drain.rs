//! Reads what background processes print, so that they never wait, and keeps the end of it.

use std::os::fd::OwnedFd;

use rustix::fs::FallocateFlags;
use rustix::io::{Errno, Result};

use crate::LATER_OUTPUT_BYTES_MAX;

pub(super) struct Drain {
    pub(super) source: OwnedFd,
    /// Open for appending.
    pub(super) log: Option<OwnedFd>,
}

impl Drain {
    /// Reads what there is. Returns whether the stream has ended.
    pub(super) fn advance(&mut self) -> bool {
        let mut buffer = [0; 16384];
        match rustix::io::read(&self.source, &mut buffer) {
            Ok(0) | Err(Errno::IO) => return true,
            Ok(length) => {
                _ = self
                    .log
                    .take_if(|log| append(log, buffer.get(..length).unwrap_or_default()).is_err())
            }
            Err(_) => {}
        }
        false
    }
}

/// The file keeps its length, so that offsets stay true, and gives back the room of its older part.
fn append(log: &OwnedFd, bytes: &[u8]) -> Result<()> {
    let written = rustix::io::write(log, bytes)? as u64;
    let length = rustix::fs::tell(log)?;
    let has_passed_a_multiple = length % LATER_OUTPUT_BYTES_MAX < written;
    match length.checked_sub(2 * LATER_OUTPUT_BYTES_MAX) {
        Some(older @ 1..) if has_passed_a_multiple => rustix::fs::fallocate(
            log,
            FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE,
            0,
            older,
        ),
        _ => Ok(()),
    }
}
