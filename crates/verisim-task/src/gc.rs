//! Keeps the state directory bounded. Held changes and the log are never touched.

use std::collections::HashSet;
use std::ffi::OsString;
use std::time::Duration;

use serde::Serialize;

use crate::settle::Turn;
use crate::store::{Kept, Scratch, Standing, TaskFile, entries, now};
use crate::{Error, Workspace};

/// Retention is enforced at every this many commits, and at each one that keeps this much.
const PRUNE_EVERY: i64 = 32;
const PRUNE_AT_BYTES: i64 = 1 << 20;
/// A task that nobody has ended is forgotten after this long.
const TASK_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);

/// What [`Workspace::gc`] removed.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Collected {
    changes: u64,
    bytes: u64,
    stages: u64,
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
}

impl Workspace {
    /// Removes undo data past its age in any workspace, or past this one's size, and what killed commands
    /// and forgotten tasks have left.
    ///
    /// # Errors
    /// If the state cannot be written.
    pub fn gc(&self) -> Result<Collected, Error> {
        self.recover()?;
        let stages = Scratch::sweep(&self.state) + self.collect_ended_background()?;
        let turn = self.take_turn()?;
        let kept: HashSet<OsString> = turn
            .database
            .all_kept()?
            .into_iter()
            .map(|kept| kept.id.into())
            .collect();
        let is_orphan =
            |path: &std::path::PathBuf| path.file_name().is_some_and(|id| !kept.contains(id));
        entries(&self.state.changes())
            .filter(is_orphan)
            .for_each(|path| Scratch::remove(&path));
        let mut collected = turn.prune(false)?;
        turn.forget_ended_tasks()?;
        collected.stages = stages as u64;
        Ok(collected)
    }
}

impl Turn<'_> {
    pub(crate) fn prune_if_due(&self, position: i64, bytes: i64) -> Result<(), Error> {
        if position % PRUNE_EVERY == 0 || bytes >= PRUNE_AT_BYTES {
            self.prune(true).map(drop)
        } else {
            Ok(())
        }
    }

    pub(crate) fn forget_ended_tasks(&self) -> Result<(), Error> {
        // Listed first, so that the files of a task that begins meanwhile are not among them.
        let (files, mut living): (Vec<_>, _) = (
            entries(&self.workspace.state.lives()).collect(),
            HashSet::new(),
        );
        for directory in entries(&self.workspace.state.tasks()) {
            let mut file = TaskFile::lock(&directory)?;
            match file.read() {
                Ok(Some(task)) if !task.is_idle_for(TASK_LIFE) => drop(living.insert(task.life)),
                Ok(_) => {
                    crate::run::remove_if_ended(&directory);
                    file.remove()?;
                }
                // Its marks cannot be told from the others, so all stay.
                Err(_) => return Ok(()),
            }
        }
        let is_living = |file: &std::path::PathBuf| {
            file.file_stem()
                .is_some_and(|life| living.contains(&*life.to_string_lossy()))
        };
        files
            .iter()
            .filter(|file| !is_living(file))
            .for_each(|file| _ = std::fs::remove_file(file));
        let is_old = |pin: &std::path::PathBuf| {
            pin.symlink_metadata()
                .and_then(|info| info.modified())
                .is_ok_and(|made| made.elapsed().is_ok_and(|age| age > TASK_LIFE))
        };
        entries(&self.workspace.state.conversations())
            .filter(is_old)
            .for_each(|pin| _ = std::fs::remove_file(pin));
        // A held change is judged again with its task's marks.
        let waiting = self
            .database
            .all_kept()?
            .into_iter()
            .filter(|kept| kept.standing == Standing::Waiting);
        living.extend(waiting.map(|kept| kept.life));
        self.database.forget_all_but(&living)
    }

    /// With `spare_newest`, the change just made stays however large it is.
    fn prune(&self, spare_newest: bool) -> Result<Collected, Error> {
        let is_prunable = |kept: &Kept| kept.standing != Standing::Waiting;
        let limits = self.workspace.policy().limits();
        let here = self.database.kept_in(self.workspace.root())?;
        let newest = here
            .first()
            .filter(|_| spare_newest)
            .map(|kept| kept.id.clone());
        // Refused changes are counted apart, so that they never push out what can be undone.
        let mut totals = [0_u64; 2];
        let over_size = here.into_iter().filter(is_prunable).filter(|kept| {
            let total = &mut totals[usize::from(kept.standing == Standing::Refused)];
            *total = total.saturating_add(kept.bytes.unsigned_abs());
            *total > limits.retained_bytes()
        });
        // No commit is under way while we have the turn, so one that says so was cut short.
        let is_over = |kept: &Kept| kept.expires <= now() || kept.standing == Standing::Committing;
        let over_age = self
            .database
            .all_kept()?
            .into_iter()
            .filter(|kept| is_prunable(kept) && is_over(kept));
        let (mut collected, mut seen) = (Collected::default(), HashSet::new());
        for kept in over_size
            .chain(over_age)
            .filter(|kept| Some(&kept.id) != newest.as_ref() && seen.insert(kept.id.clone()))
        {
            self.drop_change(&kept.id)?;
            collected.changes += 1;
            collected.bytes += kept.bytes.unsigned_abs();
        }
        Ok(collected)
    }
}
