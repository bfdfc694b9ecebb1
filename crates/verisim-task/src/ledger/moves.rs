//! Lets history, held changes and kept versions follow a workspace to its new place.

use std::path::Path;

use verisim_gate::path_text;
use verisim_store::Storage;

use super::lock::Lock;
use crate::error::{Error, ErrorKind};
use crate::log::{ActionKind, sign};
use crate::policies::POLICY_FILE;

/// Takes over what is stored for the workspace that was at `from`. After a kill it is simply done again.
pub(crate) fn take_over(lock: &Lock, from: &Path) -> Result<(), Error> {
    let context = &lock.context;
    let store = context.store();
    // An earlier release's manifests do not say where their workspace was.
    for storage in [Storage::Staged, Storage::Unsorted] {
        for row in lock.database.stored_as(from, storage, u32::MAX)? {
            if let Ok(mut change) = lock.files.load(&row.id)
                && change.workspace().is_none()
            {
                change.set_workspace(from);
                lock.files.save(&change)?;
            }
        }
    }
    store.move_settings(from, context.root(), POLICY_FILE.as_ref())?;
    let event_count = store.with_log(|log| log.size())?;
    lock.database
        .move_workspace(from, context.root(), event_count)?;
    sign::decision(context, ActionKind::Moved, path_text(from))?;
    Ok(store.note_place(context.root())?)
}

/// For a move that cannot be seen, such as one to another file system.
pub(crate) fn declare(lock: &Lock, from: &Path) -> Result<(), Error> {
    let context = &lock.context;
    let [_, from] = context.spellings_of(from);
    let scope = path_text(&from);
    let has_history = context
        .store()
        .with_log(|log| Ok(log.history(&scope).next().is_some()))?;
    if from == context.root() || !has_history {
        let problem =
            format!("no other workspace is on record at {from:?}; give the path that this one had");
        return Err(Error::new(ErrorKind::Input, problem));
    }
    take_over(lock, &from)
}
