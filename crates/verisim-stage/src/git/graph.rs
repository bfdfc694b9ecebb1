//! Commits and trees, and the walks over them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix_hash::ObjectId;
use gix_object::{CommitRef, Kind, TagRefIter, TreeRefIter};

use super::objects::Objects;

/// Walks stop here, and what they have not found by then counts as not restorable.
const WALKED_OBJECTS_MAX: usize = 2_000_000;
const TAG_DEPTH_MAX: usize = 8;

pub(super) struct Graph<'a> {
    pub(super) objects: Objects<'a>,
    trees: RefCell<HashMap<ObjectId, Rc<Listing>>>,
}

pub(crate) struct Commit {
    pub(crate) id: ObjectId,
    pub(crate) parents: Vec<ObjectId>,
    pub(super) tree: ObjectId,
    pub(super) seconds: i64,
}

/// A version of a file that a commit or the index brings in.
pub(crate) struct Version {
    pub(crate) path: PathBuf,
    pub(crate) blob: ObjectId,
    pub(crate) previous: Option<ObjectId>,
}

/// The objects that a walk has found.
pub(crate) struct Reachable(HashSet<ObjectId>);

/// A tree's entries by name. Submodules and symbolic links are left out.
type Listing = HashMap<Vec<u8>, Child>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Child {
    Tree(ObjectId),
    Blob(ObjectId),
}

impl<'a> Graph<'a> {
    pub(super) fn new(objects: Objects<'a>) -> Self {
        Self {
            objects,
            trees: RefCell::default(),
        }
    }

    /// The commit that `id` is, or that it tags.
    pub(super) fn commit(&self, mut id: ObjectId) -> Option<Commit> {
        for _ in 0..TAG_DEPTH_MAX {
            let (kind, data) = self.objects.read(id)?;
            match kind {
                Kind::Tag => id = self.target_of_tag(&data)?,
                Kind::Commit => return self.parse_commit(id, &data),
                Kind::Tree | Kind::Blob => return None,
            }
        }
        None
    }

    /// The blob at `path` in `tree`.
    pub(super) fn lookup(&self, tree: ObjectId, path: &Path) -> Option<ObjectId> {
        let mut child = Child::Tree(tree);
        for name in path {
            child = *self.tree(child.as_tree()?).get(name.as_bytes())?;
        }
        child.as_blob()
    }

    pub(super) fn reachable_from(&self, mut pending: Vec<ObjectId>) -> Reachable {
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop()
            && seen.len() < WALKED_OBJECTS_MAX
        {
            if !seen.insert(id) {
                continue;
            }
            match self.objects.read(id) {
                Some((Kind::Tree, data)) => {
                    for child in self.parse_tree(&data).into_values() {
                        seen.extend(child.as_blob());
                        pending.extend(child.as_tree());
                    }
                }
                Some((Kind::Commit, data)) => {
                    if let Some(commit) = self.parse_commit(id, &data) {
                        pending.extend(commit.parents);
                        pending.push(commit.tree);
                    }
                }
                Some((Kind::Tag, data)) => pending.extend(self.target_of_tag(&data)),
                Some((Kind::Blob, _)) | None => {}
            }
        }
        Reachable(seen)
    }

    /// The files of `commit` that differ from its first parent's.
    pub(super) fn introduced_by(&self, commit: &Commit) -> Vec<Version> {
        self.differing(
            commit,
            commit.parents.first().and_then(|id| self.commit(*id)),
        )
    }

    /// The files of `commit` that differ from those of `parent`, or all without one.
    pub(super) fn differing(&self, commit: &Commit, parent: Option<Commit>) -> Vec<Version> {
        let mut pending = vec![(
            PathBuf::new(),
            commit.tree,
            parent.map(|parent| parent.tree),
        )];
        let mut versions = Vec::new();
        while let Some((directory, tree, earlier)) = pending.pop()
            && versions.len() + pending.len() < WALKED_OBJECTS_MAX
        {
            let earlier = earlier.map(|tree| self.tree(tree)).unwrap_or_default();
            for (name, &child) in self.tree(tree).iter() {
                let old = earlier.get(name).copied();
                if old == Some(child) {
                    continue;
                }
                let path = directory.join(OsStr::from_bytes(name));
                match child {
                    Child::Tree(id) => pending.push((path, id, old.and_then(Child::as_tree))),
                    Child::Blob(blob) => versions.push(Version {
                        path,
                        blob,
                        previous: old.and_then(Child::as_blob),
                    }),
                }
            }
        }
        versions
    }

    fn tree(&self, id: ObjectId) -> Rc<Listing> {
        if let Some(known) = self.trees.borrow().get(&id) {
            return known.clone();
        }
        let listing = match self.objects.read(id) {
            Some((Kind::Tree, data)) => Rc::new(self.parse_tree(&data)),
            _ => Rc::default(),
        };
        self.trees.borrow_mut().insert(id, listing.clone());
        listing
    }

    fn parse_tree(&self, data: &[u8]) -> Listing {
        let mut listing = Listing::new();
        for entry in TreeRefIter::from_bytes(data, self.objects.hash).map_while(Result::ok) {
            if entry.mode.is_tree() {
                listing.insert(entry.filename.to_vec(), Child::Tree(entry.oid.into()));
            } else if entry.mode.is_blob() {
                listing.insert(entry.filename.to_vec(), Child::Blob(entry.oid.into()));
            }
        }
        listing
    }

    fn parse_commit(&self, id: ObjectId, data: &[u8]) -> Option<Commit> {
        let commit = CommitRef::from_bytes(data, self.objects.hash).ok()?;
        Some(Commit {
            id,
            parents: commit.parents().collect(),
            tree: commit.tree(),
            seconds: commit
                .committer()
                .map_or(0, |committer| committer.seconds()),
        })
    }

    fn target_of_tag(&self, data: &[u8]) -> Option<ObjectId> {
        TagRefIter::from_bytes(data, self.objects.hash)
            .target_id()
            .ok()
    }
}

impl Reachable {
    pub(crate) fn contains(&self, id: ObjectId) -> bool {
        self.0.contains(&id)
    }

    /// A walk that stopped at its limit rules nothing out.
    pub(crate) fn may_contain(&self, id: ObjectId) -> bool {
        self.contains(id) || self.0.len() >= WALKED_OBJECTS_MAX
    }
}

impl Child {
    fn as_tree(self) -> Option<ObjectId> {
        match self {
            Self::Tree(id) => Some(id),
            Self::Blob(_) => None,
        }
    }

    fn as_blob(self) -> Option<ObjectId> {
        match self {
            Self::Blob(id) => Some(id),
            Self::Tree(_) => None,
        }
    }
}
