//! Writes that a client makes itself: stored when they are permitted, and committed once they are in the tree.

use std::collections::BTreeMap;
use std::path::PathBuf;

use verisim_exec::{Visibility, follow_secrets};
use verisim_gate::{Change, Digest, Policy};
use verisim_stage::{NewMark, Staged};
use verisim_store::{Holding, Storage, StoredChange, now};

use super::lock::Lock;
use super::{commit, gaps, packing, retention};
use crate::effect::Effect;
use crate::error::Error;
use crate::log::{ActionKind, Actor, Entry, Heading, Summary, sign};
use crate::outcome::Status;

/// A write that has not come by then is no longer looked for, since the user may have declined it.
const PATIENCE_SECONDS: i64 = 3600;

/// Why no more is to be expected of the writes to some paths.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Over {
    /// The client says that it has made them, so whatever is there now is theirs.
    Confirmed,
    /// A newer write takes their place.
    Replaced,
}

/// Stores what `change` will displace, so that it can be undone once the client has made it.
pub(crate) fn expect(
    lock: &Lock,
    change: &Staged,
    row: StoredChange,
    marks: &[NewMark],
    entry: &Entry,
    policy: &Policy,
) -> Result<(), Error> {
    gaps::note_before(lock, change, policy)?;
    sign::action(&lock.context, entry)?;
    follow_secrets(
        &lock.context.runner,
        &row.task_id,
        change,
        Visibility::Tentative,
    )?;
    lock.database.remember(&row.task_id, marks)?;
    change.keep_originals()?;
    Ok(lock.database.put_change(&StoredChange {
        expires: now() + PATIENCE_SECONDS,
        ..row
    })?)
}

/// Commits the permitted writes that are in the tree just as they were judged.
pub(super) fn adopt_arrived(lock: &Lock) -> Result<(), Error> {
    close(lock, &[], Over::Replaced)
}

/// As [`adopt_arrived`], and has done with the writes to `paths`.
pub(crate) fn close(lock: &Lock, paths: &[PathBuf], over: Over) -> Result<(), Error> {
    for row in lock.database.permitted_in(lock.context.root())? {
        let Ok(mut change) = lock.load(&row) else {
            lock.drop_uncommitted(&row.id)?;
            continue;
        };
        if row.expires <= now() {
            // The client may still be asking its user, and write much later.
            lapse(lock, &row, &change, change.kept().next().is_some())?;
            continue;
        }
        let is_over = change
            .effects()
            .any(|effect| paths.iter().any(|path| path == effect.path));
        let must_be_exact = !(is_over && over == Over::Confirmed);
        let judged = new_digests(&change);
        if change.adopt(must_be_exact)? {
            // The marks were written for the bytes that were judged.
            for (path, found) in new_digests(&change) {
                if let Some(&judged) = judged.get(&path) {
                    lock.database.copy_mark(&path, judged, found)?;
                }
            }
            adopt(lock, row, change)?;
        } else if is_over {
            lapse(lock, &row, &change, change.has_displaced_kept())?;
        }
    }
    Ok(())
}

/// The write never came as it was judged. Whoever has changed the file instead, the user's version of it stays.
fn lapse(lock: &Lock, row: &StoredChange, change: &Staged, is_at_risk: bool) -> Result<(), Error> {
    if !is_at_risk {
        return lock.drop_uncommitted(&row.id);
    }
    let holding = Holding {
        storage: Storage::Expired,
        ..packing::first_holding(change)
    };
    lock.database.set_holdings(&[(row.id.clone(), holding)])?;
    retention::drop_undo_data(
        lock,
        &[StoredChange {
            holding,
            ..row.clone()
        }],
        Storage::Expired,
    )
}

fn adopt(lock: &Lock, row: StoredChange, change: Staged) -> Result<(), Error> {
    let summary = Summary::new(ActionKind::Adopt, &row.id);
    let heading = Heading {
        id: row.id.clone(),
        actor: Actor::Automation,
        task: row.task_name.clone(),
        summary,
    };
    let mut entry = Entry::bare(heading, Status::Committed);
    entry.trace.effects = Effect::list(&change, lock.context.policy());
    sign::intent(&lock.context, &entry)?;
    lock.database.put_change(&StoredChange {
        expires: lock.expiry(),
        ..row
    })?;
    let id = change.name();
    let storage = commit::book(lock, change)?;
    // The write is on record. Whatever stops the tidying, `gc` reports.
    let _ = retention::after_commit(lock, &id, storage);
    Ok(())
}

fn new_digests(change: &Staged) -> BTreeMap<PathBuf, Digest> {
    change
        .effects()
        .filter_map(|effect| Some((effect.path.into(), effect.after?.digest?)))
        .collect()
}
