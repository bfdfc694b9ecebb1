//! What git can restore of a file after the change.

use std::path::{Path, PathBuf};

use verisim_gate::Origin;
use verisim_loss::{Content, has_conflict_markers};

use crate::entry::Side;
use crate::git::{ObjectId, Snapshot};
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::origin::blob_of;
use crate::inspect::provenance::NewMark;

pub(super) enum InGit {
    /// The repository with this git directory can restore it.
    Restorable {
        repository: PathBuf,
    },
    Missing,
}

/// The version of a file at `HEAD`.
pub(super) struct SavedVersion {
    pub(super) blob: ObjectId,
    pub(super) content: Vec<u8>,
}

/// Whether git can afterwards restore the old file, or the user's version from which the task has made it.
pub(super) fn old_content(inputs: &Inputs<'_>, file: &ChangedFile<'_>, origin: &Origin) -> InGit {
    let Some(tracked) = inputs.repositories.of(file.path(), Side::After) else {
        return InGit::Missing;
    };
    let repository = &tracked.git.location.common;
    let size = file.entry.size(Side::Before);
    let restorable = || InGit::Restorable {
        repository: repository.clone(),
    };

    let users_blob = blob_of(origin);
    if users_blob.is_some_and(|blob| tracked.can_restore(blob, size)) {
        return restorable();
    }
    if let Some(present) = blob_id(file, Side::Before, &tracked.git)
        && Some(present) != users_blob
        && tracked.can_restore(present, size)
    {
        return restorable();
    }
    if is_in_large_file_storage(file, repository) {
        return restorable();
    }
    InGit::Missing
}

/// Notes that a repository has the only copy of something of the user's, if the task could delete it as its own.
pub(super) fn note_reliance_on(inputs: &Inputs<'_>, repository: PathBuf, notes: &mut Notes) {
    let is_the_tasks = inputs.ledger().wrote(&repository) || !repository.exists();
    if is_the_tasks && !notes.has_mark(&repository) {
        notes.marks.push(NewMark {
            path: repository,
            digest: None,
            origin: Some(Origin::default()),
        });
    }
}

/// The version of the file at `HEAD`, if git can still restore that afterwards.
pub(super) fn saved_version(inputs: &Inputs<'_>, path: &Path) -> Option<SavedVersion> {
    let before = inputs.repositories.of(path, Side::Before)?;
    let after = inputs.repositories.of(path, Side::After)?;
    let blob = before.at_head()?;
    let content = before.git.blob(blob)?;
    if !after.can_restore(blob, content.size()) {
        return None;
    }
    Some(SavedVersion { blob, content })
}

/// The saved version, if the old file is as a merge conflict left it.
pub(super) fn base_of_untouched_conflict(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
) -> Option<ObjectId> {
    let tracked = inputs.repositories.of(file.path(), Side::Before)?;
    let merged = tracked.git.auto_merged(&tracked.path)?;
    if blob_id(file, Side::Before, &tracked.git)? != merged {
        return None;
    }
    if !has_conflict_markers(file.small_bytes(Side::Before)?) {
        return None;
    }
    Some(saved_version(inputs, file.path())?.blob)
}

/// The id that `git` has, or would have, for one side of a file that is not empty.
pub(super) fn blob_id(file: &ChangedFile<'_>, side: Side, git: &Snapshot<'_>) -> Option<ObjectId> {
    if file.entry.size(side) == 0 {
        return None;
    }
    let content = file.content(side)?;
    let Some(bytes) = content.small_bytes() else {
        return git.blob_id(content.rewound().ok()?, content.size());
    };
    // Git may store the file with other line endings.
    if let Ok(text) = str::from_utf8(bytes)
        && text.contains("\r\n")
    {
        let converted = text.replace("\r\n", "\n");
        let id = git.blob_id(converted.as_bytes(), converted.size())?;
        if git.holder(id).is_some() {
            return Some(id);
        }
    }
    git.blob_id(bytes, bytes.size())
}

/// Git LFS commits a pointer that names the content by its SHA-256 hash.
fn is_in_large_file_storage(file: &ChangedFile<'_>, repository: &Path) -> bool {
    let Some(digest) = file.entry.digest(Side::Before) else {
        return false;
    };
    let hex = digest.to_string();
    let object = format!("lfs/objects/{}/{}/{hex}", &hex[..2], &hex[2..4]);
    repository.join(object).is_file()
}
