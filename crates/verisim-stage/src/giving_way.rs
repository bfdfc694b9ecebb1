//! Background processes cannot run again after a conflict, so they give way where nothing of value is at stake.

use std::path::Path;

use verisim_gate::{Disposable, Policy};

use crate::entry::{Entry, Side};
use crate::names::is_log;
use crate::staged::Staged;

impl Staged {
    /// Leaves out the conflicts with the user's tidying: a log that has been emptied or removed, build output that
    /// has been removed, and an index that git had only refreshed.
    pub fn give_way(&mut self, policy: &Policy) {
        let is_output = |path: &Path| {
            let mut places = path
                .ancestors()
                .take_while(|above| *above != policy.zone(path).1);
            places.any(|above| policy.disposable(above, true) != Disposable::No)
        };
        let gives_way = |entry: &&Entry| {
            let is_emptied = is_log(&entry.path) && entry.size(Side::Before) == 0;
            let is_removed = entry.before.is_none() && is_output(&entry.path);
            entry.conflict && (is_emptied || is_removed || self.is_refreshed_index(&entry.path))
        };
        let paths: Vec<_> = self
            .entries
            .iter()
            .filter(gives_way)
            .map(|entry| entry.path.clone())
            .collect();
        if !paths.is_empty() {
            self.leave_out(|effect| {
                paths
                    .binary_search_by(|path| path.as_path().cmp(effect.path))
                    .is_ok()
            });
        }
    }

    /// Staging a file writes an object too.
    fn is_refreshed_index(&self, path: &Path) -> bool {
        let Some(git) = path.parent().filter(|_| path.ends_with(".git/index")) else {
            return false;
        };
        let mut others = self.subtree(git).iter().filter(|entry| !entry.incidental);
        others.all(|entry| entry.path.file_stem() == path.file_name())
    }
}
