//! Gives an open file other content by writing only what differs, so that those who hold it go on as before.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

use rustix::fs::OFlags;

const BLOCK_BYTES: u64 = 64 << 10;

/// The first `size` bytes of a file.
#[derive(Clone, Copy)]
pub(crate) struct Bytes<'a> {
    pub(crate) file: &'a File,
    pub(crate) size: u64,
}

impl<'a> Bytes<'a> {
    pub(crate) fn all_of(file: &'a File) -> io::Result<Self> {
        let size = file.metadata()?.len();
        Ok(Self { file, size })
    }

    /// Whether `start` is how these begin.
    pub(crate) fn begin_with(self, start: Self) -> io::Result<bool> {
        for offset in offsets(0, start.size) {
            if !self.block(offset)?.starts_with(&start.block(offset)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a rewrite from `one` to `other`, or back, may have stopped at these.
    pub(crate) fn lie_between(self, one: Self, other: Self) -> io::Result<bool> {
        let shorter = one.size.min(other.size);
        if !(shorter..=one.size.max(other.size)).contains(&self.size) {
            return Ok(false);
        }
        for offset in offsets(0, self.size) {
            let (a, b) = (one.block(offset)?, other.block(offset)?);
            for (at, byte) in self.block(offset)?.iter().enumerate() {
                // After a power loss, a file that has grown may end in zeroes.
                let is_unwritten = *byte == 0 && offset + at as u64 >= shorter;
                if a.get(at) != Some(byte) && b.get(at) != Some(byte) && !is_unwritten {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Makes these the content of `target`, which is open for reading and writing.
    pub(crate) fn write_over(self, target: &File) -> io::Result<()> {
        let shared = Bytes::all_of(target)?.size.min(self.size);
        let start = |file| Bytes { file, size: shared };
        for offset in offsets(0, shared) {
            let wanted = start(self.file).block(offset)?;
            if start(target).block(offset)? != wanted {
                target.write_all_at(&wanted, offset)?;
            }
        }
        if shared == self.size {
            return target.set_len(self.size);
        }
        self.append_to(target, shared)
    }

    /// Adds what follows the first `shared` bytes, which `target` has already.
    pub(crate) fn append_to(self, mut target: &File, shared: u64) -> io::Result<()> {
        // Appending overwrites no line that another program adds at this very moment.
        rustix::fs::fcntl_setfl(target, OFlags::APPEND)?;
        for offset in offsets(shared, self.size) {
            let block = self.block(offset)?;
            if block.iter().any(|byte| *byte != 0) {
                target.write_all(&block)?;
            } else {
                target.set_len(target.metadata()?.len() + block.len() as u64)?;
            }
        }
        Ok(())
    }

    fn block(self, offset: u64) -> io::Result<Vec<u8>> {
        let length = self.size.saturating_sub(offset).min(BLOCK_BYTES);
        let mut block = vec![0; length as usize];
        self.file.read_exact_at(&mut block, offset)?;
        Ok(block)
    }
}

fn offsets(start: u64, end: u64) -> impl Iterator<Item = u64> {
    (start..end).step_by(BLOCK_BYTES as usize)
}
