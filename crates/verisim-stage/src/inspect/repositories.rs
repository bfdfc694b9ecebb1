//! Finds the repository of a path on either side of a change, asking the disk once for each directory.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use verisim_gate::Places;

use super::by_directory::ByDirectory;
use crate::entry::Side;
use crate::git::checkout::{Attributes, Conversion};
use crate::git::{Commit, Location, ObjectId, Snapshot};
use crate::repository_names::System;
use crate::staged::Staged;
use crate::view::Outlook;
use crate::{jujutsu, mercurial};

pub(super) struct Repositories<'a> {
    change: &'a Staged,
    places: &'a Places,
    /// Indexed by side.
    sides: [Known<'a>; 2],
    enclosing: ByDirectory<Rc<[PathBuf]>>,
}

/// What has been found on one side.
#[derive(Default)]
struct Known<'a> {
    snapshots: RefCell<HashMap<Location, Rc<Snapshot<'a>>>>,
    work_trees: ByDirectory<Option<Rc<WorkTree>>>,
    attributes: ByDirectory<Option<Rc<Attributes>>>,
    mercurial: ByDirectory<Option<Rc<mercurial::Repository<'a>>>>,
}

/// A directory whose files are saved in a git repository, by git or by Jujutsu.
pub(super) struct WorkTree {
    pub(super) top: PathBuf,
    pub(super) location: Location,
    /// Whether only Jujutsu works here, so that git's `HEAD` and attributes mean nothing.
    is_only_jujutsus: bool,
    working_copies: OnceCell<Vec<Commit>>,
}

/// A file's git repository, and its path within the work tree.
pub(super) struct Tracked<'a> {
    pub(super) git: Rc<Snapshot<'a>>,
    pub(super) path: PathBuf,
    pub(super) view: Outlook<'a>,
    work_tree: Rc<WorkTree>,
}

/// A stand-in, for asking of a directory what holds for the files in it.
pub(super) fn any_file_in(directory: &Path) -> PathBuf {
    directory.join("any-file")
}

/// The directory whose mark in the ledger answers for `repository`. Jujutsu keeps a git directory inside its own.
pub(super) fn marked_directory(repository: &Path) -> &Path {
    match repository.ancestors().nth(3) {
        Some(outer) if repository.ends_with(".jj/repo/store/git") => outer,
        _ => repository,
    }
}

impl<'a> Repositories<'a> {
    pub(super) fn new(change: &'a Staged, places: &'a Places) -> Self {
        Self {
            change,
            places,
            sides: Default::default(),
            enclosing: ByDirectory::default(),
        }
    }

    pub(super) fn snapshot(&self, location: &Location, side: Side) -> Rc<Snapshot<'a>> {
        let snapshots = &self.sides[side as usize].snapshots;
        if let Some(snapshot) = snapshots.borrow().get(location) {
            return snapshot.clone();
        }
        let open = || Snapshot::open(self.view(side), location.clone()).for_user(self.places);
        let snapshot = match side {
            Side::Before => Rc::new(open()),
            Side::After => {
                let before = self.snapshot(location, Side::Before);
                // Where the change leaves the repository alone, both sides share what has been read.
                if self.touches(&before) {
                    Rc::new(open().following(before))
                } else {
                    before
                }
            }
        };
        snapshots
            .borrow_mut()
            .insert(location.clone(), snapshot.clone());
        snapshot
    }

    /// The innermost work tree that has `file`.
    pub(super) fn work_tree(&self, file: &Path, side: Side) -> Option<Rc<WorkTree>> {
        let work_trees = &self.sides[side as usize].work_trees;
        work_trees.get(file.parent()?, |directory, outer| {
            WorkTree::at(self.view(side), directory)
                .map(Rc::new)
                .or(outer)
        })
    }

    /// The git repository that answers for `file`.
    pub(super) fn of(&self, file: &Path, side: Side) -> Option<Tracked<'a>> {
        let (location, work_tree) = if side == Side::After
            && let Some(earlier) = self.work_tree(file, Side::Before)
            && let Some(location) = self.left_without_work_tree(&earlier)
        {
            (location, earlier)
        } else {
            let work_tree = self.work_tree(file, side)?;
            (work_tree.location.clone(), work_tree)
        };
        Some(Tracked {
            git: self.snapshot(&location, side),
            path: file.strip_prefix(&work_tree.top).ok()?.into(),
            view: self.view(side),
            work_tree,
        })
    }

    /// The git repository before the change, or else the one that it makes.
    pub(super) fn of_either_side(&self, file: &Path) -> Option<Tracked<'a>> {
        self.of(file, Side::Before)
            .or_else(|| self.of(file, Side::After))
    }

    /// What git does to `file` on the way in and out, by the attributes and settings on `side`.
    pub(super) fn conversion(&self, file: &Path, side: Side) -> Conversion {
        if let Some(tracked) = self.of(file, side)
            && !tracked.work_tree.is_only_jujutsus
            && let Some(directory) = file.parent()
            && let Some(attributes) = self.attributes(directory, side)
        {
            return Conversion::of(&tracked.path, &attributes, tracked.git.settings());
        }
        Conversion::default()
    }

    /// The innermost Mercurial repository that has `file`.
    pub(super) fn mercurial(
        &self,
        file: &Path,
        side: Side,
    ) -> Option<Rc<mercurial::Repository<'a>>> {
        self.sides[side as usize]
            .mercurial
            .get(file.parent()?, |directory, outer| {
                let own = mercurial::Repository::of_work_tree(self.view(side), directory);
                own.map(Rc::new).or(outer)
            })
    }

    /// Every directory of version control that `path` lies in, outermost first, on either side.
    pub(super) fn enclosing(&self, path: &Path) -> Rc<[PathBuf]> {
        let Some(parent) = path.parent() else {
            return Rc::default();
        };
        self.enclosing.get(parent, |directory, outer| {
            if !self.is_repository(directory) {
                return outer;
            }
            outer.iter().cloned().chain([directory.into()]).collect()
        })
    }

    /// Whether `directory` is a git directory, a `.hg` or a `.jj`.
    pub(super) fn is_repository(&self, directory: &Path) -> bool {
        directory.file_name().and_then(System::by_name).is_some()
            || Location::at(self.view(Side::Before), directory).is_some()
            || Location::at(self.view(Side::After), directory).is_some()
    }

    fn attributes(&self, directory: &Path, side: Side) -> Option<Rc<Attributes>> {
        self.sides[side as usize]
            .attributes
            .get(directory, |directory, outer| {
                let work_tree = self.work_tree(&any_file_in(directory), side)?;
                let git = self.snapshot(&work_tree.location, side);
                let view = self.view(side);
                if work_tree.top == directory {
                    return Some(Rc::new(Attributes::at_top(view, &git, directory)));
                }
                let outer = outer?;
                let own = outer.in_subdirectory(view, &git, directory);
                Some(own.map_or(outer, Rc::new))
            })
    }

    fn touches(&self, git: &Snapshot<'_>) -> bool {
        let is_touched = |directory: &PathBuf| {
            let entries = self.change.subtree(directory);
            entries.iter().any(|entry| !entry.incidental)
        };
        is_touched(&git.location.common) || git.object_directories().iter().any(is_touched)
    }

    /// The repository that still has the files of a work tree that is removed, as a submodule's or a linked one may be.
    fn left_without_work_tree(&self, work_tree: &WorkTree) -> Option<Location> {
        let after = self.view(Side::After);
        let system = if work_tree.is_only_jujutsus {
            System::Jujutsu
        } else {
            System::Git
        };
        if after.exists(&work_tree.top.join(system.directory_name())) {
            return None;
        }
        let Location { own, common } = &work_tree.location;
        Location::at(after, own).or_else(|| Location::at(after, common))
    }

    fn view(&self, side: Side) -> Outlook<'a> {
        Outlook::new(self.change, side)
    }
}

impl WorkTree {
    fn at(view: Outlook<'_>, top: &Path) -> Option<Self> {
        let of_git = Location::of_work_tree(view, top);
        Some(Self {
            top: top.into(),
            is_only_jujutsus: of_git.is_none(),
            location: of_git.or_else(|| jujutsu::Workspace::at(view, top)?.git(view))?,
            working_copies: OnceCell::new(),
        })
    }
}

impl Tracked<'_> {
    /// The file's saved version.
    pub(super) fn at_head(&self) -> Option<ObjectId> {
        if self.work_tree.is_only_jujutsus {
            return self
                .git
                .in_commit(self.working_copies().first()?, &self.path);
        }
        self.git.at_head(&self.path)
    }

    pub(super) fn can_restore(&self, blob: ObjectId, size: u64) -> bool {
        if self.git.at_head(&self.path) != Some(blob) && self.is_in_a_working_copy(blob) {
            return self.git.has_intact(blob, size);
        }
        self.git.can_restore(blob, size, &self.path)
    }

    /// Whether `blob` is known to be where ordinary work does not let go of it: on a branch, a tag, or in Jujutsu's log.
    pub(super) fn keeps_for_good(&self, blob: ObjectId) -> bool {
        self.git.at_head(&self.path) == Some(blob)
            || self.is_in_a_working_copy(blob)
            || self.git.is_on_a_ref(blob, &self.path)
    }

    /// Jujutsu has a ref for every commit that it ever made, so its log is a quicker way to the right one.
    fn is_in_a_working_copy(&self, blob: ObjectId) -> bool {
        let mut commits = self.working_copies().iter();
        commits.any(|commit| self.git.in_commit(commit, &self.path) == Some(blob))
    }

    fn working_copies(&self) -> &[Commit] {
        self.work_tree.working_copies.get_or_init(|| {
            let Some(workspace) = jujutsu::Workspace::at(self.view, &self.work_tree.top) else {
                return Vec::new();
            };
            let ids = workspace.recent_working_copies(self.view);
            ids.into_iter()
                .filter_map(|id| self.git.commit(id))
                .collect()
        })
    }
}
