//! Whose content a file holds before the change.

use verisim_gate::{Mark, Origin};
use verisim_loss::is_compiled;

use super::restore;
use crate::entry::Side;
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;
use crate::inspect::origin::{blob_of, from_blob};

pub(super) enum Owner {
    /// It is the user's, or was made from the user's. So is what earlier tasks have left.
    User(Origin),
    /// This task wrote it from nothing of the user's.
    Task,
    /// It is disposable, or a compiled program.
    Tool,
    /// It lies outside the workspace, which has a rule of its own.
    Outside,
    /// There is no content: the file is new or empty, or is no regular file.
    Nobody,
}

pub(super) fn of_old_content(inputs: &Inputs<'_>, file: &ChangedFile<'_>) -> Owner {
    if file.entry.size(Side::Before) == 0 {
        return Owner::Nobody;
    }
    // The user's content stays the user's wherever a task has put it.
    match inputs.ledger().mark(file.path()) {
        Some(Mark {
            by_this_task: true,
            origin: None,
        }) => return Owner::Task,
        Some(Mark {
            by_this_task: true,
            origin: Some(origin),
        }) => {
            return Owner::User(with_restorable_blob(inputs, file, origin.clone()));
        }
        Some(Mark {
            origin: Some(earlier),
            ..
        }) => {
            let is_saved = |blob| restore::has_version(inputs, file, blob);
            let mut origin = first_origin(inputs, file);
            origin.is_agents = earlier.is_agents || blob_of(earlier).is_some_and(is_saved);
            return Owner::User(origin);
        }
        _ => {}
    }
    if !inputs.is_inside(file.path()) {
        return Owner::Outside;
    }
    if inputs.is_disposable(file.path()) {
        return Owner::Tool;
    }
    if file
        .opened(Side::Before)
        .is_some_and(|old| is_compiled(old))
    {
        return Owner::Tool;
    }
    let mut origin = first_origin(inputs, file);
    origin.is_agents = inputs.ledger().mark(file.path()).is_some();
    Owner::User(origin)
}

/// The origin of content that this task has not changed yet.
fn first_origin(inputs: &Inputs<'_>, file: &ChangedFile<'_>) -> Origin {
    match restore::id_of_old_content(inputs, file) {
        Some(blob) => from_blob(blob),
        None => Origin::default(),
    }
}

/// If the repository lacks the user's version but has a later one, that is the one that must stay restorable.
fn with_restorable_blob(inputs: &Inputs<'_>, file: &ChangedFile<'_>, mut origin: Origin) -> Origin {
    if blob_of(&origin).is_some_and(|blob| restore::has_version(inputs, file, blob)) {
        return origin;
    }
    if let Some(present) = restore::id_of_old_content(inputs, file)
        && restore::has_version(inputs, file, present)
    {
        origin.blob = Some(present.to_string());
    }
    origin
}
