//! Resumes, keeps and stops a task's background processes, and has what they wrote settled.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use verisim_gate::{Finding, Rule};
use verisim_store::{Task, TaskFile, entries};

use super::shared::{self, Shared};
use crate::error::{CallerError, Error};
use crate::layout::Layout;
use crate::network::{background_reads, refresh_view};
use crate::runner::Runner;
use crate::stage::{Sealed, Stage, too_large};

/// Stopping waits this long for a command that is using the stage.
const STOP_PATIENCE: Duration = Duration::from_secs(30);
const NO_PATIENCE: Option<Duration> = Some(Duration::ZERO);

/// Judges what a task's background processes wrote, and commits it if it is safe.
pub type Settle = Arc<dyn Fn(&Task, Writes) -> Result<Settlement, CallerError> + Send + Sync>;

/// The background processes of one task.
#[derive(Clone)]
pub struct Background {
    pub(crate) runner: Runner,
    settle: Settle,
}

/// What background processes have done since they were last looked at.
#[derive(Debug)]
pub struct Writes {
    /// Their change, or why it can never commit.
    pub change: Result<Sealed, Finding>,
    /// The sensitive files that they opened.
    pub reads: BTreeSet<String>,
}

/// What became of [`Writes`].
#[derive(Debug, PartialEq, Eq)]
pub enum Settlement {
    /// They are real, or there were none.
    Committed,
    /// They are not. The text names the change and the reasons.
    Stopped(String),
}

impl Background {
    /// Those of the runner's task.
    pub fn new(runner: Runner, settle: Settle) -> Self {
        Self { runner, settle }
    }

    /// Stops the processes, and returns their last writes, if any, for the caller to settle.
    pub fn stop(&self, task: &Task) -> Result<Option<Writes>, Error> {
        let directory = self.runner.task_directory();
        let Some(Shared { mut stage, .. }) = shared::take_up(&directory, Some(STOP_PATIENCE))?
        else {
            return Ok(None);
        };
        stage.kill()?;
        let writes = self.all_writes(&mut stage, task);
        shared::remove(stage);
        writes
    }

    /// Lets the processes see a commit that no command of theirs made. If this fails, as when their stage is
    /// busy, the next command does it.
    pub fn refresh(&self) -> Result<(), Error> {
        let directory = self.runner.task_directory();
        let Some(Shared {
            mut stage,
            fingerprint,
        }) = shared::take_up(&directory, NO_PATIENCE)?
        else {
            return Ok(());
        };
        let policy = &self.runner.policy;
        let is_current = fingerprint == Layout::new(policy)?.fingerprint(policy);
        let task = TaskFile::lock(&directory)?.read()?;
        let Some(task) = task.filter(|_| is_current) else {
            return self.let_go(stage);
        };
        if !stage.has_processes()? {
            return self.let_go(stage);
        }
        // Refreshing their view would take back what is not settled.
        if self.settle_all(&mut stage, &task)? == Settlement::Committed {
            return self.leave(stage, &task);
        }
        shared::remove(stage);
        Ok(())
    }

    /// Settles and removes the stages of all the workspace's tasks whose processes have ended. Returns how many.
    pub fn collect_ended(&self) -> Result<u64, Error> {
        let mut count = 0;
        for directory in entries(&self.runner.store.tasks()) {
            if !shared::directory_in(&directory).exists() {
                continue;
            }
            let Ok(Some(task)) = TaskFile::lock(&directory)?.read() else {
                continue;
            };
            if task.workspace.to_path() != self.runner.root() {
                continue;
            }
            let Ok(Some(Shared { mut stage, .. })) = shared::take_up(&directory, NO_PATIENCE)
            else {
                continue;
            };
            if stage.has_processes()? {
                self.let_go(stage)?;
            } else {
                self.settle_all(&mut stage, &task)?;
                shared::remove(stage);
                count += 1;
            }
        }
        Ok(count)
    }

    /// Removes the stage of a task that has long been forgotten, unless it is in use.
    pub fn remove_forgotten(task_directory: &Path) {
        if let Ok(Some(Shared { stage, .. })) = shared::take_up(task_directory, NO_PATIENCE) {
            shared::remove(stage);
        }
    }

    pub(crate) fn exists(&self) -> bool {
        shared::directory_in(&self.runner.task_directory()).exists()
    }

    /// The task's stage, brought up to date, if processes still run on it.
    pub(crate) fn resume(
        &self,
        layout: &Layout,
        task: &Task,
        patience: Option<Duration>,
        remarks: &mut Vec<Finding>,
    ) -> Result<Option<Stage>, Error> {
        let directory = self.runner.task_directory();
        let Some(Shared {
            mut stage,
            fingerprint,
        }) = shared::take_up(&directory, patience)?
        else {
            return Ok(None);
        };
        if fingerprint != layout.fingerprint(&self.runner.policy) && stage.has_processes()? {
            stage.kill()?;
            remarks.push(stopped(
                "The policy or its hidden files changed, so background processes were stopped.",
            ));
        }
        if let Settlement::Stopped(why) = self.settle_all(&mut stage, task)? {
            stage.kill()?;
            let message = format!(
                "What background processes wrote was not committed ({why}), and they were stopped."
            );
            remarks.push(Finding::worded(Rule::BackgroundStopped, message));
        }
        if !stage.has_processes()? {
            shared::remove(stage);
            return Ok(None);
        }
        if let Err(error) = refresh_view(&self.runner, &mut stage, &task.id) {
            remarks.push(stopped(format!(
                "Background processes were stopped: {error}."
            )));
            shared::remove(stage);
            return Ok(None);
        }
        stage.thaw()?;
        Ok(Some(stage))
    }

    /// Leaves the stage to the processes that survive a command, or removes it if there are none.
    pub(crate) fn keep(
        &self,
        mut stage: Stage,
        layout: &Layout,
        task: &Task,
        committed: bool,
    ) -> Result<Option<Finding>, Error> {
        // What a stopped command has started goes with its change.
        let freeze_survivors = || Ok((committed || stage.abort_command()?) && stage.freeze()?);
        match freeze_survivors() {
            Ok(true) => {}
            Ok(false) | Err(Error::Sandbox(verisim_sandbox::Error::Gone)) => {
                shared::remove(stage);
                return Ok(None);
            }
            Err(error) => return Err(error),
        }
        let fingerprint = layout.fingerprint(&self.runner.policy);
        if !stage.is_shared()
            && !shared::hand_over(&mut stage, &self.runner.task_directory(), fingerprint)?
        {
            let cause = "A parallel command of this task has background processes already, so these were stopped.";
            return Ok(Some(stopped(cause)));
        }
        self.leave(stage, task)?;
        Ok(None)
    }

    /// Settles `sealed`, which is `None` if it was too large, together with what the processes have read.
    pub(super) fn settle(
        &self,
        sealed: Option<Sealed>,
        stage: &Stage,
        task: &Task,
    ) -> Result<Settlement, Error> {
        let writes = self.with_reads(sealed, stage, task)?;
        self.settle_writes(writes, task)
    }

    /// Leaves the processes frozen.
    fn settle_all(&self, stage: &mut Stage, task: &Task) -> Result<Settlement, Error> {
        let writes = self.all_writes(stage, task)?;
        self.settle_writes(writes, task)
    }

    fn settle_writes(&self, writes: Option<Writes>, task: &Task) -> Result<Settlement, Error> {
        match writes {
            Some(writes) => (self.settle)(task, writes).map_err(Error::Caller),
            None => Ok(Settlement::Committed),
        }
    }

    fn all_writes(&self, stage: &mut Stage, task: &Task) -> Result<Option<Writes>, Error> {
        if !stage.has_processes()? {
            stage.baseline.distrust_times();
        }
        let sealed = stage.snapshot(&self.runner, None)?;
        self.with_reads(sealed, stage, task)
    }

    /// `None` if there is nothing to record.
    fn with_reads(
        &self,
        sealed: Option<Sealed>,
        stage: &Stage,
        task: &Task,
    ) -> Result<Option<Writes>, Error> {
        let reads = background_reads(&self.runner, stage, &task.id)?;
        let change = match (reads.overspent, sealed) {
            (Some(finding), _) => Err(finding),
            (None, None) => Err(too_large()),
            (None, Some(sealed)) if sealed.change.is_empty() && reads.files.is_empty() => {
                return Ok(None);
            }
            (None, Some(sealed)) => Ok(sealed),
        };
        Ok(Some(Writes {
            change,
            reads: reads.files,
        }))
    }

    /// Brings the frozen processes' view up to date, and lets them go on.
    fn leave(&self, mut stage: Stage, task: &Task) -> Result<(), Error> {
        refresh_view(&self.runner, &mut stage, &task.id)?;
        shared::save_baseline(&stage)?;
        self.let_go(stage)
    }

    fn let_go(&self, stage: Stage) -> Result<(), Error> {
        shared::let_go(stage, self.runner.policy.limits().idle())
    }
}

pub(super) fn stopped(cause: impl fmt::Display) -> Finding {
    Finding::new(Rule::BackgroundStopped, cause)
}

impl fmt::Debug for Background {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Background")
            .field("task", &self.runner.task_name)
            .finish_non_exhaustive()
    }
}
