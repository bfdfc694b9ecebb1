//! Finds the repository of a path on either side of a change, asking the disk once for each directory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::git::{Location, Snapshot};
use crate::view::Outlook;
use crate::{Side, Staged};

pub(super) struct Repositories<'a> {
    change: &'a Staged,
    /// These two are indexed by side.
    snapshots: [RefCell<HashMap<Location, Rc<Snapshot<'a>>>>; 2],
    work_trees: [RefCell<HashMap<PathBuf, Option<WorkTree>>>; 2],
    enclosing: RefCell<HashMap<PathBuf, Rc<[PathBuf]>>>,
}

/// The top of a work tree, and its repository.
type WorkTree = Rc<(PathBuf, Location)>;

/// A file's repository, and its path within the work tree.
pub(super) struct Tracked<'a> {
    pub(super) git: Rc<Snapshot<'a>>,
    pub(super) path: PathBuf,
}

impl<'a> Repositories<'a> {
    pub(super) fn new(change: &'a Staged) -> Self {
        Self {
            change,
            snapshots: Default::default(),
            work_trees: Default::default(),
            enclosing: RefCell::default(),
        }
    }

    pub(super) fn view(&self, side: Side) -> Outlook<'a> {
        Outlook::new(self.change, side)
    }

    pub(super) fn snapshot(&self, location: &Location, side: Side) -> Rc<Snapshot<'a>> {
        // Where the change leaves the repository alone, both sides share what has been read.
        let untouched = crate::entry::subtree(&self.change.entries, &location.common)
            .iter()
            .all(|entry| entry.incidental);
        let side = if untouched { Side::Before } else { side };
        let open = || Snapshot::open(self.view(side), location.clone()).into();
        self.snapshots[side as usize]
            .borrow_mut()
            .entry(location.clone())
            .or_insert_with(open)
            .clone()
    }

    /// The top of the work tree that has `file`, and its repository.
    pub(super) fn work_tree(&self, file: &Path, side: Side) -> Option<WorkTree> {
        let find = |directory: &Path, outer: Option<Option<_>>| {
            let own = Location::of_work_tree(self.view(side), directory)
                .map(|location| (directory.into(), location).into());
            own.or(outer.flatten())
        };
        inherited(&self.work_trees[side as usize], file.parent()?, find)
    }

    pub(super) fn of(&self, file: &Path, side: Side) -> Option<Tracked<'a>> {
        // A work tree that is removed, as a submodule's may be, is still kept by its git directory.
        let outlives = |found: &Rc<(PathBuf, Location)>| {
            let after = self.view(Side::After);
            !after.exists(&found.0.join(".git")) && Location::at(after, &found.1.own).is_some()
        };
        let earlier = (side == Side::After)
            .then(|| self.work_tree(file, Side::Before))
            .flatten()
            .filter(outlives);
        let (top, location) = &*earlier.or_else(|| self.work_tree(file, side))?;
        Some(Tracked {
            git: self.snapshot(location, side),
            path: file.strip_prefix(top).ok()?.into(),
        })
    }

    /// Every git directory that `path` lies in, outermost first, on either side.
    pub(super) fn enclosing(&self, path: &Path) -> Rc<[PathBuf]> {
        let find = |directory: &Path, outer: Option<Rc<[PathBuf]>>| {
            let outer = outer.unwrap_or_default();
            if self.is_git_directory(directory) {
                outer.iter().cloned().chain([directory.into()]).collect()
            } else {
                outer
            }
        };
        path.parent()
            .map(|parent| inherited(&self.enclosing, parent, find))
            .unwrap_or_default()
    }

    pub(super) fn is_git_directory(&self, directory: &Path) -> bool {
        directory.ends_with(".git")
            || [Side::Before, Side::After]
                .iter()
                .any(|side| Location::at(self.view(*side), directory).is_some())
    }
}

/// The value for `directory`, which `derive` makes from that of its parent.
pub(super) fn inherited<T: Clone>(
    known: &RefCell<HashMap<PathBuf, T>>,
    directory: &Path,
    derive: impl Fn(&Path, Option<T>) -> T,
) -> T {
    let unknown: Vec<&Path> = directory
        .ancestors()
        .take_while(|above| !known.borrow().contains_key(*above))
        .collect();
    let nearest = directory
        .ancestors()
        .nth(unknown.len())
        .and_then(|above| known.borrow().get(above).cloned());
    let found = unknown.into_iter().rev().fold(nearest, |outer, above| {
        let value = derive(above, outer);
        known.borrow_mut().insert(above.into(), value.clone());
        Some(value)
    });
    found.unwrap_or_else(|| derive(directory, None))
}
