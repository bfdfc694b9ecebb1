//! Lets history, held changes and kept versions follow a workspace to its new place.

use std::path::Path;

use serde::Deserialize;
use verisim_evidence::Log;
use verisim_gate::path_text;
use verisim_store::{Claim, Storage};

use super::lock::Lock;
use crate::error::{Error, ErrorKind};
use crate::log::{ActionKind, Summary, sign};
use crate::policies::POLICY_FILE;

/// Takes over what is stored for the workspace that was at `from`. After a kill it is simply done again.
pub(crate) fn take_over(lock: &Lock, from: &Path, claim: Claim) -> Result<(), Error> {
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
        .move_workspace(from, context.root(), event_count, claim)?;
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
    take_over(lock, &from, Claim::All)
}

/// A ledger that was rebuilt has each change where it was made. The log says from where this workspace has come.
pub(super) fn repeat_all(lock: &Lock) -> Result<(), Error> {
    #[derive(Deserialize)]
    struct Data {
        action: Summary,
    }

    let read = |log: &Log| {
        let mut moves = Vec::new();
        let mut pending = vec![(lock.context.scope(), u64::MAX)];
        while let Some((scope, until)) = pending.pop() {
            for event in log.history(&scope).before(until) {
                let event = event?;
                let action = event.predicate::<Data>()?.action;
                if action.kind == ActionKind::Moved {
                    pending.push((action.text.clone(), event.index()));
                    moves.push((event.index(), action.text));
                }
            }
        }
        moves.sort();
        Ok(moves)
    };
    for (index, from) in lock.context.store().with_log(read)? {
        // A workspace that is there now is another, and keeps what was made there.
        if !Path::new(&from).exists() {
            lock.database
                .move_workspace(from.as_ref(), lock.context.root(), index, Claim::All)?;
        }
    }
    Ok(())
}
