//! Decides whether a version of a file that git lets go of is the user's, and lives on in the work tree.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use verisim_gate::Origin;
use verisim_loss::{Descent, Lines, Revision, added_lines};

use super::earlier_files::EarlierFiles;
use super::inputs::Inputs;
use super::notes::Notes;
use super::origin::{blob_of, from_blob};
use super::provenance::NewMark;
use super::worth::{Worth, is_real_work};
use crate::entry::{Entry, Side};
use crate::git::{ObjectId, Snapshot, Version};
use crate::hasher::digest_of;

/// So much of a change is searched for the lines of a version.
const SEARCHED_BYTES_MAX: u64 = 32 << 20;

/// One repository on both sides of the change.
pub(super) struct Repository<'a> {
    pub(super) before: Rc<Snapshot<'a>>,
    pub(super) after: Rc<Snapshot<'a>>,
    pub(super) work_tree: Option<PathBuf>,
}

pub(super) struct Revisions<'r, 'a> {
    inputs: &'r Inputs<'a>,
    earlier_files: &'r EarlierFiles,
    /// The lines that each file of the change gains. What it had all along proves nothing.
    additions: OnceCell<Vec<(&'a Entry, Lines)>>,
}

impl<'r, 'a> Revisions<'r, 'a> {
    pub(super) fn new(inputs: &'r Inputs<'a>, earlier_files: &'r EarlierFiles) -> Self {
        Self {
            inputs,
            earlier_files,
            additions: OnceCell::new(),
        }
    }

    /// Whether `version` is the user's, and is afterwards neither in git nor in the work tree.
    /// A file in which it lives on becomes the user's.
    pub(super) fn is_lost(
        &self,
        version: &Version,
        repository: &Repository<'_>,
        notes: &mut Notes,
    ) -> bool {
        let Repository { before, after, .. } = repository;
        let read = |blob| self.checked_out(blob, &version.path, repository);
        let Some(content) = read(version.blob) else {
            // It is too large to read, or was missing already.
            return before.holder(version.blob).is_some()
                && !after.can_restore(version.blob, u64::MAX, &version.path);
        };
        let can_restore = |blob| after.can_restore(blob, content.len() as u64, &version.path);
        if content.is_empty() || self.is_the_tasks(&content, &version.path, can_restore) {
            return false;
        }
        let Some(top) = &repository.work_tree else {
            return !can_restore(version.blob);
        };

        let previous = version.previous.and_then(read).unwrap_or_default();
        if self.is_left_over(&top.join(&version.path), &content, &previous, can_restore) {
            return false;
        }
        let revision = Revision::new(&content, &previous);
        // Its own path is asked before git, since a popped stash is there and a full search is slow.
        if self.follow_to(&top.join(&version.path), &revision, version.blob, notes) {
            return false;
        }
        if can_restore(version.blob) {
            return false;
        }
        !self.follow_elsewhere(&revision, version.blob, notes)
    }

    /// `blob` as the work tree would have it at `path`, or failing that as it is stored.
    fn checked_out(
        &self,
        blob: ObjectId,
        path: &Path,
        repository: &Repository<'_>,
    ) -> Option<Vec<u8>> {
        let git = &repository.before;
        let Some(top) = &repository.work_tree else {
            return git.blob(blob);
        };
        let conversion = self
            .inputs
            .repositories
            .conversion(&top.join(path), Side::Before);
        let converted = conversion.check_out(blob, self.inputs.view(Side::Before), git);
        converted.or_else(|| git.blob(blob))
    }

    /// Whether the task wrote this content, from nothing or from a version that git can still restore.
    fn is_the_tasks(
        &self,
        content: &[u8],
        path: &Path,
        can_restore: impl Fn(ObjectId) -> bool,
    ) -> bool {
        let mut marks = self.inputs.provenance.versions(digest_of(content));
        // A copy that the task made under another name does not make the original its own.
        marks.retain(|(written, _)| written.ends_with(path));
        if marks.is_empty() {
            return false;
        }
        marks.iter().all(|(_, mark)| match &mark.origin {
            Some(origin) => blob_of(origin).is_some_and(&can_restore),
            None => true,
        })
    }

    /// Whether another task wrote this content over the `previous`, and that is no real work.
    fn is_left_over(
        &self,
        path: &Path,
        content: &[u8],
        previous: &[u8],
        can_restore: impl Fn(ObjectId) -> bool,
    ) -> bool {
        let Inputs {
            provenance, policy, ..
        } = self.inputs;
        let Some(mark) = provenance.mark_of_another_task(path, digest_of(content)) else {
            return false;
        };
        let is_agents =
            |origin: &Origin| origin.is_agents || blob_of(origin).is_some_and(&can_restore);
        let worth = Worth::of(policy, path, previous, content, previous);
        mark.origin.as_ref().is_none_or(is_agents)
            && !content.contains(&0)
            && !is_real_work([worth])
    }

    /// Whether the file at `path` is the revision, or an edit of it.
    fn follow_to(
        &self,
        path: &Path,
        revision: &Revision<'_>,
        blob: ObjectId,
        notes: &mut Notes,
    ) -> bool {
        let Some(present) = self.inputs.view(Side::After).read(path) else {
            return false;
        };
        let digest = digest_of(&present);
        let is_changed = self.inputs.change.entry(path).is_some();
        let mark = if is_changed {
            None
        } else {
            self.inputs.provenance.mark_at(path, digest)
        };
        let stored_origin = mark.as_ref().and_then(|mark| mark.origin.as_ref());
        let known_origin = notes.origins.get(path).or(stored_origin);
        let descent = if known_origin.and_then(blob_of) == Some(blob) {
            Descent::Known
        } else {
            Descent::Unknown
        };
        if !revision.lives_on_in(&present, descent) {
            return false;
        }

        // The blob stands for the file only if that has no other work of the user's.
        let is_identical = present == revision.content();
        let origin = match known_origin {
            Some(other) if descent == Descent::Unknown && !is_identical => joined(other, revision),
            _ => from_blob(blob),
        };
        if is_changed {
            notes.origins.insert(path.into(), origin);
        } else if is_identical || mark.is_some() {
            notes.marks.push(NewMark {
                path: path.into(),
                digest: Some(digest),
                origin: Some(origin),
            });
        }
        true
    }

    /// Tries the paths to which the task has moved it, and then the files that have gained all its lines, as when
    /// git applies a stash to a renamed file.
    fn follow_elsewhere(&self, revision: &Revision<'_>, blob: ObjectId, notes: &mut Notes) -> bool {
        for (path, _) in self
            .inputs
            .provenance
            .versions(digest_of(revision.content()))
        {
            if self.inputs.is_safe_place(&path) && self.follow_to(&path, revision, blob, notes) {
                return true;
            }
        }

        let lines = revision.new_lines();
        if lines.is_empty() {
            return false;
        }
        for (entry, added) in self.additions.get_or_init(|| read_additions(self.inputs)) {
            if lines.are_all_in(added) {
                notes.move_lines_to(&entry.path, lines, None);
                return true;
            }
        }
        self.earlier_files.follow(self.inputs, lines, notes)
    }
}

/// The origin of a file that has the work of `revision` beside `other` work.
fn joined(other: &Origin, revision: &Revision<'_>) -> Origin {
    // Without a sample, all of its unsaved lines count as the user's.
    if other.sample.is_empty() {
        return Origin::default();
    }
    let mut sample = other.sample.clone();
    sample.extend(revision.new_lines().sample());
    Origin::new(None, sample)
}

fn read_additions<'a>(inputs: &Inputs<'a>) -> Vec<(&'a Entry, Lines)> {
    let mut additions = Vec::new();
    let mut bytes_left = SEARCHED_BYTES_MAX;
    for entry in inputs.change.effect_entries() {
        let Some(after) = entry.file(Side::After) else {
            continue;
        };
        if after.node.size > bytes_left || !inputs.is_safe_place(&entry.path) {
            continue;
        }
        bytes_left -= after.node.size;
        let file = inputs.files.get(entry);
        let before = file.small_bytes(Side::Before).unwrap_or_default();
        let after = file.small_bytes(Side::After).unwrap_or_default();
        additions.push((entry, added_lines(before, after)));
    }
    additions
}
