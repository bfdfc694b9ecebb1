//! What version control can restore of a file after the change. Git is asked first, and then Mercurial.

mod git;
mod mercurial;
mod saved;

use std::path::Path;

use verisim_gate::Origin;

pub(super) use self::git::base_of_untouched_conflict;
use self::saved::Certainty;
pub(super) use self::saved::{Saved, SavedContent, SavedVersion};
use crate::entry::{Entry, Side};
use crate::git::ObjectId;
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::origin::blob_of;
use crate::inspect::provenance::NewMark;
use crate::inspect::repositories::marked_directory;

/// Where the old file can be restored from afterwards, or the user's version from which the task has made it.
pub(super) fn old_content(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    origin: &Origin,
) -> Option<Saved> {
    let users_version = blob_of(origin);
    git::old_content(inputs, file, users_version)
        .or_else(|| mercurial::old_content(inputs, file, users_version))
}

/// The id that the old file has in its repository, or would get from git.
pub(super) fn id_of_old_content(inputs: &Inputs<'_>, file: &ChangedFile<'_>) -> Option<ObjectId> {
    match git::identify_old_content(inputs, file) {
        Some(git::Identity::Stored(blob)) => Some(blob),
        Some(git::Identity::New(blob)) => {
            Some(mercurial::id_before(inputs, file, Side::Before).unwrap_or(blob))
        }
        None => mercurial::id_before(inputs, file, Side::Before),
    }
}

/// Whether the file's repository, as it was before the change or as the change makes it, can restore version `id`.
pub(super) fn has_version(inputs: &Inputs<'_>, file: &ChangedFile<'_>, id: ObjectId) -> bool {
    if let Some(tracked) = inputs.repositories.of_either_side(file.path())
        && tracked.can_restore(id, file.entry.size(Side::Before))
    {
        return true;
    }
    mercurial::had_version(inputs, file.path(), id)
}

/// The id of the new file, if its repository had that content before the change.
pub(super) fn checked_out_version(inputs: &Inputs<'_>, file: &ChangedFile<'_>) -> Option<ObjectId> {
    git::checked_out_blob(inputs, file).or_else(|| mercurial::id_before(inputs, file, Side::After))
}

/// The version from which the file's unsaved lines are counted, if that can still be restored afterwards.
pub(super) fn saved_version<'a>(inputs: &Inputs<'a>, path: &Path) -> Option<SavedVersion<'a>> {
    git::saved_version(inputs, path).or_else(|| mercurial::saved_version(inputs, path))
}

/// Notes what follows when the old file of `entry` is left to a repository.
pub(super) fn note_saved(inputs: &Inputs<'_>, entry: &Entry, saved: &Saved, notes: &mut Notes) {
    match saved.certainty {
        Certainty::Lasting => {
            notes.saved.insert(entry.path.clone());
        }
        Certainty::TextOnly if !is_edited(inputs, entry) => {
            notes.tell(&entry.path, "its exact bytes, which git converts".into());
        }
        Certainty::TextOnly | Certainty::Passing => {}
    }
    note_reliance_on(inputs, saved, notes);
}

/// Notes that a repository has the only copy of something of the user's, if the task could delete it as its own.
pub(super) fn note_reliance_on(inputs: &Inputs<'_>, saved: &Saved, notes: &mut Notes) {
    let repository = marked_directory(&saved.repository);
    let is_the_tasks = inputs.ledger().wrote(repository) || !repository.exists();
    if is_the_tasks && !notes.has_mark(repository) {
        notes.marks.push(NewMark {
            path: repository.into(),
            digest: None,
            origin: Some(Origin::default()),
        });
    }
}

fn is_edited(inputs: &Inputs<'_>, entry: &Entry) -> bool {
    entry.file(Side::After).is_some()
        && checked_out_version(inputs, &inputs.files.get(entry)).is_none()
}
