//! What a change has saved in a repository, for those who judge its commits beside its files.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix_hash::ObjectId;

use super::checkout::{Attributes, Conversion, lfs};
use super::graph::Commit;
use super::location::Location;
use super::snapshot::Snapshot;
use super::tips::TipKind;
use crate::view::Outlook;

const COMMITS_MAX: usize = 10_000;

/// Relative paths with their content as a checkout gives it, or none where a file is deleted.
type Files = Vec<(PathBuf, Option<Vec<u8>>)>;

/// The files that a change has saved in git.
#[derive(Debug, Default)]
pub struct SavedFiles {
    /// Those that new commits, on `HEAD`, other branches and tags, or the index have changed.
    pub anywhere: Files,
    /// Those in which `HEAD` differs from what it was, if it is a new commit.
    pub at_head: Files,
    /// More of those, which Git LFS has just as the tree does. They may be huge, so their content is left out.
    pub at_head_as_in_tree: Vec<PathBuf>,
}

type Versions = Vec<(PathBuf, Option<ObjectId>)>;

/// Reads blobs as a fresh clone would check them out, so attributes that are not committed have no say.
struct Checkout<'a> {
    view: Outlook<'a>,
    git: &'a Snapshot<'a>,
    top: &'a Path,
    root: &'a Path,
    attributes: HashMap<PathBuf, Rc<Attributes>>,
}

/// What has been saved of the files below `root`.
pub fn saved_between(before: Outlook<'_>, after: Outlook<'_>, root: &Path) -> SavedFiles {
    let Some((top, location)) = repository_around(after, root) else {
        return SavedFiles::default();
    };
    let view = after;
    let before = Snapshot::open(before, location.clone());
    let after = Snapshot::open(after, location);

    let branches = after.tips().iter();
    let branches = branches.filter(|tip| {
        tip.kind == TipKind::Ref
            && ["refs/heads/", "refs/tags/"]
                .iter()
                .any(|kind| tip.name.starts_with(kind))
    });
    let mut versions = Vec::new();
    for id in after
        .head_id()
        .into_iter()
        .chain(branches.map(|tip| tip.id))
    {
        if let Some(tip) = before
            .holder(id)
            .is_none()
            .then(|| after.commit(id))
            .flatten()
        {
            let base = first_old_ancestor(&tip, &before, &after);
            versions.extend(after.differences(&tip, base));
        }
    }
    versions.extend(differences(before.index(), after.index()));
    versions.retain(|(path, blob)| *blob != before.at_head(path));
    versions.sort();
    versions.dedup();

    let mut at_head = Vec::new();
    if let Some(id) = after.head_id()
        && before.holder(id).is_none()
        && let Some(head) = after.commit(id)
    {
        let old_head = before.head_id().and_then(|id| before.commit(id));
        at_head = after.differences(&head, old_head);
        at_head.sort();
        at_head.dedup();
    }
    let mut checkout = Checkout::new(view, &after, top, root);
    let (anywhere, _) = checkout.read(versions);
    let (at_head, at_head_as_in_tree) = checkout.read(at_head);
    SavedFiles {
        anywhere,
        at_head,
        at_head_as_in_tree,
    }
}

/// What `HEAD` has at `paths`, which are relative to `root`.
pub fn saved_at_head(root: &Path, paths: impl IntoIterator<Item = PathBuf>) -> SavedFiles {
    let Some((top, location)) = repository_around(Outlook::REAL, root) else {
        return SavedFiles::default();
    };
    let git = Snapshot::open(Outlook::REAL, location);
    let prefix = root.strip_prefix(top).unwrap_or(root);
    let paths = paths.into_iter().map(|path| prefix.join(path));
    let versions = paths.map(|path| (path.clone(), git.at_head(&path)));
    let mut checkout = Checkout::new(Outlook::REAL, &git, top, root);
    let (at_head, at_head_as_in_tree) = checkout.read(versions.collect());
    SavedFiles {
        anywhere: at_head.clone(),
        at_head,
        at_head_as_in_tree,
    }
}

impl<'a> Checkout<'a> {
    fn new(view: Outlook<'a>, git: &'a Snapshot<'a>, top: &'a Path, root: &'a Path) -> Self {
        Self {
            view,
            git,
            top,
            root,
            attributes: HashMap::new(),
        }
    }

    /// Returns the files below the root, and apart from them those that Git LFS has as the tree does.
    fn read(&mut self, versions: Versions) -> (Files, Vec<PathBuf>) {
        let (mut files, mut as_in_tree) = (Files::new(), Vec::new());
        for (path, blob) in versions {
            let file = self.top.join(&path);
            let Ok(relative) = file.strip_prefix(self.root) else {
                continue;
            };
            let Some(blob) = blob else {
                files.push((relative.into(), None));
                continue;
            };
            let attributes = self.attributes_in(file.parent().unwrap_or(self.top));
            let conversion = Conversion::of(&path, &attributes, self.git.settings());
            if conversion.is_lfs() && self.points_to(blob, &file) {
                as_in_tree.push(relative.into());
                continue;
            }
            // Where git's way out cannot be followed, the blob's own bytes are judged.
            let content = conversion.check_out(blob, self.view, self.git);
            files.push((relative.into(), content.or_else(|| self.git.blob(blob))));
        }
        (files, as_in_tree)
    }

    fn points_to(&self, blob: ObjectId, file: &Path) -> bool {
        let pointer = self.git.blob(blob).unwrap_or_default();
        lfs::Object::named_by(&pointer).is_some_and(|object| object.is_at(self.view, file))
    }

    fn attributes_in(&mut self, directory: &Path) -> Rc<Attributes> {
        if let Some(known) = self.attributes.get(directory) {
            return known.clone();
        }
        let outer = directory.parent().filter(|_| directory != self.top);
        let outer = outer.map(|parent| self.attributes_in(parent));
        let attributes = Rc::new(Attributes::in_clone(
            outer.as_deref(),
            self.git,
            self.top,
            directory,
        ));
        self.attributes.insert(directory.into(), attributes.clone());
        attributes
    }
}

/// Also returns the top of its work tree.
fn repository_around<'a>(view: Outlook<'_>, root: &'a Path) -> Option<(&'a Path, Location)> {
    root.ancestors()
        .find_map(|top| Some((top, Location::of_work_tree(view, top)?)))
}

fn first_old_ancestor(tip: &Commit, before: &Snapshot<'_>, after: &Snapshot<'_>) -> Option<Commit> {
    let parent = |commit: &Commit| after.commit(*commit.parents.first()?);
    let mut ancestors = std::iter::successors(parent(tip), parent).take(COMMITS_MAX);
    ancestors.find(|commit| before.holder(commit.id).is_some())
}

fn differences(old: &BTreeMap<PathBuf, ObjectId>, new: &BTreeMap<PathBuf, ObjectId>) -> Versions {
    let paths = old.keys().chain(new.keys());
    let changed = paths.filter(|path| old.get(*path) != new.get(*path));
    changed
        .map(|path| (path.clone(), new.get(path).copied()))
        .collect()
}
