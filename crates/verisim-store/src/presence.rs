//! Lets `end` stop the calls that a task has running, in whatever process.
//!
//! Each call holds one file open, with a shared lock. `end` removes the file, which they notice, and waits for the lock.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use crate::error::{Doing, Error};
use crate::task::open_or_create;

pub(crate) const FILE: &str = "calls";
const RETRY: Duration = Duration::from_millis(2);

/// One running call.
#[derive(Debug)]
pub struct Presence(File);

impl Presence {
    /// Joins the calls of the task in `directory`.
    pub fn join(directory: &Path) -> Result<Self, Error> {
        let path = directory.join(FILE);
        let file = open_or_create(directory, &path).doing("open", &path)?;
        file.lock_shared().doing("lock", &path)?;
        Ok(Self(file))
    }

    /// Whether the call is to stop.
    pub fn is_dismissed(&self) -> bool {
        self.0.metadata().is_ok_and(|info| info.nlink() == 0)
    }

    /// Tells the calls of the task in `directory` to stop, and gives them so long to do it.
    pub fn dismiss_all(directory: &Path, patience: Duration) {
        let path = directory.join(FILE);
        let (Ok(file), Ok(())) = (File::open(&path), fs::remove_file(&path)) else {
            return;
        };
        let began = Instant::now();
        while file.try_lock().is_err() && began.elapsed() < patience {
            std::thread::sleep(RETRY);
        }
    }
}

/// A sandbox that was forked meanwhile may still have a copy of the descriptor.
impl Drop for Presence {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
