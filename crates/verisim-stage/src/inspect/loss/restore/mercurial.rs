//! Finds a file's content in Mercurial's store, or on a shelf.

use std::path::Path;

use super::saved::{Certainty, Saved, SavedContent, SavedVersion, whole_content};
use crate::entry::Side;
use crate::git::ObjectId;
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;
use crate::mercurial::Repository;

pub(super) fn old_content(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    users_version: Option<ObjectId>,
) -> Option<Saved> {
    let after = inputs.repositories.mercurial(file.path(), Side::After)?;
    let path = file.path().strip_prefix(&after.top).ok()?;
    let is_in = |repository: &Repository<'_>| {
        users_version.is_some_and(|id| repository.can_restore(path, id))
            || find(repository, file, Side::Before).is_some()
    };
    let saved = |certainty| Saved {
        repository: after.shared.clone(),
        certainty,
    };
    if is_in(&after) {
        return Some(saved(Certainty::Lasting));
    }
    if !inputs.touched_repositories.contains(&after.directory) {
        return None;
    }
    if after
        .shelves_with(path)
        .any(|shelf| inputs.change.entry(shelf).is_some())
    {
        return Some(saved(Certainty::Passing));
    }
    // What leaves the store goes into a bundle, or else the change is held for that.
    let before = inputs.repositories.mercurial(file.path(), Side::Before)?;
    (before.top == after.top && is_in(&before)).then(|| saved(Certainty::Passing))
}

/// The revision that had the content of one side of the file before the change.
pub(super) fn id_before(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    side: Side,
) -> Option<ObjectId> {
    let before = inputs.repositories.mercurial(file.path(), Side::Before)?;
    find(&before, file, side)
}

pub(super) fn had_version(inputs: &Inputs<'_>, file: &Path, id: ObjectId) -> bool {
    let Some(before) = inputs.repositories.mercurial(file, Side::Before) else {
        return false;
    };
    file.strip_prefix(&before.top)
        .is_ok_and(|path| before.can_restore(path, id))
}

/// The file's last revision. That is nearly always the one that is checked out, and its lines are saved in any case.
pub(super) fn saved_version<'a>(inputs: &Inputs<'a>, file: &Path) -> Option<SavedVersion<'a>> {
    let before = inputs.repositories.mercurial(file, Side::Before)?;
    let after = inputs.repositories.mercurial(file, Side::After)?;
    let path = file.strip_prefix(&before.top).ok()?;
    let (blob, content) = before.newest(path)?;
    let content = SavedContent::Bytes(content);
    let is_untouched = !inputs.touched_repositories.contains(&before.shared);
    (is_untouched || after.can_restore(path, blob)).then_some(SavedVersion { blob, content })
}

fn find(repository: &Repository<'_>, file: &ChangedFile<'_>, side: Side) -> Option<ObjectId> {
    if file.entry.size(side) == 0 {
        return None;
    }
    let path = file.path().strip_prefix(&repository.top).ok()?;
    repository.find(path, &whole_content(file, side)?)
}
