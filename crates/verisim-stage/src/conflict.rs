//! Checks that the real tree is still what a change was made against, and that the change is intact.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use verisim_gate::Policy;

use crate::copy;
use crate::entry::{self, Entry, Side};
use crate::error::{Context, Error};
use crate::git;
use crate::holders::MayBeOpen;
use crate::staged::Staged;
use crate::state::State;
use crate::tree::Tree;
use crate::unlocked::Unlocked;

impl Staged {
    /// The paths that somebody else has changed since the command began, or holds by a lock or a mapping. While there
    /// is one, the change cannot commit. Harmless differences, such as a directory that both have made, are absorbed.
    ///
    /// # Errors
    /// If the real tree cannot be read.
    pub fn conflicts(&mut self, may_be_open: MayBeOpen) -> Result<Vec<PathBuf>, Error> {
        let real = Tree::real().doing("open", Path::new("/"))?;
        let (mut found, unlocked) = (
            BTreeSet::from_iter(self.leave_out_queried_databases()),
            Unlocked::to_read(&real),
        );
        found.extend(self.outdated_databases(&real));
        // Nothing can be in a directory that is not there.
        let mut absent: Option<PathBuf> = None;
        for entry in &mut self.entries {
            let is_absent = absent
                .as_ref()
                .is_some_and(|top| entry.path.starts_with(top));
            let is_current = if is_absent {
                entry.before.is_none()
            } else {
                refresh(entry, &real, &unlocked).doing("read", &entry.path)?
            };
            if !is_current || entry.conflict {
                found.insert(entry.path.clone());
            }
            if is_current && !is_absent && entry.before.is_none() {
                absent = Some(entry.path.clone());
            }
        }
        found.extend(self.held_files(&real, may_be_open));
        found.extend(self.locks_taken_twice(&real));
        let doomed =
            |entry: &&Entry| entry.is_directory(Side::Before) && !entry.is_directory(Side::After);
        for entry in self.entries.iter().filter(doomed) {
            if !found.contains(&entry.path) {
                let children = real
                    .list(&entry.path)
                    .doing("list", &entry.path)?
                    .into_iter();
                let unknown = |child: &PathBuf| entry::position(&self.entries, child).is_none();
                found.extend(children.map(|name| entry.path.join(name)).filter(unknown));
            }
        }
        Ok(found.into_iter().collect())
    }

    /// As [`Staged::conflicts`], but the other writer wins where both have only refreshed a cache, as
    /// parallel commands often do, and git's files are merged where both sides can be kept.
    ///
    /// # Errors
    /// If the real tree cannot be read.
    pub fn conflicts_beyond_caches(
        &mut self,
        policy: &Policy,
        may_be_open: MayBeOpen,
    ) -> Result<Vec<PathBuf>, Error> {
        let mut conflicts = git::wait_for_locks(self);
        conflicts.extend(self.conflicts(may_be_open)?);
        conflicts.sort();
        conflicts.dedup();
        git::merge(self, &mut conflicts)?;
        let is_cache = |path: &PathBuf| {
            let Some(index) = entry::position(&self.entries, path) else {
                return self.run.opened.contains(path) && policy.is_cache(path);
            };
            let bytecode = path
                .iter()
                .any(|name| name == "__pycache__" || name == ".pytest_cache");
            let is_file = self.entries[index].file(Side::After).is_some();
            is_file && (bytecode || policy.is_cache(path) || git::is_same_index(self, path))
        };
        let (caches, rest): (Vec<_>, Vec<_>) = conflicts.into_iter().partition(is_cache);
        self.entries
            .retain(|entry| caches.binary_search(&entry.path).is_err());
        Ok(rest)
    }

    /// Whether `path` is a file that has only grown at its end.
    pub fn only_appends_to(&self, path: &Path) -> bool {
        let check = || {
            let entry = &self.entries[entry::position(&self.entries, path)?];
            let (old, new) = (
                entry.file(Side::Before)?.node,
                entry.file(Side::After)?.node,
            );
            let file = self
                .new_place(&self.store().ok()?, entry)
                .and_then(|place| place.open())
                .ok()?;
            Some(
                new.size > old.size
                    && new.mode == old.mode
                    && crate::state::hash(io::Read::take(file, old.size), old.size).ok()
                        == old.digest,
            )
        };
        check() == Some(true)
    }

    /// Checks that the new files still have the hashes that were recorded.
    ///
    /// # Errors
    /// If one is missing or differs.
    pub fn check_intact(&self) -> Result<(), Error> {
        let store = self.store()?;
        for entry in &self.entries {
            let Some(recorded) = entry.stored(Side::After).map(|state| state.node) else {
                continue;
            };
            let stored = self
                .new_place(&store, entry)
                .and_then(|place| copy::read_stored(&place))
                .map(|state| state.node);
            let same = |node: verisim_gate::Node| {
                recorded
                    .digest
                    .is_none_or(|_| node.digest == recorded.digest)
            };
            if !stored.is_ok_and(|node| {
                (node.kind, node.size) == (recorded.kind, recorded.size) && same(node)
            }) {
                return Err(Error::Damaged(entry.path.clone()));
            }
        }
        Ok(())
    }
}

/// Brings `entry.before` up to date. Returns whether it is still as good as what the command saw.
fn refresh(entry: &mut Entry, real: &Tree, unlocked: &Unlocked<'_>) -> io::Result<bool> {
    let Some(info) = real.stat(&entry.path)? else {
        return Ok(entry.before.is_none());
    };
    let seen = State::glance(&info);
    if entry
        .before
        .as_ref()
        .is_some_and(|old| (old.identity, old.changed) == (seen.identity, seen.changed))
    {
        return unlocked.open_up(&entry.path, &seen).map(|()| true);
    }
    let Some(now) = unlocked.read(&entry.path)?.filter(|_| !entry.conflict) else {
        return Ok(false);
    };
    let alike = |side| entry.state(side).is_some_and(|state| state.equals(&now));
    let both_made = entry.before.is_none() && now.is_directory() && alike(Side::After);
    if !(if entry.incidental {
        now.is_directory()
    } else {
        alike(Side::Before) || both_made
    }) {
        return Ok(false);
    }
    if entry.is_in_place() {
        entry.continues = Some(now.identity);
    }
    let earlier = entry.before.replace(now.clone());
    if entry.incidental && earlier.is_some_and(|earlier| earlier.modified == now.modified) {
        entry.after = entry.after.take().map(|after| State {
            modified: after.modified,
            ..now
        });
    } else if entry.incidental || both_made {
        entry.make_incidental();
    }
    Ok(true)
}
