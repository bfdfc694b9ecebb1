//! Finds what somebody else has done to the real tree while the command ran.

use std::path::Path;

use super::Scan;
use crate::entry::Entry;
use crate::state::{State, Time};

/// One `rename` stamps a directory and its parent within this many nanoseconds.
const RENAME_NANOSECONDS: i128 = 5_000_000;

impl Scan<'_> {
    pub(super) fn changed_meanwhile(&self, path: &Path, state: &State) -> bool {
        // Refreshing a shared stage changes the mode of such an entry for a moment, which moves its change time.
        let needed = if state.is_directory() { 0o500 } else { 0o400 };
        let was_opened_up = !self.baseline.is_fresh() && state.node.mode & needed != needed;
        let is_unsure = !self.baseline.trusts_change_times() && !state.is_directory();
        let time = if was_opened_up || is_unsure {
            state.modified
        } else {
            state.changed
        };
        time >= self.baseline.epoch_of(path).0
    }

    pub(super) fn is_swapped(&mut self, entry: &Entry) -> bool {
        if let Some(known) = self.baseline.swapped() {
            return known.contains(&entry.path);
        }
        // Another task's commit leaves the same times. The overlay may know which directory it lies over.
        let number = entry.before.as_ref().map(|real| real.identity.1);
        self.baseline.trusts_change_times()
            && self.was_renamed_meanwhile(entry)
            && self.views.inode_number(&entry.path) != number
    }

    /// The files in a directory that was renamed into place keep their old times, so only the directory
    /// tells: its inode changed without its entries, at a moment when its parent's entries did.
    fn was_renamed_meanwhile(&self, entry: &Entry) -> bool {
        let nanoseconds = |time: Time| i128::from(time.0) * 1_000_000_000 + i128::from(time.1);
        let moved = entry.before.as_ref().filter(|real| {
            self.changed_meanwhile(&entry.path, real) && real.changed != real.modified
        });
        moved
            .zip(entry.path.parent())
            .is_some_and(|(real, parent)| {
                self.real
                    .stat(parent)
                    .ok()
                    .flatten()
                    .map(|info| State::glance(&info))
                    .is_some_and(|parent| {
                        parent.changed == parent.modified
                            && nanoseconds(parent.changed) + RENAME_NANOSECONDS
                                >= nanoseconds(real.changed)
                    })
            })
    }

    pub(super) fn mark_conflicts(&mut self) {
        if self.reappeared.len() > self.displaced {
            self.reappeared
                .iter()
                .for_each(|&index| self.found.entries[index].conflict = true);
        }
        for entry in self
            .found
            .entries
            .iter_mut()
            .filter(|entry| !entry.incidental && entry.before.is_some())
        {
            entry.conflict |= self
                .found
                .swapped
                .iter()
                .any(|directory| entry.path.starts_with(directory));
        }
    }
}
