//! Files that come out of git: which they are, and whose.

use std::path::Path;

use verisim_gate::Mark;

use super::restore::blob_id;
use crate::entry::Side;
use crate::git::ObjectId;
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::origin::from_blob;

/// The new file's blob, if git had that content before the change.
pub(super) fn checked_out_blob(inputs: &Inputs<'_>, file: &ChangedFile<'_>) -> Option<ObjectId> {
    let size = file.entry.file(Side::After)?.node.size;
    let before = inputs.repositories.of(file.path(), Side::Before)?;
    let blob = blob_id(file, Side::After, &before.git)?;
    before.git.holder(blob)?;

    // After a checkout the new `HEAD` has it, which spares a search through all of history.
    if let Some(after) = inputs.repositories.of(file.path(), Side::After)
        && after.at_head() == Some(blob)
    {
        return Some(blob);
    }
    before.can_restore(blob, size).then_some(blob)
}

/// What comes out of git is the user's, and safe to lose only while git keeps it, unless the task had put it in.
pub(super) fn note_owner(inputs: &Inputs<'_>, file: &ChangedFile<'_>, notes: &mut Notes) {
    let path = file.path();
    let Some(digest) = file.entry.digest(Side::After) else {
        return;
    };
    if file.entry.digest(Side::Before) == Some(digest) || inputs.disposables.is_certain(path) {
        return;
    }
    let Some(blob) = checked_out_blob(inputs, file) else {
        return;
    };
    let origin = match inputs.provenance.mark_at(path, digest) {
        Some(mark) => mark.origin,
        None if is_in_own_repository(inputs, path, notes) => None,
        None => Some(from_blob(blob)),
    };
    match origin {
        Some(origin) => notes.origins.insert(path.into(), origin),
        None => notes.origins.remove(path),
    };
}

/// Whether the task made the repository, now or earlier, and has put nothing of the user's in it.
fn is_in_own_repository(inputs: &Inputs<'_>, file: &Path, notes: &Notes) -> bool {
    let Some(work_tree) = inputs.repositories.work_tree(file, Side::After) else {
        return false;
    };
    let repository = &work_tree.location.common;
    let was_made_earlier = matches!(
        inputs.ledger().mark(repository),
        Some(Mark {
            by_this_task: true,
            origin: None
        })
    );
    (was_made_earlier || !repository.exists()) && !notes.has_mark(repository)
}
