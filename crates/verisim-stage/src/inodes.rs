//! The real files that live on through a change: written in place, renamed, or given another name.

use std::cell::Cell;
use std::collections::HashMap;

use crate::entry::{Entry, Side};
use crate::state::{Identity, State};

/// They follow from the entries alone, so a recovery finds the same ones as the commit.
pub(crate) struct Inodes<'a>(HashMap<Identity, Inode<'a>>);

/// One real file, and the entries that name it on each side.
pub(crate) struct Inode<'a> {
    pub(crate) old: &'a State,
    pub(crate) new: &'a State,
    pub(crate) old_names: Vec<&'a Entry>,
    pub(crate) new_names: Vec<&'a Entry>,
    /// Its number since it was linked. An overlay, as in a container, gives it another then.
    pub(crate) linked_number: Cell<Option<u64>>,
}

impl<'a> Inodes<'a> {
    /// Those that can live on without a change to any path that is not among `entries`.
    pub(crate) fn of(entries: &'a [Entry]) -> Self {
        let mut inodes = Self::claimed_by(entries);
        inodes.0.retain(|_, inode| !inode.lacks_names());
        inodes
    }

    /// Those too that would change under names that `entries` lack.
    pub(crate) fn claimed_by(entries: &'a [Entry]) -> Self {
        let mut new_names: HashMap<Identity, Vec<&Entry>> = HashMap::new();
        for entry in entries {
            if let Some(identity) = entry.continues {
                new_names.entry(identity).or_default().push(entry);
            }
        }
        let mut inodes: HashMap<Identity, Inode<'_>> = HashMap::new();
        for entry in entries {
            let Some(old) = entry.file(Side::Before) else {
                continue;
            };
            if let Some(new_names) = new_names.remove(&old.identity) {
                inodes.extend(Inode::new(old, new_names).map(|inode| (old.identity, inode)));
            }
            if let Some(inode) = inodes.get_mut(&old.identity) {
                inode.old_names.push(entry);
            }
        }
        Self(inodes)
    }

    /// The file that `entry` has on `side`, if it lives on.
    pub(crate) fn at(&self, entry: &Entry, side: Side) -> Option<&Inode<'a>> {
        let identity = match side {
            Side::Before => entry.file(side)?.identity,
            Side::After => entry.continues?,
        };
        self.0.get(&identity)
    }

    /// Whether `entry` names the same file on both sides.
    pub(crate) fn stays_at(&self, entry: &Entry) -> bool {
        entry.is_in_place() && self.at(entry, Side::After).is_some()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Inode<'a>> {
        self.0.values()
    }
}

impl<'a> Inode<'a> {
    /// Whether `now` is this file.
    pub(crate) fn is(&self, now: &State) -> bool {
        now.is_same_file(self.old) || self.linked_number.get() == Some(now.identity.1)
    }

    /// `None` if its names have come to differ, as hard links can on a stage, or it cannot be compared.
    fn new(old: &'a State, new_names: Vec<&'a Entry>) -> Option<Self> {
        let new = new_names.first()?.file(Side::After)?;
        let agrees = |entry: &&Entry| {
            let other = entry.file(Side::After);
            other.is_some_and(|other| other.equals(new) && other.modified == new.modified)
        };
        let is_hashed = old.node.digest.is_some() && new.node.digest.is_some();
        (is_hashed && new_names.iter().all(agrees)).then_some(Self {
            old,
            new,
            old_names: Vec::new(),
            new_names,
            linked_number: Cell::new(None),
        })
    }

    pub(crate) fn state(&self, side: Side) -> &'a State {
        match side {
            Side::Before => self.old,
            Side::After => self.new,
        }
    }

    pub(crate) fn gets_new_content(&self) -> bool {
        self.old.node.digest != self.new.node.digest
    }

    /// Whether more than its time would change under a name that the gate has not seen.
    pub(crate) fn lacks_names(&self) -> bool {
        !self.old.equals(self.new) && self.old_names.len() < self.old.links as usize
    }
}
