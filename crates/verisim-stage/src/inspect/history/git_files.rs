//! Finds the loss of a file that git's history needs: an object, a large file, a key, or one that says how to read
//! the rest.

use std::path::Path;

use verisim_gate::Concern;

use crate::entry::{Entry, Side};
use crate::git::checkout::{CRYPT_KEYS, lfs};
use crate::git::{self, Location, ObjectId, Reach, Snapshot, TipKind};
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::repositories::any_file_in;
use crate::inspect::revisions::Repository;

const SHOWN_ID_DIGITS: usize = 10;

/// Describes the first such file among the `altered` ones of a git directory.
pub(super) fn first_loss(
    inputs: &Inputs<'_>,
    repository: &Repository<'_>,
    altered: &[&Entry],
) -> Option<String> {
    let Repository { before, after, .. } = repository;
    let mut displaced = altered.to_vec();
    displaced.retain(|entry| entry.displaces_content());
    for entry in &displaced {
        if let Some(part) = broken_part(inputs, repository, entry) {
            return Some(part.into());
        }
    }
    if before.location.own != before.location.common {
        return None;
    }
    lost_object(before, after, &displaced)
        .or_else(|| lost_large_file(inputs, before, after, &displaced))
}

/// The workspace's repository may need what another keeps for it, even one that may otherwise go.
pub(super) fn check_borrowed_objects(inputs: &Inputs<'_>, notes: &mut Notes) {
    let any_file = any_file_in(inputs.policy.places().workspace());
    let Some(work_tree) = inputs.repositories.work_tree(&any_file, Side::Before) else {
        return;
    };
    let before = inputs
        .repositories
        .snapshot(&work_tree.location, Side::Before);
    for directory in before.object_directories() {
        if directory.starts_with(&work_tree.location.common) {
            continue;
        }
        let entries = inputs.change.subtree(directory).iter();
        let displaced: Vec<&Entry> = entries.filter(|entry| entry.displaces_content()).collect();
        if displaced.is_empty() {
            continue;
        }
        let after = inputs
            .repositories
            .snapshot(&work_tree.location, Side::After);
        let loss = if after.object_directories() != before.object_directories() {
            Some("the way to borrowed objects".into())
        } else {
            lost_object(&before, &after, &displaced)
        };
        if let Some(what) = loss {
            notes.add_fact(directory, Concern::HistoryLost(what));
        }
    }
}

pub(super) fn shown(id: ObjectId) -> String {
    id.to_hex_with_len(SHOWN_ID_DIGITS).to_string()
}

fn broken_part(
    inputs: &Inputs<'_>,
    repository: &Repository<'_>,
    entry: &Entry,
) -> Option<&'static str> {
    let Repository { before, after, .. } = repository;
    let Location { own, common } = &before.location;
    let breaks = |is_sound: fn(&[u8]) -> bool| {
        let is_sound_on = |side| {
            let text = inputs.view(side).read(&entry.path);
            text.is_some_and(|text| is_sound(&text))
        };
        is_sound_on(Side::Before) && !is_sound_on(Side::After)
    };
    if entry.path == common.join("HEAD") && breaks(git::is_head) {
        return Some("the current branch");
    }
    if entry.path == common.join("config") && breaks(has_format) {
        return Some("the repository's settings and remotes");
    }
    if entry.path.starts_with(common.join(CRYPT_KEYS)) {
        return Some("git-crypt's key");
    }
    if is_shared_index(&entry.path, own)
        && inputs.view(Side::After).exists(&own.join("index"))
        && before.index_file().is_some()
        && after.index_file().is_none()
    {
        return Some("the shared part of the index");
    }
    None
}

/// Git writes this into every repository's settings, so a file without it has been written over.
fn has_format(text: &[u8]) -> bool {
    let settings = git::config::parse(text).unwrap_or_default();
    settings
        .iter()
        .any(|(name, _)| name == "core.repositoryformatversion")
}

fn is_shared_index(path: &Path, git_directory: &Path) -> bool {
    path.parent() == Some(git_directory) && path.file_stem() == Some("sharedindex".as_ref())
}

/// An object that goes, though a remaining tip or index still needs it.
fn lost_object(
    before: &Snapshot<'_>,
    after: &Snapshot<'_>,
    displaced: &[&Entry],
) -> Option<String> {
    let mut missing = Vec::new();
    for entry in displaced {
        let mut directories = before.object_directories().iter();
        if !directories.any(|objects| entry.path.starts_with(objects)) {
            continue;
        }
        // Git never rewrites these files, so one that was is taken to be broken.
        let is_broken = entry.after.is_some();
        for id in before.held_by(&entry.path) {
            let is_gone = after.holder(id).is_none();
            if is_gone || (is_broken && before.holder(id).as_ref() == Some(&entry.path)) {
                missing.push(id);
            }
        }
    }
    let needed = still_needed(before, after, missing);
    Some(format!("object {}", shown(*needed.first()?)))
}

/// A file that leaves the storage of Git LFS, though a pointer to it stays. One that a remote's branch points to is
/// taken to exist there.
fn lost_large_file(
    inputs: &Inputs<'_>,
    before: &Snapshot<'_>,
    after: &Snapshot<'_>,
    displaced: &[&Entry],
) -> Option<String> {
    let storage = lfs::directory(before);
    let mut pointers = Vec::new();
    for entry in displaced {
        let Some(digest) = entry.digest(Side::Before) else {
            continue;
        };
        let object = lfs::Object {
            digest,
            size: entry.size(Side::Before),
        };
        if entry.path.starts_with(&storage)
            && entry.path == object.path_in(&storage)
            && !object.is_intact(inputs.view(Side::After), after)
        {
            pointers.extend(object.pointer(before));
        }
    }
    let needed = still_needed(before, after, pointers);
    if needed.is_empty() {
        return None;
    }
    let remote_tips = after
        .tips()
        .iter()
        .filter(|tip| tip.kind == TipKind::Remote);
    let pushed = before.reachable_from(remote_tips.map(|tip| tip.id));
    let lost = needed
        .into_iter()
        .find(|pointer| !pushed.contains(*pointer))?;
    Some(format!("the Git LFS file of blob {}", shown(lost)))
}

/// Those of `objects` that a tip or an index leads to afterwards.
fn still_needed(
    before: &Snapshot<'_>,
    after: &Snapshot<'_>,
    mut objects: Vec<ObjectId>,
) -> Vec<ObjectId> {
    if !objects.is_empty() {
        let reachable = before.reachable_from(after.tip_ids(Reach::All));
        objects.retain(|id| reachable.may_contain(*id) || after.indexed().contains(id));
    }
    objects
}
