//! A large new directory enters the real tree by one rename, in place of a link for each of its files.
//!
//! That takes it out of the change, so a roll-back renames it back, which even a full disk allows. A change that has
//! been stored for a person is never committed so: between a kill and the recovery, the real tree would have
//! its only copy.

use std::io;

use rustix::fs::RenameFlags;

use super::{Converge, looks_like};
use crate::commit::disk::Step;
use crate::copy;
use crate::entry::{self, Entry, Side};
use crate::error::Error;
use crate::staged::Staged;
use crate::state::State;
use crate::tree::Place;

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
        if !self.change.run.is_fresh || self.blocker(&top.path).is_some() {
            return Ok(false);
        }
        // Something may have been left out of the change.
        let staged = |entry: &Entry| self.source(entry);
        if !holds_just(tree, staged)? {
            return Ok(false);
        }
        for entry in tree.iter().filter(|entry| entry.is_directory(Side::After)) {
            copy::strip_overlay_attributes(&staged(entry)?)?;
        }
        self.same_mount(self.source(top)?, self.real.place(&top.path)?)
    }

    pub(super) fn rename_whole(&mut self, tree: &'a [Entry]) -> Result<(), Error> {
        let top = &tree[0];
        let rename = || self.rename_directory(&self.source(top)?, &self.real.place(&top.path)?);
        if self.disk.run(Step::Publish, rename).is_ok() {
            return Ok(());
        }
        // A quota or encryption may forbid it. File by file, any other cause shows again.
        for entry in tree {
            self.in_new_trees.remove(&entry.slot);
        }
        self.pass("write", tree.iter(), Self::prepare)?;
        self.sync()?;
        self.pass("replace", tree.iter(), Self::install)
    }

    /// Gives the change its directory again, if the real tree has taken it.
    pub(super) fn give_back(&self, tree: &[Entry]) -> io::Result<()> {
        let real = self.real.place(&tree[0].path);
        let staged = self.change.new_place(&self.store, &tree[0]);
        let (Ok(real), Ok(staged)) = (real, staged) else {
            return Ok(());
        };
        let in_real = |entry: &Entry| self.real.place(&entry.path);
        let in_store = |entry: &Entry| self.change.new_place(&self.store, entry);
        if staged.stat().is_err()
            && is_untouched(tree, in_real)
            && self.rename_directory(&real, &staged).is_ok()
        {
            if is_untouched(tree, in_store) {
                return Ok(());
            }
            // Somebody has written there at this very moment.
            self.rename_directory(&staged, &real)?;
        }
        // What others have put there must stay. If a file cannot be had, the change is refused as damaged.
        for entry in tree {
            let _ = self.link_back(entry);
        }
        Ok(())
    }

    fn link_back(&self, entry: &Entry) -> io::Result<()> {
        let name = self.change.new_name(entry)?;
        if entry.is_directory(Side::After) {
            return self.store.make_directories(&name);
        }
        let real = self.real.place(&entry.path)?;
        if is_as_staged(entry, &real) {
            real.link(&self.store.place(&name)?)?;
        }
        Ok(())
    }

    fn rename_directory(&self, from: &Place, to: &Place) -> io::Result<()> {
        self.real.forget();
        self.store.forget();
        let flags = RenameFlags::NOREPLACE;
        Ok(rustix::fs::renameat_with(
            &from.parent,
            &from.name,
            &to.parent,
            &to.name,
            flags,
        )?)
    }
}

/// Whether the directories of `tree` have the names of its entries, and no others.
fn holds_just(tree: &[Entry], place_of: impl Fn(&Entry) -> io::Result<Place>) -> io::Result<bool> {
    let mut names = 0;
    for entry in tree.iter().filter(|entry| entry.is_directory(Side::After)) {
        for name in place_of(entry)?.list()? {
            if entry::position(tree, &entry.path.join(name)).is_none() {
                return Ok(false);
            }
            names += 1;
        }
    }
    Ok(names + 1 == tree.len())
}

/// Whether nobody has added, removed or written anything in `tree`.
fn is_untouched(tree: &[Entry], place_of: impl Fn(&Entry) -> io::Result<Place>) -> bool {
    let mut files = tree.iter().filter(|entry| !entry.is_directory(Side::After));
    files.all(|entry| place_of(entry).is_ok_and(|place| is_as_staged(entry, &place)))
        && holds_just(tree, place_of).unwrap_or(false)
}

fn is_as_staged(entry: &Entry, place: &Place) -> bool {
    match (place.stat(), &entry.after) {
        (Ok(now), Some(new)) => looks_like(&State::glance(&now), new),
        _ => false,
    }
}
