//! Bounds what several readers give in all.

use std::cell::Cell;
use std::io::{self, Read};

/// The bytes that are left to read.
pub(super) struct Budget(Cell<u64>);

/// Unlike [`io::Take`] it fails at the limit, so that a part is never taken for the whole.
pub(super) struct Limited<'a> {
    budget: &'a Budget,
    source: &'a mut dyn Read,
}

impl Budget {
    pub(super) fn new(bytes: u64) -> Self {
        Self(Cell::new(bytes))
    }

    pub(super) fn spend(&self, bytes: u64) -> io::Result<()> {
        let left = self.0.get().checked_sub(bytes);
        self.0.set(left.ok_or(io::ErrorKind::FileTooLarge)?);
        Ok(())
    }

    pub(super) fn limit<'a>(&'a self, source: &'a mut dyn Read) -> Limited<'a> {
        Limited {
            budget: self,
            source,
        }
    }
}

impl Read for Limited<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.budget.spend(count as u64)?;
        Ok(count)
    }
}
