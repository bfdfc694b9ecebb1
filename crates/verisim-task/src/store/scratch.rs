//! A directory under `stages` that goes when its owner does, even if the owner is killed.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::{State, entries, new_id};
use crate::Error;
use crate::error::Doing;

pub(crate) struct Scratch {
    path: PathBuf,
    /// While it is locked, the owner lives.
    _lock: File,
}

impl Scratch {
    pub(crate) fn new(state: &State) -> Result<Self, Error> {
        loop {
            let path = state.stages().join(new_id()?);
            DirBuilder::new()
                .mode(0o700)
                .create(&path)
                .doing("create", &path)?;
            // Another process may sweep it away before it is locked.
            match File::open(&path).and_then(|lock| lock.lock().map(|()| lock)) {
                Ok(lock) if path.exists() => return Ok(Self { path, _lock: lock }),
                Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                    return Err(error).doing("lock", &path);
                }
                _ => {}
            }
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Removes the directories whose owners have died, and returns how many there were.
    pub(crate) fn sweep(state: &State) -> usize {
        let abandoned = |path: PathBuf| {
            File::open(&path)
                .ok()
                .filter(|lock| lock.try_lock().is_ok())
                .map(|lock| Self { path, _lock: lock })
        };
        entries(&state.stages()).filter_map(abandoned).count()
    }

    /// Removes a sandbox's directory. What fails now is tried again by the next sweep or `gc`.
    pub(crate) fn remove(path: &Path) {
        verisim_sandbox::release(path);
        let _ = verisim_stage::remove_tree(path);
    }
}

impl Drop for Scratch {
    /// Does nothing if the directory has been renamed to be kept.
    fn drop(&mut self) {
        Self::remove(&self.path);
    }
}
