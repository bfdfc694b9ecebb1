//! Makes an approved change real, or keeps a stopped one, with the ledger and the log in step.

use std::path::Path;

use verisim_exec::{Visibility, follow_secrets};
use verisim_gate::{Approved, Change, Disposable, Finding, Policy, Rule, Standing, Zone};
use verisim_stage::{Keep, NewMark, Recovery, Staged};
use verisim_store::{ChangeFiles, Holding, Storage, StoredChange};

use super::lock::{Lock, with_room};
use super::{gaps, packing, retention};
use crate::error::Error;
use crate::log::{Entry, sign};
use crate::notice;
use crate::outcome::Status;

/// How an attempt to commit has ended.
pub(crate) enum Attempt {
    /// The change is real. What could not be recorded by then is a remark, and the next use of the workspace
    /// finishes it.
    Committed(Option<Finding>),
    /// The tree is as it was, and the change is whole. Its intent, if it has one, is still open.
    Failed(Box<Staged>, Error),
}

/// Commits the change, whole or not at all. An error means that it is in neither state yet.
pub(crate) fn commit(
    lock: &Lock,
    approved: Approved<Staged>,
    row: &StoredChange,
    marks: Vec<NewMark>,
    entry: &Entry,
    policy: &Policy,
) -> Result<Attempt, Error> {
    if let Err(error) = enter(lock, approved.change(), row, marks, policy) {
        return Ok(Attempt::Failed(approved.into_change().into(), error));
    }
    let transaction = match lock
        .journal
        .begin(approved, verisim_sandbox::may_be_written)
    {
        Ok(transaction) => transaction,
        Err(failure) => return Ok(Attempt::Failed(failure.change.into(), failure.cause.into())),
    };
    if let Err(error) = sign::intent(&lock.context, entry) {
        return Ok(Attempt::Failed(transaction.abandon().into(), error));
    }
    let mut recovery = transaction.commit()?;
    match recovery.cause.take() {
        Some(cause) if recovery.spared.is_empty() => {
            lock.journal.close()?;
            return Ok(Attempt::Failed(recovery.change.into(), cause.into()));
        }
        Some(cause) => {
            finish_records(lock, recovery)?;
            return Err(cause.into());
        }
        None => {}
    }

    let Err(error) = finish_and_tidy(lock, recovery) else {
        return Ok(Attempt::Committed(None));
    };
    let cause = format!("The change is committed, but its records are not complete yet: {error}.");
    Ok(Attempt::Committed(Some(Finding::new(
        Rule::UnfinishedRecords,
        cause,
    ))))
}

/// Stores a change that does not commit, for a person to look at.
pub(crate) fn keep(
    lock: &Lock,
    change: &Staged,
    row: StoredChange,
    entry: &Entry,
) -> Result<(), Error> {
    let context = &lock.context;
    // A commit that has found the disk full has saved it, and there is no room for a second copy.
    if !change.is_saved() {
        with_room(context, || Ok(change.save()?))?;
    }
    let holding = Holding {
        sizes: ChangeFiles::measure_loose(change),
        ..Holding::default()
    };
    let row = StoredChange { holding, ..row };
    with_room(context, || sign::action(context, entry))?;
    with_room(context, || Ok(lock.database.put_change(&row)?))?;
    if row.standing == Standing::Waiting && entry.status != Status::Kept {
        notice::tell_user(context, entry);
    }
    // The change is safe by now, and `gc` reports whatever stops this.
    let _ = retention::prune(lock, Some(&row.id));
    Ok(())
}

/// Makes the ledger and the log agree with the tree, after a commit has come to either end.
pub(super) fn finish_records(lock: &Lock, recovery: Recovery) -> Result<(), Error> {
    if recovery.committed {
        book(lock, recovery.change)?;
        return Ok(lock.journal.close()?);
    }
    let id = recovery.change.name();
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

/// Notes that the change is in the tree, and returns how it is stored. Doing so twice does no harm.
pub(super) fn book(lock: &Lock, change: Staged) -> Result<Storage, Error> {
    let id = change.name();
    let policy = lock.context.policy();
    // The change may be another workspace's, whose policy is not at hand.
    let is_inside = |path: &Path| {
        change
            .workspace()
            .is_some_and(|root| path.starts_with(root))
            || policy.zone(path).0 == Zone::Inside
    };
    lock.database
        .learn(change.effects().filter(|effect| is_inside(effect.path)))?;
    change.keep_merge_bases(|path| {
        path.iter().all(|name| name != ".git") && policy.disposable(path, false) != Disposable::Yes
    });
    let mut holding = packing::first_holding(&change);
    if change.workspace().is_none() {
        // An earlier release began this commit.
        holding.storage = Storage::Unsorted;
    }
    lock.database
        .mark_committed(&id, holding, &losses_of(&change))?;
    drop(change);
    sign::committed(&lock.context, &id)?;
    Ok(holding.storage)
}

pub(super) fn losses_of(change: &Staged) -> Vec<&Path> {
    let losses = change.kept().filter(|(_, keep)| *keep == Keep::AsLoss);
    losses.map(|(effect, _)| effect.path).collect()
}

/// What is noted before the journal is begun.
fn enter(
    lock: &Lock,
    change: &Staged,
    row: &StoredChange,
    marks: Vec<NewMark>,
    policy: &Policy,
) -> Result<(), Error> {
    gaps::note_before(lock, change, policy)?;
    follow_secrets(
        &lock.context.runner,
        &row.task_id,
        change,
        Visibility::Committed,
    )?;
    // Marks come first, since a mark for a version that never arrives does no harm.
    lock.database.remember(&row.task_id, &marks)?;
    Ok(lock.database.put_change(row)?)
}

fn finish_and_tidy(lock: &Lock, recovery: Recovery) -> Result<(), Error> {
    let id = recovery.change.name();
    let storage = book(lock, recovery.change)?;
    lock.journal.close()?;
    lock.context.store().set_space_aside();
    retention::after_commit(lock, &id, storage)
}

fn spared(recovery: &Recovery, policy: &Policy) -> Finding {
    let directory = recovery.change.directory();
    let cause = format!(
        "Somebody changed these after the commit was cut short, so they were left alone. Their earlier \
         versions are in {directory:?} until this change is discarded."
    );
    Finding::new(Rule::Spared, cause).about(recovery.spared.iter().map(|path| policy.show(path)))
}
