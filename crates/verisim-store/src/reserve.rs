//! A little disk space that is set aside, so that finished work can still be put on record when the disk is full.

use std::fs::{self, File};

use rustix::fs::FallocateFlags;

use crate::store::Store;

const FILE: &str = "reserve";
const BYTES: u64 = 512 << 10;

impl Store {
    /// Sets the space aside, if there is any to spare.
    pub fn set_space_aside(&self) {
        let path = self.root().join(FILE);
        if let Ok(file) = File::create_new(&path)
            && rustix::fs::fallocate(&file, FallocateFlags::empty(), 0, BYTES)
                == Err(rustix::io::Errno::NOSPC)
        {
            let _ = fs::remove_file(&path);
        }
    }

    /// Gives it back to the file system.
    pub fn free_space_set_aside(&self) {
        let _ = fs::remove_file(self.root().join(FILE));
    }
}
