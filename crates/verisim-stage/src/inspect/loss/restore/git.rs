//! Finds a file's content in git, through whatever git does to it on the way in.

use std::path::Path;

use verisim_loss::{Content, has_conflict_markers};

use super::saved::{Certainty, Saved, SavedContent, SavedVersion, whole_content};
use crate::content::OpenFile;
use crate::entry::Side;
use crate::git::ObjectId;
use crate::git::checkout::{Conversion, lfs};
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;
use crate::inspect::repositories::Tracked;

pub(super) enum Identity {
    /// Git has this blob for the file, though nothing may lead to it.
    Stored(ObjectId),
    /// It has none, and this is the id of the file's own bytes.
    New(ObjectId),
}

/// A blob that git has for a file.
#[derive(Clone, Copy)]
struct Stored {
    blob: ObjectId,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    /// The blob is the file, or is checked out as it.
    Exact,
    /// It is checked out with other bytes.
    TextOnly,
    /// It points to the file, which Git LFS may or may not have.
    Pointer(lfs::Object),
}

pub(super) fn old_content(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    users_blob: Option<ObjectId>,
) -> Option<Saved> {
    let tracked = inputs.repositories.of(file.path(), Side::After)?;
    let size = file.entry.size(Side::Before);
    let stored = match users_blob {
        Some(blob) if tracked.can_restore(blob, size) => {
            // The file may still be the user's version, and then it matters how that comes back.
            let converted = match raw_id(file, Side::Before, &tracked) {
                Some(raw) if raw == blob => None,
                _ => find_converted(inputs, file, Side::Before, &tracked),
            };
            let form = match converted {
                Some(converted) if converted.blob == blob => converted.form,
                _ => Form::Exact,
            };
            Stored { blob, form }
        }
        _ => find(inputs, file, Side::Before, &tracked)
            .filter(|stored| tracked.can_restore(stored.blob, size))?,
    };
    let certainty = match stored.form {
        Form::Pointer(object) if !object.is_intact(tracked.view, &tracked.git) => return None,
        Form::TextOnly => Certainty::TextOnly,
        _ if tracked.keeps_for_good(stored.blob) => Certainty::Lasting,
        _ => Certainty::Passing,
    };
    Some(Saved {
        repository: tracked.git.location.common.clone(),
        certainty,
    })
}

pub(super) fn identify_old_content(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
) -> Option<Identity> {
    let tracked = inputs.repositories.of_either_side(file.path())?;
    let raw = raw_id(file, Side::Before, &tracked)?;
    if tracked.git.holder(raw).is_some() {
        return Some(Identity::Stored(raw));
    }
    let Some(stored) = find_converted(inputs, file, Side::Before, &tracked) else {
        return Some(Identity::New(raw));
    };
    match stored.form {
        Form::Pointer(object) if !object.is_present(tracked.view, &tracked.git) => {
            Some(Identity::New(raw))
        }
        _ => Some(Identity::Stored(stored.blob)),
    }
}

/// The new file's blob, if git had that content before the change.
pub(super) fn checked_out_blob(inputs: &Inputs<'_>, file: &ChangedFile<'_>) -> Option<ObjectId> {
    let size = file.entry.file(Side::After)?.node.size;
    let before = inputs.repositories.of(file.path(), Side::Before)?;
    let after = inputs.repositories.of(file.path(), Side::After);
    let blob = match find(inputs, file, Side::After, &before) {
        Some(stored) => stored.blob,
        None => written_by_a_filter(inputs, file, after.as_ref()?)?,
    };
    before.git.holder(blob)?;

    // After a checkout the new `HEAD` has it, which spares a search through all of history.
    if after.is_some_and(|after| after.at_head() == Some(blob)) {
        return Some(blob);
    }
    before.can_restore(blob, size).then_some(blob)
}

/// The version of the file at `HEAD`, if git can still restore that afterwards.
pub(super) fn saved_version<'a>(inputs: &Inputs<'a>, path: &Path) -> Option<SavedVersion<'a>> {
    let before = inputs.repositories.of(path, Side::Before)?;
    let after = inputs.repositories.of(path, Side::After)?;
    let blob = before.at_head()?;
    let conversion = inputs.repositories.conversion(path, Side::Before);
    let content = if conversion.is_lfs()
        && let Some(object) = lfs::Object::named_by(&after.git.blob(blob)?)
    {
        let file = object.path_in(&lfs::directory(&after.git));
        SavedContent::File(OpenFile::open(after.view, &file)?)
    } else if let Some(bytes) = conversion.check_out(blob, after.view, &after.git) {
        SavedContent::Bytes(bytes)
    } else {
        // Whatever a filter would make of them, the blob's own lines are saved.
        SavedContent::Bytes(after.git.blob(blob)?)
    };
    if !after.can_restore(blob, content.size()) {
        return None;
    }
    Some(SavedVersion { blob, content })
}

/// The saved version, if the old file is as a merge conflict left it.
pub(in crate::inspect::loss) fn base_of_untouched_conflict(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
) -> Option<ObjectId> {
    let tracked = inputs.repositories.of(file.path(), Side::Before)?;
    let merged = tracked.git.auto_merged(&tracked.path)?;
    if find(inputs, file, Side::Before, &tracked)?.blob != merged {
        return None;
    }
    if !has_conflict_markers(file.small_bytes(Side::Before)?) {
        return None;
    }
    Some(saved_version(inputs, file.path())?.blob)
}

/// Attributes are read only if git lacks the file's own bytes.
fn find(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    side: Side,
    tracked: &Tracked<'_>,
) -> Option<Stored> {
    let blob = raw_id(file, side, tracked)?;
    if tracked.git.holder(blob).is_some() {
        return Some(Stored {
            blob,
            form: Form::Exact,
        });
    }
    find_converted(inputs, file, side, tracked)
}

/// The id of one side's own bytes, unless it is empty.
fn raw_id(file: &ChangedFile<'_>, side: Side, tracked: &Tracked<'_>) -> Option<ObjectId> {
    if file.entry.size(side) == 0 {
        return None;
    }
    let digest = file.entry.digest(side)?;
    let content = file.content(side)?;
    match content.small_bytes() {
        Some(bytes) => tracked.git.blob_id_once(digest, bytes, bytes.size()),
        None => tracked
            .git
            .blob_id_once(digest, content.rewound().ok()?, content.size()),
    }
}

fn find_converted(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    side: Side,
    tracked: &Tracked<'_>,
) -> Option<Stored> {
    let find_by = |rules: Side| {
        let conversion = inputs.repositories.conversion(file.path(), rules);
        find_under(&conversion, file, side, tracked)
    };
    let found = find_by(side);
    if found.is_some() || inputs.touched_repositories.is_empty() {
        return found;
    }
    // One command may change the attributes and also add or check out the file.
    find_by(side.other())
}

fn find_under(
    conversion: &Conversion,
    file: &ChangedFile<'_>,
    side: Side,
    tracked: &Tracked<'_>,
) -> Option<Stored> {
    let git = &tracked.git;
    if conversion.is_lfs() {
        let object = lfs::Object {
            digest: file.entry.digest(side)?,
            size: file.entry.size(side),
        };
        let blob = object.pointer(git)?;
        git.holder(blob)?;
        return Some(Stored {
            blob,
            form: Form::Pointer(object),
        });
    }
    let bytes = if conversion.is_plain() {
        file.small_bytes(side)?.into()
    } else {
        whole_content(file, side)?
    };
    for candidate in conversion.possible_blobs(&bytes, tracked.view, git) {
        let blob = git.blob_id(&candidate[..], candidate.size())?;
        if git.holder(blob).is_none() {
            continue;
        }
        let form = match conversion.check_out(blob, tracked.view, git) {
            Some(written) if written == *bytes => Form::Exact,
            _ => Form::TextOnly,
        };
        return Some(Stored { blob, form });
    }
    None
}

/// What a filter writes cannot be worked out, but the index notes the time and size of each file that git checks out.
fn written_by_a_filter(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    after: &Tracked<'_>,
) -> Option<ObjectId> {
    inputs.change.entry(&after.git.location.own.join("index"))?;
    if !inputs
        .repositories
        .conversion(file.path(), Side::After)
        .is_opaque()
    {
        return None;
    }
    let state = file.entry.file(Side::After)?;
    after.git.index_file()?.blob_seen_as(&after.path, state)
}
