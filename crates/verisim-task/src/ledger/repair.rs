//! Checks what is stored against its hashes, and rebuilds the ledger's index from the changes' files and the log.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use verisim_evidence::Event;
use verisim_gate::{Digest, Standing};
use verisim_stage::{Staged, StoredCopy};
use verisim_store::{Holding, Storage, StoredChange, Task};

use super::lock::Lock;
use super::{commit, kept, moves, packing, retention};
use crate::effect::Effect;
use crate::error::Error;
use crate::log::{ActionKind, Actor, Entry, Heading, Record, Summary, sign};
use crate::outcome::Status;

/// What a check of all stored changes has found and done.
#[derive(Default)]
pub(crate) struct Findings {
    /// How many changes are in the ledger again.
    pub(crate) indexed: usize,
    /// How many of this workspace the log had lost, and has again.
    pub(crate) signed: usize,
    /// How many had damaged undo data, which has been dropped.
    pub(crate) pruned: usize,
    /// Held changes and kept versions that are not whole, by the change's id. Without a path, it is the manifest.
    pub(crate) damaged: Vec<(String, Option<PathBuf>)>,
}

/// A change that the ledger lacks, as the log has it.
struct Stray {
    change: Staged,
    record: Record,
    workspace: PathBuf,
}

/// The ids of stored changes that the ledger does not know, or takes for uncommitted though they are real.
/// Its cost follows the changes that are not packed, unless there are some.
pub(crate) fn strays(lock: &Lock) -> Result<BTreeSet<String>, Error> {
    let mut ids: Vec<String> = lock.files.loose_ids().collect();
    if lock.files.packed_count()? != lock.database.packed_count()? {
        ids.extend(lock.files.packed_ids()?);
    }
    let mut strays = BTreeSet::new();
    for id in ids {
        if lock.database.change(&id)?.is_none() {
            strays.insert(id);
        }
    }
    for row in lock.database.uncommitted()? {
        if row.standing != Standing::Permitted
            && last_event(lock, &row.id)?.is_some_and(|last| is_commit(&last))
        {
            strays.insert(row.id);
        }
    }
    Ok(strays)
}

/// Removes the stages of commands that were killed before anything of them was stored.
pub(crate) fn remove_unstored(lock: &Lock) -> Result<(), Error> {
    for id in lock.files.loose_ids() {
        if lock.files.was_never_stored(&id) && lock.database.change(&id)?.is_none() {
            verisim_exec::Scratch::remove(&lock.context.store().change(&id));
        }
    }
    Ok(())
}

/// Reads everything.
pub(crate) fn check_and_repair(lock: &Lock) -> Result<Findings, Error> {
    let mut findings = Findings::default();
    remove_unstored(lock)?;
    index_strays(lock, &mut findings)?;
    if findings.indexed > 0 {
        moves::repeat_all(lock)?;
    }
    let sound = lock.files.sound_contents()?;
    for row in lock.database.all_changes()? {
        check(lock, row, &sound, &mut findings)?;
    }
    Ok(findings)
}

fn check(
    lock: &Lock,
    row: StoredChange,
    sound: &HashSet<Digest>,
    findings: &mut Findings,
) -> Result<(), Error> {
    let Ok(change) = lock.load(&row) else {
        let is_mere_undo_data = row.standing.is_booked()
            && row.holding.kept_since.is_none()
            && row.holding.storage != Storage::Unsorted;
        if is_mere_undo_data {
            findings.pruned += 1;
            return kept::forget(lock, &[row]);
        }
        if row.standing != Standing::Committing {
            findings.damaged.push((row.id, None));
        }
        return Ok(());
    };
    if row.workspace == lock.context.root() && last_event(lock, &row.id)?.is_none() {
        let status = match row.standing {
            Standing::Committed | Standing::Undone => Status::Committed,
            Standing::Waiting => Status::Held,
            Standing::Refused => Status::Refused,
            Standing::Committing | Standing::Permitted => Status::Permitted,
        };
        sign_as_found(lock, &change, row.task_name.clone(), status)?;
        findings.signed += 1;
    }
    if row.holding.storage == Storage::Staged {
        if row.standing == Standing::Waiting
            && let Err(verisim_stage::Error::Damaged(path)) = change.check_intact()
        {
            findings.damaged.push((row.id, Some(path)));
        }
        return Ok(());
    }

    let is_whole = |copy: &StoredCopy<'_>| {
        copy.size() == 0
            || copy.digest().is_some_and(|digest| sound.contains(&digest))
            || copy.is_whole()
    };
    let mut has_damaged_undo_data = false;
    for copy in change.copies().filter(|copy| !is_whole(copy)) {
        if copy.keep().is_no() {
            // One that is not there at all has been pruned or dismissed, or was never made.
            has_damaged_undo_data |= copy.is_displaced() && copy.allocated_bytes().is_some();
        } else if copy.mend_from_tree().is_err() {
            findings
                .damaged
                .push((row.id.clone(), Some(copy.path().into())));
        }
    }
    if has_damaged_undo_data && row.holding.storage != Storage::Unsorted {
        findings.pruned += 1;
        let storage = if row.holding.storage == Storage::Expired {
            Storage::Expired
        } else {
            Storage::Pruned
        };
        retention::drop_undo_data(lock, &[row], storage)?;
    }
    Ok(())
}

fn index_strays(lock: &Lock, findings: &mut Findings) -> Result<(), Error> {
    let mut ids = strays(lock)?;
    for id in lock.files.packed_ids()? {
        if lock.database.change(&id)?.is_none() {
            ids.insert(id);
        }
    }
    // The ledger's order is that of the commits, so each is known by its last event.
    let mut in_order: Vec<(u64, String)> = Vec::new();
    for id in ids {
        let Ok(change) = lock.files.load(&id) else {
            findings.damaged.push((id, None));
            continue;
        };
        if last_event(lock, &id)?.is_none() {
            // Only its own workspace can put it on record.
            if change
                .workspace()
                .is_some_and(|workspace| workspace != lock.context.root())
            {
                continue;
            }
            let status = if change.check_intact().is_ok() {
                Status::Held
            } else {
                Status::Permitted
            };
            sign_as_found(lock, &change, None, status)?;
        }
        in_order.extend(last_event(lock, &id)?.map(|event| (event.index(), id)));
    }
    let Some(first) = in_order.iter().map(|(index, _)| *index).min() else {
        return Ok(());
    };
    findings.indexed = in_order.len();
    let stray_ids: HashSet<String> = in_order.iter().map(|(_, id)| id.clone()).collect();
    for row in lock.database.all_changes()? {
        if let Some(event) = last_event(lock, &row.id)?
            && event.index() > first
            && !stray_ids.contains(&row.id)
        {
            in_order.push((event.index(), row.id));
        }
    }
    in_order.sort();

    for (_, id) in in_order {
        match lock.database.change(&id)? {
            Some(row) if !stray_ids.contains(&id) => lock.database.put_change(&row)?,
            _ => index(lock, load_stray(lock, &id)?)?,
        }
    }
    Ok(())
}

fn load_stray(lock: &Lock, id: &str) -> Result<Stray, Error> {
    let change = lock.files.load(id)?;
    let events = lock
        .context
        .store()
        .with_log(|log| log.events_of_change(id))?;
    let scope = events.last().and_then(Event::scope).unwrap_or_default();
    Ok(Stray {
        workspace: change.workspace().unwrap_or(Path::new(scope)).into(),
        record: Record::of_events(&events, &lock.database)?,
        change,
    })
}

fn index(lock: &Lock, stray: Stray) -> Result<(), Error> {
    let Stray {
        change,
        record,
        workspace,
    } = stray;
    lock.database.forget_moments(&workspace)?;
    let mut holding = packing::first_holding(&change);
    holding.sizes = lock.files.measure(&change)?;
    if change.workspace().is_none() {
        holding.storage = Storage::Unsorted;
    }
    let mut row = StoredChange {
        id: record.id().into(),
        task_id: Task::new(&workspace, None)?.id,
        workspace,
        task_name: record.task().map(Into::into),
        standing: Standing::Waiting,
        undoes: (record.action() == ActionKind::Undo).then(|| record.command().into()),
        deleted_files: 0,
        expires: lock.expiry(),
        holding: Holding::default(),
    };
    if matches!(record.status(), Status::Committed | Status::Undone) {
        lock.database.put_change(&row)?;
        return Ok(lock
            .database
            .mark_committed(&row.id, holding, &commit::losses_of(&change))?);
    }
    if record.status() == Status::Refused {
        row.standing = Standing::Refused;
    } else if record.status() == Status::Permitted || change.check_intact().is_err() {
        // Nobody can say whether it became real, so only the user's versions in it count.
        row.standing = Standing::Permitted;
        if holding.kept_since.is_some() {
            row.holding = Holding {
                storage: Storage::Expired,
                ..holding
            };
        }
    }
    Ok(lock.database.put_change(&row)?)
}

/// Puts a change on record of which the log knows nothing.
fn sign_as_found(
    lock: &Lock,
    change: &Staged,
    task: Option<String>,
    status: Status,
) -> Result<(), Error> {
    let heading = Heading {
        id: change.name(),
        actor: Actor::Automation,
        task,
        summary: Summary::new(ActionKind::Found, ""),
    };
    let mut entry = Entry::bare(heading, status);
    entry.trace.effects = Effect::list(change, lock.context.policy());
    sign::action(&lock.context, &entry)
}

fn last_event(lock: &Lock, id: &str) -> Result<Option<Event>, Error> {
    Ok(lock
        .context
        .store()
        .with_log(|log| log.events_of_change(id))?
        .pop())
}

fn is_commit(event: &Event) -> bool {
    #[derive(serde::Deserialize)]
    struct Ending {
        state: Status,
    }

    event
        .predicate::<Ending>()
        .is_ok_and(|ending| ending.state == Status::Committed)
}
