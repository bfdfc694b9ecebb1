//! Databases that a program outside uses. A commit would swap their files under it, and from then on it and
//! other programs would each write to a log of their own. A log that it has left would be applied to the wrong file.

use std::collections::BTreeSet;
use std::path::PathBuf;

use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::{Database, JOURNAL, LOG, SHARED_MEMORY, beside, owner_of};
use crate::entry::{self, Entry};
use crate::staged::Source;
use crate::state::{State, Time};
use crate::tree::Tree;
use crate::{Outlook, Side, Staged};

const PAGE_BYTES_MIN: u64 = 512;
const LOGS: [&str; 2] = [LOG, JOURNAL];

impl Staged {
    /// Leaves out the files of such a database if it was only queried, which rewrites them too.
    /// Returns the paths that remain.
    pub(crate) fn spare_live_databases(&mut self) -> Vec<PathBuf> {
        let candidates = self
            .entries
            .iter()
            .filter(|entry| !entry.incidental)
            .filter_map(|entry| {
                let has_pages = entry
                    .file(Side::Before)
                    .is_some_and(|old| old.node.size % PAGE_BYTES_MIN == 0);
                let owner = [LOG, SHARED_MEMORY]
                    .iter()
                    .find_map(|ending| owner_of(&entry.path, ending));
                owner.or_else(|| has_pages.then(|| entry.path.clone()))
            });
        let mut remaining = Vec::new();
        for path in BTreeSet::from_iter(candidates) {
            if !Database::open(Outlook::REAL, &path).is_some_and(|database| database.is_locked()) {
                continue;
            }
            let mut files = vec![
                beside(&path, SHARED_MEMORY),
                beside(&path, LOG),
                path.clone(),
            ];
            files.retain(|file| entry::position(&self.entries, file).is_some());
            if files == [beside(&path, SHARED_MEMORY)]
                || Database::on_both_sides(self, &path)
                    .is_some_and(|[old, new]| old.has_same_pages(&new))
            {
                self.entries.retain(|entry| !files.contains(&entry.path));
            } else {
                remaining.extend(files);
            }
        }
        remaining
    }

    /// The databases and logs whose counterpart has been written since their staged version was.
    pub(crate) fn outrun_databases(&self, real: &Tree) -> impl Iterator<Item = PathBuf> {
        let is_undo = matches!(self.source, Source::Undoes(_));
        let is_outrun = move |entry: &&Entry| {
            let staged = entry.file(if is_undo { Side::Before } else { Side::After });
            staged.is_some_and(|state| was_outrun_since(state.changed, entry, &self.entries, real))
        };
        self.entries
            .iter()
            .filter(is_outrun)
            .map(|entry| entry.path.clone())
    }
}

/// Whether `entry` may be a changed part of a database, of which another part is newer than `time` and not among
/// `entries`.
pub(crate) fn was_outrun_since(time: Time, entry: &Entry, entries: &[Entry], real: &Tree) -> bool {
    let [old, new] =
        [Side::Before, Side::After].map(|side| entry.file(side).map(|state| state.node));
    let sizes = || {
        [old, new]
            .into_iter()
            .flatten()
            .map(|node| node.size)
            .filter(|size| *size > 0)
    };
    let is_newer = |part: PathBuf| {
        let found = real
            .stat(&part)
            .ok()
            .flatten()
            .map(|info| State::glance(&info));
        found.is_some_and(|state| state.node.size > 0 && state.modified >= time)
            && entry::position(entries, &part).is_none()
    };
    old.map(|node| node.digest) != new.map(|node| node.digest)
        && match LOGS.iter().find_map(|ending| owner_of(&entry.path, ending)) {
            Some(main) => {
                sizes().next().is_some()
                    && Database::open(Outlook::REAL, &main).is_some()
                    && is_newer(main)
            }
            None => {
                sizes().any(|size| size % PAGE_BYTES_MIN == 0)
                    && LOGS
                        .iter()
                        .any(|ending| is_newer(beside(&entry.path, ending)))
            }
        }
}

impl Database {
    /// With a write-ahead log a connection always holds a lock; without one, only during a transaction.
    fn is_locked(&self) -> bool {
        fcntl_getlk(&self.file, &Flock::from(FlockType::WriteLock))
            .is_ok_and(|holder| holder.is_some())
    }
}
