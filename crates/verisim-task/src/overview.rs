//! What needs the user in a workspace.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use verisim_exec::Exposure;
use verisim_store::{TaskFile, entries};

use crate::context::Context;
use crate::error::Error;
use crate::history;
use crate::ledger::{self, Lock, kept, repair};
use crate::log::Record;
use crate::processes;
use crate::ways::recording::salvage;

/// What [`Workspace::status`](crate::Workspace::status) finds. Times are in seconds since 1970.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Overview {
    /// The changes that wait for a person, newest first.
    pub held: Vec<Record>,
    /// The losses that have committed and that nobody has reversed or dismissed, newest first.
    pub losses: Vec<Loss>,
    /// The kept versions that are about to go by age, oldest first.
    pub expiring: Vec<Expiring>,
    /// The tasks that have begun and not ended, the last used first.
    pub tasks: Vec<OpenTask>,
    /// The names of the marks, newest first.
    pub marks: Vec<String>,
    /// The disk space that kept versions take.
    pub kept_bytes: u64,
    /// What they may take.
    pub kept_bytes_max: u64,
    /// What tools keep in the workspace's private layer over home.
    pub private: Vec<PrivateState>,
    /// What that may take.
    pub private_bytes_max: u64,
    /// How many stored changes, of any workspace, the ledger lacks. `verisim doctor` enters them again.
    pub unindexed: u64,
    /// Why those could not be counted, if the store is damaged.
    pub damage: Option<String>,
}

/// Something of the user's that has gone, and whose version is kept.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// The change that displaced it.
    pub id: String,
    /// Relative to the workspace, or absolute outside it.
    pub path: String,
    /// When that committed.
    pub time: i64,
}

/// The versions that one change displaced.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Expiring {
    /// The change.
    pub id: String,
    /// Their paths.
    pub paths: BTreeSet<String>,
    /// From when they may be removed.
    pub time: i64,
}

/// One tool's state in the private layer.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PrivateState {
    /// Where commands find it.
    pub path: String,
    /// The disk space that it takes.
    pub bytes: u64,
}

/// A task that has begun and not ended.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OpenTask {
    /// `None` for the workspace's unnamed one.
    pub name: Option<String>,
    /// The steps that it has taken.
    pub steps: u64,
    /// When it took the last.
    pub last_used: i64,
    /// The command lines of its background processes, with secret-looking text redacted.
    pub running: Vec<String>,
    /// The hosts that it has asked for, and that are not granted.
    pub refused: Vec<String>,
    /// The sensitive file that it has read, if only trusted hosts are reachable for that.
    pub closed_by: Option<String>,
}

/// How much needs the user; see [`Workspace::tally`](crate::Workspace::tally).
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// The changes that wait.
    pub held: usize,
    /// The files that were lost, and are kept.
    pub losses: usize,
}

pub(crate) fn tally(context: &Context) -> Result<Tally, Error> {
    let database = context.store().database()?;
    let waiting = database.waiting_in(context.root())?;
    let losses = database.losses_in(context.root())?;
    Ok(Tally {
        held: waiting
            .iter()
            .filter(|row| context.sees(row.task_name.as_deref()))
            .count(),
        losses: losses
            .iter()
            .filter(|loss| context.sees(loss.task_name.as_deref()))
            .count(),
    })
}

/// Those that have stored changes, or a task that has not ended.
pub(crate) fn workspaces(context: &Context) -> Result<Vec<PathBuf>, Error> {
    let mut roots = BTreeSet::from_iter(context.store().database()?.workspaces()?);
    for directory in entries(&context.store().tasks()) {
        if let Ok(Some(task)) = TaskFile::lock(&directory)?.read() {
            roots.insert(task.workspace.to_path());
        }
    }
    Ok(roots.into_iter().collect())
}

pub(crate) fn of(context: &Context) -> Result<Overview, Error> {
    // What waits must show even on a full disk.
    let _ = salvage::killed_recordings(context);
    let lock = ledger::lock(context)?;
    kept::sort_old_changes(&lock)?;
    repair::remove_unstored(&lock)?;
    let root = context.root();
    // What waits must show even then.
    let strays = repair::strays(&lock);
    Ok(Overview {
        held: history::waiting(context)?,
        losses: losses(&lock)?,
        tasks: tasks(context)?,
        marks: lock.database.moments_in(root)?,
        kept_bytes: lock.database.usage(root)?.kept_bytes,
        kept_bytes_max: context.policy().limits().kept_bytes(),
        private: private(context)?,
        private_bytes_max: context.policy().limits().private_bytes(),
        unindexed: strays.as_ref().map_or(0, BTreeSet::len) as u64,
        damage: strays.err().map(|error| error.to_string()),
        // Last, since it counts as notice.
        expiring: expiring(&lock)?,
    })
}

fn private(context: &Context) -> Result<Vec<PrivateState>, Error> {
    let Some(home) = context.policy().places().home() else {
        return Ok(Vec::new());
    };
    let sizes = context.store().private_layer(context.root()).sizes()?;
    let state = |(top, bytes)| PrivateState {
        path: context.policy().show(&home.join::<PathBuf>(top)),
        bytes,
    };
    Ok(sizes.into_iter().map(state).collect())
}

pub(crate) fn losses(lock: &Lock) -> Result<Vec<Loss>, Error> {
    let context = &lock.context;
    let mut losses = Vec::new();
    for loss in lock.database.losses_in(context.root())? {
        if context.sees(loss.task_name.as_deref()) {
            losses.push(Loss {
                id: loss.change,
                path: context.policy().show(&loss.path),
                time: loss.time,
            });
        }
    }
    Ok(losses)
}

fn expiring(lock: &Lock) -> Result<Vec<Expiring>, Error> {
    let context = &lock.context;
    let mut expiring = Vec::new();
    for (row, time) in kept::give_notice(lock, |row| context.sees(row.task_name.as_deref()))? {
        let mut paths = BTreeSet::new();
        if let Ok(change) = lock.load(&row) {
            paths.extend(
                change
                    .kept()
                    .map(|(effect, _)| context.policy().show(effect.path)),
            );
        }
        expiring.push(Expiring {
            id: row.id,
            paths,
            time,
        });
    }
    Ok(expiring)
}

fn tasks(context: &Context) -> Result<Vec<OpenTask>, Error> {
    let idle = context.policy().limits().idle();
    let mut tasks = Vec::new();
    for directory in entries(&context.store().tasks()) {
        // A damaged one is reported to whoever uses it.
        let Ok(Some(task)) = TaskFile::lock(&directory)?.read() else {
            continue;
        };
        let has_expired = task.name.is_none() && task.is_idle_for(idle);
        if task.workspace.to_path() == context.root()
            && context.sees(task.name.as_deref())
            && !has_expired
        {
            let exposure = Exposure::load(&context.runner, &task.id)?;
            let processes = processes::list(&directory).into_iter();
            tasks.push(OpenTask {
                running: processes.map(|process| process.command).collect(),
                refused: exposure.refused().into_iter().map(String::from).collect(),
                closed_by: exposure.closed_by().map(|read| read.file.clone()),
                name: task.name,
                steps: task.steps,
                last_used: task.last_used,
            });
        }
    }
    tasks.sort_by_key(|task| std::cmp::Reverse(task.last_used));
    Ok(tasks)
}
