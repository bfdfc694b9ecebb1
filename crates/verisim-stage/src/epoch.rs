//! Tells changes that came before a command from those made while it ran.

use std::path::Path;
use std::time::Duration;

use rustix::fs::{AtFlags, Timespec, Timestamps};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error};
use crate::state::Time;

/// A moment on the file systems' clock: all earlier changes bear earlier times, and all later ones do not.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Epoch(pub(crate) Time);

impl Epoch {
    /// Touches `directory` until its time moves. From Linux 6.13 that is at once; before, within a tick.
    ///
    /// # Errors
    /// If it cannot be touched.
    pub fn now(directory: &Path) -> Result<Self, Error> {
        let touch = || {
            let now = Timespec {
                tv_sec: 0,
                tv_nsec: rustix::fs::UTIME_NOW,
            };
            let times = Timestamps {
                last_access: now,
                last_modification: now,
            };
            rustix::fs::utimensat(rustix::fs::CWD, directory, &times, AtFlags::empty())?;
            rustix::fs::stat(directory).map(|info| Time(info.st_ctime, info.st_ctime_nsec as u32))
        };
        let first = touch().doing("touch", directory)?;
        loop {
            match touch().doing("touch", directory)? {
                next if next != first => return Ok(Self(next)),
                _ => std::thread::sleep(Duration::from_micros(250)),
            }
        }
    }
}
