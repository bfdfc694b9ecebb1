//! Writes a large change to the disk while it is judged, so that its commit finds little left to sync.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::thread::{self, JoinHandle};

use super::disk::SINGLE_SYNCS_MAX;
use crate::entry::Side;
use crate::error::{Context, Error};
use crate::scan::LARGE_BYTES_MIN;
use crate::staged::Staged;

/// A sync that is under way.
#[derive(Debug)]
#[must_use = "the kernel tells of a failed write only once"]
pub struct EarlySync {
    directory: PathBuf,
    thread: JoinHandle<io::Result<()>>,
}

impl EarlySync {
    /// `None` if there is too little to write, or it cannot begin. The commit syncs all that it needs in any case.
    pub fn begin(change: &Staged) -> Option<Self> {
        let new = change.entries.iter();
        let new = Vec::from_iter(new.filter(|entry| entry.file(Side::After).is_some()));
        let store = change.store().ok()?;
        let mut whole = None;
        let mut large = Vec::new();
        if new.len() > SINGLE_SYNCS_MAX {
            whole = Some(File::open(&change.directory).ok()?);
        } else {
            for entry in new {
                if entry.size(Side::After) >= LARGE_BYTES_MIN {
                    large.push(change.new_place(&store, entry).ok()?.open().ok()?);
                }
            }
            large.first()?;
        }
        let sync = move || match whole {
            Some(directory) => Ok(rustix::fs::syncfs(directory)?),
            None => large.iter().try_for_each(File::sync_data),
        };
        Some(Self {
            directory: change.directory.clone(),
            thread: thread::Builder::new().spawn(sync).ok()?,
        })
    }

    /// Waits for it.
    ///
    /// # Errors
    /// If the disk has failed. The change must not commit then.
    pub fn finish(self) -> Result<(), Error> {
        let synced = self
            .thread
            .join()
            .unwrap_or(Err(io::ErrorKind::Other.into()));
        synced.doing("sync the files of", &self.directory)
    }
}
