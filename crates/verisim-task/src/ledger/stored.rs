//! Loads and discards the changes that have not committed.

use std::path::PathBuf;

use verisim_gate::{Policy, Standing};
use verisim_stage::Staged;
use verisim_store::StoredChange;

use super::lock::Lock;
use crate::error::{Error, ErrorKind};
use crate::log::{ActionKind, Actor, Entry, Heading, Record, Summary, sign};
use crate::outcome::Status;

const NAMED_HOLDERS_MAX: usize = 5;

/// The row of a change that is held, in conflict or unsafe.
pub(crate) fn uncommitted(lock: &Lock, record: &Record) -> Result<StoredChange, Error> {
    match lock.database.change(record.id())? {
        // A ledger that has lost its last writes may take a committed change for one that waits.
        Some(stored)
            if matches!(stored.standing, Standing::Waiting | Standing::Refused)
                && record.status() != Status::Committed =>
        {
            Ok(stored)
        }
        _ => Err(record.unavailable(format!(
            "it is not waiting for a decision; its state is: {}",
            record.status()
        ))),
    }
}

/// The files of an [`uncommitted`] change, which are still those that were judged.
pub(crate) fn load(lock: &Lock, stored: &StoredChange) -> Result<Staged, Error> {
    let change = lock.load(stored)?;
    change.check_intact()?;
    Ok(change)
}

/// Throws the change `id` away, and returns the entry that says so.
pub(crate) fn discard(lock: &Lock, id: &str, reason: ActionKind) -> Result<Entry, Error> {
    let task = lock.database.change(id)?.and_then(|row| row.task_name);
    // The files go first, since a full disk may be the reason for discarding them.
    lock.drop_uncommitted(id)?;
    let heading = Heading {
        id: id.into(),
        actor: Actor::Person,
        task,
        summary: Summary::new(reason, id),
    };
    let entry = Entry::bare(heading, Status::Discarded);
    sign::action(&lock.context, &entry)?;
    Ok(entry)
}

/// Fails if there are any `conflicts`.
pub(crate) fn refuse_conflicts(
    conflicts: &[PathBuf],
    policy: &Policy,
    remedy: &str,
) -> Result<(), Error> {
    if conflicts.is_empty() {
        return Ok(());
    }
    let shown = conflicts.iter().map(|path| policy.show(path).into());
    let cause = verisim_stage::Error::Conflict(shown.collect());
    Err(Error::new(
        ErrorKind::Conflict,
        format!("{cause}{}; {remedy}", in_use_by(conflicts)),
    ))
}

/// Names the programs that have any of `paths` open, as the end of a sentence about those.
pub(crate) fn in_use_by(paths: &[PathBuf]) -> String {
    let mut holders = verisim_stage::holders_of(paths);
    holders.truncate(NAMED_HOLDERS_MAX);
    if holders.is_empty() {
        return String::new();
    }
    format!(": in use by {}", holders.join(", "))
}
