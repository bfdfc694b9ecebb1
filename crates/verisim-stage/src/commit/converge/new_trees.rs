//! A large new directory enters the real tree by one rename, in place of a link for each of its files.
//!
//! That takes it out of the change, so a roll-back first links its files back. A change that has been stored for a
//! person is never committed so: between a kill and the recovery, the real tree would have its only copy.

use std::io;

use rustix::fs::RenameFlags;
use rustix::io::Errno;

use super::{Converge, looks_like};
use crate::commit::disk::Step;
use crate::copy;
use crate::entry::{Entry, Side};
use crate::error::Error;
use crate::staged::Staged;
use crate::state::State;
use crate::tree::Tree;

/// Checking a smaller one costs as much as linking its files.
pub(in crate::commit) const ENTRIES_MIN: usize = 32;

/// The outermost large directories that are wholly new, each as its entries. They follow from the entries alone, so a
/// recovery finds the same ones as the commit.
pub(super) fn find(change: &Staged) -> Vec<&[Entry]> {
    let mut trees = Vec::new();
    let mut index = 0;
    while let Some(top) = change.entries.get(index) {
        index += 1;
        if top.before.is_some() || !top.is_directory(Side::After) {
            continue;
        }
        let entries = change.subtree(&top.path);
        index += entries.len() - 1;
        let is_new = |entry: &Entry| entry.before.is_none() && entry.continues.is_none();
        if entries.len() >= ENTRIES_MIN && entries.iter().all(is_new) {
            trees.push(entries);
        }
    }
    trees
}

impl<'a> Converge<'a> {
    pub(super) fn can_rename(&mut self, tree: &[Entry]) -> io::Result<bool> {
        let top = &tree[0];
        Ok(self.change.run.is_fresh
            && self.blocker(&top.path).is_none()
            && self.same_mount(self.source(top)?, self.real.place(&top.path)?)?
            && make_ready(self.change, &self.store, tree)?)
    }

    pub(super) fn rename_whole(&mut self, tree: &'a [Entry]) -> Result<(), Error> {
        let top = &tree[0];
        let renamed = self.disk.run(Step::Publish, || {
            let (from, to) = (self.source(top)?, self.real.place(&top.path)?);
            let flags = RenameFlags::NOREPLACE;
            Ok(rustix::fs::renameat_with(
                &from.parent,
                &from.name,
                &to.parent,
                &to.name,
                flags,
            )?)
        });
        self.store.forget();
        if renamed.is_ok() {
            return Ok(());
        }
        // A quota or encryption may forbid it. File by file, any other cause shows again.
        for entry in tree {
            self.in_new_trees.remove(&entry.slot);
        }
        self.pass("write", tree.iter(), Self::prepare)?;
        self.sync()
    }

    pub(super) fn give_back(&mut self, entry: &Entry) -> io::Result<()> {
        let give = || link_back(self.change, &self.store, &self.real, entry);
        match self.disk.run(Step::Store, give) {
            // The real tree must come back even so. The change is then refused as damaged.
            Err(error)
                if matches!(
                    Errno::from_io_error(&error),
                    Some(Errno::NOSPC | Errno::DQUOT | Errno::PERM | Errno::XDEV)
                ) =>
            {
                Ok(())
            }
            given => given,
        }
    }
}

/// Takes the overlay's notes off the staged directories. Returns whether they hold just `entries`, which they do not if
/// something was left out of the change.
fn make_ready(change: &Staged, store: &Tree, entries: &[Entry]) -> io::Result<bool> {
    let mut names = 0;
    for entry in entries
        .iter()
        .filter(|entry| entry.is_directory(Side::After))
    {
        let place = change.new_place(store, entry)?;
        copy::strip_overlay_attributes(&place)?;
        for name in place.list()? {
            let path = entry.path.join(name);
            if entries
                .binary_search_by(|entry| entry.path.cmp(&path))
                .is_err()
            {
                return Ok(false);
            }
            names += 1;
        }
    }
    Ok(names + 1 == entries.len())
}

/// Gives the change the file or directory of `entry` again, if the real tree has taken it.
fn link_back(change: &Staged, store: &Tree, real: &Tree, entry: &Entry) -> io::Result<()> {
    let name = change.new_name(entry)?;
    if store.stat(&name)?.is_some() {
        return Ok(());
    }
    if entry.is_directory(Side::After) {
        return store.make_directories(&name);
    }
    let now = real.stat(&entry.path)?.as_ref().map(State::glance);
    match (now, &entry.after) {
        (Some(now), Some(new)) if looks_like(&now, new) => {
            real.place(&entry.path)?.link(&store.place(&name)?)
        }
        _ => Ok(()),
    }
}
