//! Finds the repository of a path on either side of a change, asking the disk once for each directory.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::by_directory::ByDirectory;
use crate::entry::Side;
use crate::git::{Location, ObjectId, Snapshot};
use crate::staged::Staged;
use crate::view::Outlook;

pub(super) struct Repositories<'a> {
    change: &'a Staged,
    /// These two are indexed by side.
    snapshots: [RefCell<HashMap<Location, Rc<Snapshot<'a>>>>; 2],
    work_trees: [ByDirectory<Option<Rc<WorkTree>>>; 2],
    enclosing: ByDirectory<Rc<[PathBuf]>>,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct WorkTree {
    pub(super) top: PathBuf,
    pub(super) location: Location,
}

/// A file's repository, and its path within the work tree.
pub(super) struct Tracked<'a> {
    pub(super) git: Rc<Snapshot<'a>>,
    pub(super) path: PathBuf,
}

/// A stand-in, for asking of a directory what holds for the files in it.
pub(super) fn any_file_in(directory: &Path) -> PathBuf {
    directory.join("any-file")
}

impl<'a> Repositories<'a> {
    pub(super) fn new(change: &'a Staged) -> Self {
        Self {
            change,
            snapshots: Default::default(),
            work_trees: Default::default(),
            enclosing: ByDirectory::default(),
        }
    }

    pub(super) fn snapshot(&self, location: &Location, side: Side) -> Rc<Snapshot<'a>> {
        // Where the change leaves the repository alone, both sides share what has been read.
        let entries = self.change.subtree(&location.common);
        let is_untouched = entries.iter().all(|entry| entry.incidental);
        let side = if is_untouched { Side::Before } else { side };

        let mut snapshots = self.snapshots[side as usize].borrow_mut();
        if let Some(snapshot) = snapshots.get(location) {
            return snapshot.clone();
        }
        let snapshot = Rc::new(Snapshot::open(self.view(side), location.clone()));
        snapshots.insert(location.clone(), snapshot.clone());
        snapshot
    }

    /// The innermost work tree that has `file`.
    pub(super) fn work_tree(&self, file: &Path, side: Side) -> Option<Rc<WorkTree>> {
        self.work_trees[side as usize].get(file.parent()?, |directory, outer| {
            match Location::of_work_tree(self.view(side), directory) {
                Some(location) => Some(Rc::new(WorkTree {
                    top: directory.into(),
                    location,
                })),
                None => outer,
            }
        })
    }

    /// The repository that answers for `file`.
    pub(super) fn of(&self, file: &Path, side: Side) -> Option<Tracked<'a>> {
        let work_tree = if side == Side::After
            && let Some(earlier) = self.work_tree(file, Side::Before)
            && self.loses_only_its_work_tree(&earlier)
        {
            earlier
        } else {
            self.work_tree(file, side)?
        };
        Some(Tracked {
            git: self.snapshot(&work_tree.location, side),
            path: file.strip_prefix(&work_tree.top).ok()?.into(),
        })
    }

    /// The repository before the change, or else the one that it makes.
    pub(super) fn of_either_side(&self, file: &Path) -> Option<Tracked<'a>> {
        self.of(file, Side::Before)
            .or_else(|| self.of(file, Side::After))
    }

    /// Every git directory that `path` lies in, outermost first, on either side.
    pub(super) fn enclosing(&self, path: &Path) -> Rc<[PathBuf]> {
        let Some(parent) = path.parent() else {
            return Rc::default();
        };
        self.enclosing.get(parent, |directory, outer| {
            if !self.is_git_directory(directory) {
                return outer;
            }
            outer.iter().cloned().chain([directory.into()]).collect()
        })
    }

    pub(super) fn is_git_directory(&self, directory: &Path) -> bool {
        directory.ends_with(".git")
            || Location::at(self.view(Side::Before), directory).is_some()
            || Location::at(self.view(Side::After), directory).is_some()
    }

    /// A work tree that is removed, as a submodule's may be, is still kept by its git directory.
    fn loses_only_its_work_tree(&self, work_tree: &WorkTree) -> bool {
        let after = self.view(Side::After);
        !after.exists(&work_tree.top.join(".git"))
            && Location::at(after, &work_tree.location.own).is_some()
    }

    fn view(&self, side: Side) -> Outlook<'a> {
        Outlook::new(self.change, side)
    }
}

impl Tracked<'_> {
    pub(super) fn at_head(&self) -> Option<ObjectId> {
        self.git.at_head(&self.path)
    }

    pub(super) fn can_restore(&self, blob: ObjectId, size: u64) -> bool {
        self.git.can_restore(blob, size, &self.path)
    }
}
