//! Ends tasks, and keeps the state directory bounded. Held changes, the log, and what the ledger
//! does not know are never touched.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use verisim_exec::{Background, Scratch};
use verisim_gate::Standing;
use verisim_store::{Position, Presence, Task, TaskFile, TaskId, entries};

use crate::context::Context;
use crate::error::Error;
use crate::ledger::{self, Lock, packing, repair, retention};
use crate::log::{ActionKind, sign};
use crate::outcome::Outcome;
use crate::ways::background;
use crate::ways::recording::salvage;

/// A task that nobody has ended is forgotten after this long.
const IDLE_MAX: Duration = Duration::from_secs(30 * 24 * 3600);

/// Ending waits this long for the calls that it has stopped.
const CALLS_PATIENCE: Duration = Duration::from_secs(10);

/// What [`Workspace::gc`](crate::Workspace::gc) removed.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Collected {
    changes: u64,
    bytes: u64,
    stages: u64,
    unindexed: u64,
}

impl Collected {
    /// Changes that can no longer be undone or inspected.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// The disk space that those took.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Stages of commands that were killed, and of background processes that had ended.
    pub fn stages(&self) -> u64 {
        self.stages
    }

    /// Stored changes that the ledger lacks. They were left alone, and `verisim doctor` enters them again.
    pub fn unindexed(&self) -> u64 {
        self.unindexed
    }
}

pub(crate) fn collect(context: &Context) -> Result<Collected, Error> {
    // This may be how a person makes room on a full disk.
    context.store().free_space_set_aside();
    ledger::recover(context)?;
    // It takes room, of which there may be none until the rest is done.
    let _ = salvage::killed_recordings(context);
    let stages = Scratch::sweep(context.store()) + background::of(context).collect_ended()?;
    let lock = ledger::lock(context)?;
    repair::remove_unstored(&lock)?;
    let pruned = retention::prune(&lock, None)?;
    if let Some(living) = forget_ended_tasks(&lock)? {
        lock.database.forget_missing_files(&living)?;
    }
    // Packing takes room before it frees any, and on a full disk what was freed above is what counts.
    let _ = packing::compact(&lock);
    Ok(Collected {
        changes: pruned.changes,
        bytes: pruned.bytes,
        stages,
        unindexed: repair::strays(&lock)?.len() as u64,
    })
}

/// Returns the outcome of the background processes' last writes, if there were any.
pub(crate) fn end_task(context: &Context) -> Result<Option<Outcome>, Error> {
    ledger::recover(context)?;
    let directory = context.runner.task_directory();
    Presence::dismiss_all(&directory, CALLS_PATIENCE);
    // Ending is the remedy for a damaged task file, so that is no error here.
    let stored = TaskFile::lock(&directory)?.read().ok().flatten();
    let has_begun = stored.is_some();
    let task = match stored {
        Some(task) => task,
        None => Task::new(context.root(), context.task_name())?,
    };
    let last_writes = match background::of(context).stop(&task)? {
        Some(writes) => Some(background::settle(context, &task, writes)?),
        None => None,
    };
    TaskFile::lock(&directory)?.remove()?;
    Scratch::sweep(context.store());
    if has_begun {
        sign::decision(
            context,
            ActionKind::End,
            context.task_name().unwrap_or_default().into(),
        )?;
        forget_ended_tasks(&*ledger::lock(context)?)?;
    }
    Ok(last_writes)
}

/// What cannot be removed now is tried again next time. Returns the other tasks, if all are known.
fn forget_ended_tasks(lock: &Lock) -> Result<Option<HashSet<TaskId>>, Error> {
    let store = lock.context.store();
    // Listed first, so that the files of a task that begins meanwhile are not among them.
    let files: Vec<PathBuf> = entries(&store.files_of_tasks()).collect();
    let mut living = HashSet::new();
    for directory in entries(&store.tasks()) {
        let mut file = TaskFile::lock(&directory)?;
        match file.read() {
            Ok(Some(task)) if !task.is_idle_for(IDLE_MAX) => {
                living.insert(task.id);
            }
            Ok(_) => {
                Background::remove_forgotten(&directory);
                file.remove()?;
            }
            // Its marks cannot be told from the others, so all stay.
            Err(_) => return Ok(None),
        }
    }
    for file in files
        .iter()
        .filter(|file| !living.contains(&TaskId::of_file(file)))
    {
        let _ = fs::remove_file(file);
    }
    for file in entries(&store.conversations())
        .chain(entries(&store.checks()))
        .filter(|file| is_old(file))
    {
        let _ = fs::remove_file(file);
    }
    for link in entries(&store.places()) {
        let has_changes = |place: PathBuf| {
            !matches!(lock.database.change_before(&place, Position::MAX), Ok(None))
        };
        if is_old(&link) && !link.exists() && !link.read_link().is_ok_and(has_changes) {
            let _ = fs::remove_file(link);
        }
    }
    // A held change is judged again with its task's marks.
    for change in lock.database.uncommitted()? {
        if change.standing == Standing::Waiting {
            living.insert(change.task_id);
        }
    }
    lock.database.forget_all_but(&living)?;
    Ok(Some(living))
}

fn is_old(file: &Path) -> bool {
    let made = file.symlink_metadata().and_then(|info| info.modified());
    made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > IDLE_MAX))
}
