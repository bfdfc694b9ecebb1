//! Makes an approved change real, or keeps a stopped one, with the ledger and the log in step.

use std::path::Path;

use verisim_exec::{Visibility, follow_secrets};
use verisim_gate::{Approved, Change, Finding, Policy, Rule, Standing, Zone};
use verisim_stage::{NewMark, Recovery, Staged};
use verisim_store::{Booked, StoredChange};

use super::lock::{Lock, stored_bytes};
use super::{gaps, retention};
use crate::error::Error;
use crate::log::{Entry, sign};

/// Commits the change, whole or not at all. Once it is real nothing fails any more; what could not be
/// recorded by then is returned as a remark, and the next use of the workspace finishes it.
pub(crate) fn commit(
    lock: &Lock,
    approved: Approved<Staged>,
    row: &StoredChange,
    marks: Vec<NewMark>,
    entry: &Entry,
    policy: &Policy,
) -> Result<Option<Finding>, Error> {
    let context = &lock.context;
    gaps::note_before(lock, approved.change(), policy)?;
    follow_secrets(
        &context.runner,
        &row.task_id,
        approved.change(),
        Visibility::Committed,
    )?;
    // Marks come first, since a mark for a version that never arrives does no harm.
    lock.database.remember(&row.task_id, &marks)?;
    drop(marks);
    lock.database.put_change(row)?;

    let transaction = lock.journal.begin(approved)?;
    if let Err(error) = sign::intent(context, entry) {
        // No effect shows yet. The log may be short of the very space that this change takes.
        drop(transaction);
        lock.journal.close()?;
        lock.drop_unless_waiting(&row.id)?;
        sign::rolled_back(context, &row.id, Vec::new())?;
        return Err(error);
    }
    let mut recovery = transaction.commit()?;
    if let Some(cause) = recovery.cause.take() {
        finish_records(lock, recovery)?;
        return Err(cause.into());
    }

    let Err(error) = finish_and_prune(lock, recovery) else {
        return Ok(None);
    };
    let cause = format!("The change is committed, but its records are not complete yet: {error}.");
    Ok(Some(Finding::new(Rule::UnfinishedRecords, cause)))
}

/// Stores a change that does not commit, for a person to look at.
pub(crate) fn keep(
    lock: &Lock,
    change: &Staged,
    row: StoredChange,
    entry: &Entry,
) -> Result<(), Error> {
    change.save()?;
    let row = StoredChange {
        bytes: stored_bytes(change),
        ..row
    };
    sign::action(&lock.context, entry)?;
    lock.database.put_change(&row)?;
    retention::prune_sparing_newest(lock)
}

/// Makes the ledger and the log agree with the tree, after a commit has come to either end.
pub(super) fn finish_records(lock: &Lock, recovery: Recovery) -> Result<(), Error> {
    if recovery.committed {
        book(lock, recovery.change)?;
        return Ok(lock.journal.close()?);
    }
    let id = id_of(&recovery.change);
    if recovery.spared.is_empty() {
        sign::rolled_back(&lock.context, &id, Vec::new())?;
    } else {
        sign::rolled_back(
            &lock.context,
            &id,
            vec![spared(&recovery, lock.context.policy())],
        )?;
        lock.database.set_standing(&id, Standing::Waiting)?;
    }
    lock.journal.close()?;
    lock.drop_unless_waiting(&id)
}

/// Notes that the change is in the tree. Returns whether it is time to prune. Doing so twice does no harm.
pub(super) fn book(lock: &Lock, change: Staged) -> Result<bool, Error> {
    let id = id_of(&change);
    // The change may be another workspace's, whose policy is not at hand.
    let workspace = lock.database.change(&id)?.map(|stored| stored.workspace);
    let is_inside = |path: &Path| {
        workspace
            .as_ref()
            .is_some_and(|root| path.starts_with(root))
            || lock.context.policy().zone(path).0 == Zone::Inside
    };
    lock.database
        .learn(change.effects().filter(|effect| is_inside(effect.path)))?;
    let bytes = stored_bytes(&change);
    drop(change);
    let booked = lock.database.mark_committed(&id, bytes)?;
    sign::committed(&lock.context, &id)?;
    Ok(match booked {
        Booked::At(position) => retention::is_due(position, bytes),
        Booked::Already => false,
    })
}

fn finish_and_prune(lock: &Lock, recovery: Recovery) -> Result<(), Error> {
    let is_pruning_due = book(lock, recovery.change)?;
    lock.journal.close()?;
    if is_pruning_due {
        retention::prune_sparing_newest(lock)?;
    }
    Ok(())
}

fn spared(recovery: &Recovery, policy: &Policy) -> Finding {
    let directory = recovery.change.directory();
    let cause = format!(
        "Somebody changed these after the commit was cut short, so they were left alone. Their earlier \
         versions are in {directory:?} until this change is discarded."
    );
    Finding::new(Rule::Spared, cause).about(recovery.spared.iter().map(|path| policy.show(path)))
}

fn id_of(change: &Staged) -> String {
    change
        .directory()
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}
