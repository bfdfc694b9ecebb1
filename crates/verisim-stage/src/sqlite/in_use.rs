//! Databases that a program outside uses. A commit would swap their files under it, and from then on it and
//! other programs would each write to a log of their own.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustix::process::{Flock, FlockType, fcntl_getlk};
use verisim_loss::{Database, is_database};

use super::names::{LOG, PAGE_BYTES_MIN, SHARED_MEMORY, beside, database_of};
use super::outdated::is_outdated_since;
use crate::content::OpenFile;
use crate::entry::{Entry, Side};
use crate::staged::Staged;
use crate::tree::Tree;
use crate::view::Outlook;

impl Staged {
    /// Leaves out the files of such a database if it was only queried, which rewrites them too.
    /// Returns the files of those that were changed.
    pub(crate) fn leave_out_queried_databases(&mut self) -> Vec<PathBuf> {
        let candidates: BTreeSet<PathBuf> = self
            .effect_entries()
            .filter_map(possible_database)
            .collect();
        let mut changed = Vec::new();
        for path in candidates {
            if !is_database_in_use(&path) {
                continue;
            }
            let shared_memory = beside(&path, SHARED_MEMORY);
            let mut files = vec![shared_memory.clone(), beside(&path, LOG), path.clone()];
            files.retain(|file| self.entry(file).is_some());
            if files == [shared_memory] || self.keeps_pages_of(&path) == Some(true) {
                self.entries.retain(|entry| !files.contains(&entry.path));
            } else {
                changed.extend(files);
            }
        }
        changed
    }

    /// The databases and logs whose counterpart has been written since their staged version was.
    pub(crate) fn outdated_databases(&self, real: &Tree) -> Vec<PathBuf> {
        let mut outdated = Vec::new();
        for entry in &self.entries {
            if let Some(written) = entry.file(Side::After)
                && is_outdated_since(written.changed, entry, &self.entries, real)
            {
                outdated.push(entry.path.clone());
            }
        }
        outdated
    }

    /// `None` unless it is a database on both sides.
    fn keeps_pages_of(&self, path: &Path) -> Option<bool> {
        let before = OpenFile::open(Outlook::new(self, Side::Before), path)?;
        let after = OpenFile::open(Outlook::new(self, Side::After), path)?;
        Some(Database::open(&before)?.has_same_pages(&Database::open(&after)?))
    }
}

/// The database of which `entry` may be a part, by its name or size.
fn possible_database(entry: &Entry) -> Option<PathBuf> {
    for ending in [LOG, SHARED_MEMORY] {
        if let Some(database) = database_of(&entry.path, ending) {
            return Some(database);
        }
    }
    let size = entry.file(Side::Before)?.node.size;
    (size % PAGE_BYTES_MIN == 0).then(|| entry.path.clone())
}

/// With a write-ahead log a connection always holds a lock; without one, only during a transaction.
pub(crate) fn is_database_in_use(path: &Path) -> bool {
    let Some(main) = OpenFile::open(Outlook::REAL, path) else {
        return false;
    };
    if !is_database(&main) {
        return false;
    }
    let holder = fcntl_getlk(main.file(), &Flock::from(FlockType::WriteLock));
    matches!(holder, Ok(Some(_)))
}
