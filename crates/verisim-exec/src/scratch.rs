//! A directory among the stages that goes when its owner does, even if the owner is killed.

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use verisim_store::{Doing, Error, Store, entries, new_id};

use crate::abandoned::is_waiting;

/// Removes its directory when dropped, unless that has been renamed to be kept.
#[derive(Debug)]
pub struct Scratch {
    path: PathBuf,
    /// While it is locked, the owner lives.
    _lock: File,
}

impl Scratch {
    /// Makes an empty one.
    pub fn new(store: &Store) -> Result<Self, Error> {
        loop {
            let path = store.stages().join(new_id()?);
            DirBuilder::new()
                .mode(0o700)
                .create(&path)
                .doing("create", &path)?;
            // Another process may sweep it away before it is locked.
            let lock = match File::open(&path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                lock => lock.doing("open", &path)?,
            };
            lock.lock().doing("lock", &path)?;
            if path.exists() {
                return Ok(Self { path, _lock: lock });
            }
        }
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the directories whose owners have died, and returns how many there were.
    pub fn sweep(store: &Store) -> u64 {
        let mut count = 0;
        for path in entries(&store.stages()) {
            if !is_waiting(&path)
                && let Ok(lock) = File::open(&path)
                && lock.try_lock().is_ok()
            {
                Self::remove(&path);
                count += 1;
            }
        }
        count
    }

    /// Removes a sandbox's directory. What fails now is tried again by the next sweep or `gc`.
    pub fn remove(path: &Path) {
        verisim_sandbox::release(path);
        let _ = verisim_stage::remove_tree(path);
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        Self::remove(&self.path);
    }
}
