//! What a change has saved in a repository, for those who judge its commits beside its files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

use super::graph::Commit;
use super::location::Location;
use super::snapshot::Snapshot;
use super::tips::TipKind;
use crate::view::Outlook;

const COMMITS_MAX: usize = 10_000;
/// The working file is what such a pointer stands for.
const LFS_POINTER: &[u8] = b"version https://git-lfs";

/// Relative paths with their content, or none where a file is deleted.
pub type SavedFiles = Vec<(PathBuf, Option<Vec<u8>>)>;

/// The files below `root` that new commits, on `HEAD`, other branches and tags, or the index have changed.
pub fn saved_between(before: Outlook<'_>, after: Outlook<'_>, root: &Path) -> SavedFiles {
    let Some((prefix, location)) = repository_around(after, root) else {
        return Vec::new();
    };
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
    contents(&after, &prefix, versions)
}

/// What `HEAD` has at `paths`, which are relative to `root`.
pub fn saved_at_head(root: &Path, paths: impl IntoIterator<Item = PathBuf>) -> SavedFiles {
    let Some((prefix, location)) = repository_around(Outlook::REAL, root) else {
        return Vec::new();
    };
    let git = Snapshot::open(Outlook::REAL, location);
    let paths = paths.into_iter().map(|path| prefix.join(path));
    let versions = paths.map(|path| (path.clone(), git.at_head(&path)));
    contents(&git, &prefix, versions.collect())
}

/// Also returns the way from its top to `root`.
fn repository_around(view: Outlook<'_>, root: &Path) -> Option<(PathBuf, Location)> {
    root.ancestors().find_map(|top| {
        let location = Location::of_work_tree(view, top)?;
        Some((root.strip_prefix(top).ok()?.into(), location))
    })
}

fn first_old_ancestor(tip: &Commit, before: &Snapshot<'_>, after: &Snapshot<'_>) -> Option<Commit> {
    let parent = |commit: &Commit| after.commit(*commit.parents.first()?);
    let mut ancestors = std::iter::successors(parent(tip), parent).take(COMMITS_MAX);
    ancestors.find(|commit| before.holder(commit.id).is_some())
}

fn differences(
    old: &BTreeMap<PathBuf, ObjectId>,
    new: &BTreeMap<PathBuf, ObjectId>,
) -> Vec<(PathBuf, Option<ObjectId>)> {
    let paths = old.keys().chain(new.keys());
    let changed = paths.filter(|path| old.get(*path) != new.get(*path));
    changed
        .map(|path| (path.clone(), new.get(path).copied()))
        .collect()
}

fn contents(
    git: &Snapshot<'_>,
    prefix: &Path,
    versions: Vec<(PathBuf, Option<ObjectId>)>,
) -> SavedFiles {
    let read = |(path, blob): (PathBuf, Option<ObjectId>)| {
        let content = blob.and_then(|blob| git.blob(blob));
        let is_pointer = content
            .as_ref()
            .is_some_and(|content| content.starts_with(LFS_POINTER));
        let relative = path.strip_prefix(prefix).ok().filter(|_| !is_pointer)?;
        Some((relative.into(), content))
    };
    versions.into_iter().filter_map(read).collect()
}
