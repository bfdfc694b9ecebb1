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
type Files = Vec<(PathBuf, Option<Vec<u8>>)>;

/// The files that a change has saved in git.
#[derive(Debug, Default)]
pub struct SavedFiles {
    /// Those that new commits, on `HEAD`, other branches and tags, or the index have changed.
    pub anywhere: Files,
    /// Those in which `HEAD` differs from what it was, if it is a new commit.
    pub at_head: Files,
}

/// What has been saved of the files below `root`.
pub fn saved_between(before: Outlook<'_>, after: Outlook<'_>, root: &Path) -> SavedFiles {
    let Some((prefix, location)) = repository_around(after, root) else {
        return SavedFiles::default();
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
    SavedFiles {
        anywhere: without_pointers(contents(&after, &prefix, versions)),
        at_head: contents(&after, &prefix, at_head),
    }
}

/// What `HEAD` has at `paths`, which are relative to `root`.
pub fn saved_at_head(root: &Path, paths: impl IntoIterator<Item = PathBuf>) -> SavedFiles {
    let Some((prefix, location)) = repository_around(Outlook::REAL, root) else {
        return SavedFiles::default();
    };
    let git = Snapshot::open(Outlook::REAL, location);
    let paths = paths.into_iter().map(|path| prefix.join(path));
    let versions = paths.map(|path| (path.clone(), git.at_head(&path)));
    let at_head = contents(&git, &prefix, versions.collect());
    SavedFiles {
        anywhere: without_pointers(at_head.clone()),
        at_head,
    }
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
) -> Files {
    let read = |(path, blob): (PathBuf, Option<ObjectId>)| {
        let relative = path.strip_prefix(prefix).ok()?;
        Some((relative.into(), blob.and_then(|blob| git.blob(blob))))
    };
    versions.into_iter().filter_map(read).collect()
}

fn without_pointers(mut files: Files) -> Files {
    files.retain(|(_, content)| {
        !content
            .as_deref()
            .unwrap_or_default()
            .starts_with(LFS_POINTER)
    });
    files
}
