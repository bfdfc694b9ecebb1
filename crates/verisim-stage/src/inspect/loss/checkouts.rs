//! Whose the files are that come out of a repository.

use std::path::{Path, PathBuf};

use verisim_gate::{Mark, Origin};

use super::restore::checked_out_version;
use crate::entry::Side;
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::origin::from_blob;
use crate::inspect::repositories::marked_directory;

/// What comes out of a repository is the user's, and safe to lose only while that keeps it, unless the task had put
/// it in.
pub(super) fn note_owner(inputs: &Inputs<'_>, file: &ChangedFile<'_>, notes: &mut Notes) {
    let path = file.path();
    let Some(digest) = file.entry.digest(Side::After) else {
        return;
    };
    if file.entry.digest(Side::Before) == Some(digest) || inputs.disposables.is_certain(path) {
        return;
    }
    let users = match checked_out_version(inputs, file) {
        Some(id) => from_blob(id),
        None if was_shelved(inputs, path) => Origin::default(),
        None => return,
    };
    let origin = match inputs.provenance.mark_at(path, digest) {
        Some(mark) => mark.origin,
        None if is_in_own_repository(inputs, path, notes) => None,
        None => Some(users),
    };
    match origin {
        Some(origin) => notes.origins.insert(path.into(), origin),
        None => notes.origins.remove(path),
    };
}

fn was_shelved(inputs: &Inputs<'_>, file: &Path) -> bool {
    let Some(repository) = inputs.repositories.mercurial(file, Side::Before) else {
        return false;
    };
    let path = file.strip_prefix(&repository.top).unwrap_or(file);
    repository.shelves_with(path).next().is_some()
}

/// Whether the task made the repository, now or earlier, and has put nothing of the user's in it.
fn is_in_own_repository(inputs: &Inputs<'_>, file: &Path, notes: &Notes) -> bool {
    let Some(repository) = innermost_repository(inputs, file) else {
        return false;
    };
    let repository = marked_directory(&repository);
    let was_made_earlier = matches!(
        inputs.ledger().mark(repository),
        Some(Mark {
            by_this_task: true,
            origin: None
        })
    );
    (was_made_earlier || !repository.exists()) && !notes.has_mark(repository)
}

fn innermost_repository(inputs: &Inputs<'_>, file: &Path) -> Option<PathBuf> {
    let git = inputs.repositories.work_tree(file, Side::After);
    match (git, inputs.repositories.mercurial(file, Side::After)) {
        (Some(git), Some(mercurial)) if git.top.starts_with(&mercurial.top) => {
            Some(git.location.common.clone())
        }
        (_, Some(mercurial)) => Some(mercurial.shared.clone()),
        (git, None) => Some(git?.location.common.clone()),
    }
}
