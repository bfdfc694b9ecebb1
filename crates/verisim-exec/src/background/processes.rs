//! Resumes, keeps and stops a task's background processes, and has what they wrote settled.

use std::collections::BTreeSet;
use std::fmt;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use verisim_gate::{Finding, Rule};
use verisim_store::{Task, TaskFile, entries};

use super::record::{self, Others, Record};
use super::shared::{self, Shared};
use super::supervisor;
use super::turn::{Share, Turn};
use crate::error::{CallerError, Error};
use crate::layout::Layout;
use crate::runner::Runner;
use crate::stage::{Sealed, Stage};

/// Stopping waits this long for a plan that has the stage to itself.
const STOP_PATIENCE: Duration = Duration::from_secs(30);
/// Enough for another's turn, and not for a plan.
const TURN_PATIENCE: Option<Duration> = Some(Duration::from_secs(1));

/// What the caller does for a task's background processes.
pub trait Hooks: Send + Sync {
    /// Judges what they wrote, and commits it if it is safe.
    fn settle(&self, task: &Task, writes: Writes) -> Result<Settlement, CallerError>;

    /// Has [`Background::supervise`] called on another thread, or in another process.
    fn start_supervisor(&self) -> Result<(), CallerError>;
}

/// The background processes of one task.
#[derive(Clone)]
pub struct Background {
    pub(crate) runner: Runner,
    pub(super) hooks: Arc<dyn Hooks>,
}

/// What background processes have done since they were last looked at.
#[derive(Debug)]
pub struct Writes {
    /// Their change, or why it can never commit.
    pub change: Result<Sealed, Finding>,
    /// The sensitive files that they opened.
    pub reads: BTreeSet<String>,
    /// Why nothing more of them may show anywhere.
    pub(super) overspent: Option<Finding>,
}

impl Writes {
    pub(super) fn is_empty(&self) -> bool {
        self.reads.is_empty()
            && self
                .change
                .as_ref()
                .is_ok_and(|sealed| sealed.change.is_empty())
    }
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
    pub fn new(runner: Runner, hooks: Arc<dyn Hooks>) -> Self {
        Self { runner, hooks }
    }

    /// Stops the processes, and returns their last writes, if any, for the caller to settle.
    pub fn stop(&self, task: &Task) -> Result<Option<Writes>, Error> {
        let directory = self.runner.task_directory();
        let Some(Shared { mut stage, .. }) = shared::take_up(&directory, Some(STOP_PATIENCE))?
        else {
            return Ok(None);
        };
        stage.kill()?;
        let (writes, _) = self.turn(&mut stage, task).unclaimed_writes()?;
        let supervisor = supervisor::find(&stage);
        shared::remove(stage);
        supervisor.into_iter().for_each(supervisor::wait_for);
        Ok(writes.filter(|writes| !writes.is_empty()))
    }

    /// Lets the processes see a commit that no command of theirs made. If this fails, as when their stage is
    /// busy, the next command does it.
    pub fn refresh(&self) -> Result<(), Error> {
        let directory = self.runner.task_directory();
        let Some(Shared {
            mut stage,
            fingerprint,
        }) = shared::take_up(&directory, TURN_PATIENCE)?
        else {
            return Ok(());
        };
        let policy = &self.runner.policy;
        let is_current = fingerprint == Some(Layout::new(&self.runner)?.fingerprint(policy));
        let task = TaskFile::lock(&directory)?.read()?;
        let Some(task) = task.filter(|_| is_current) else {
            return self.let_go(stage);
        };
        if !stage.freeze()? {
            return self.let_go(stage);
        }
        // Refreshing their view would take back what is not settled.
        if self.turn(&mut stage, &task).settle_unclaimed()? == Settlement::Committed {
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
            let Ok(Some(Shared { mut stage, .. })) = shared::take_up(&directory, TURN_PATIENCE)
            else {
                continue;
            };
            let mut turn = self.turn(&mut stage, &task);
            if !turn.is_in_use()? {
                turn.settle_unclaimed()?;
                shared::remove(stage);
                count += 1;
            }
        }
        Ok(count)
    }

    /// Removes the stage of a task that has long been forgotten, unless it is in use.
    pub fn remove_forgotten(task_directory: &Path) {
        if let Ok(Some(Shared { stage, .. })) = shared::take_up(task_directory, TURN_PATIENCE) {
            shared::remove(stage);
        }
    }

    pub(crate) fn exists(&self) -> bool {
        shared::directory_in(&self.runner.task_directory()).exists()
    }

    /// The task's stage, locked and brought up to date for a command, if processes still run on it.
    pub(crate) fn resume(
        &self,
        layout: &Layout,
        task: &Task,
        patience: Option<Duration>,
        remarks: &mut Vec<Finding>,
    ) -> Result<Option<(Stage, Share)>, Error> {
        let directory = self.runner.task_directory();
        let Some(Shared {
            mut stage,
            fingerprint,
        }) = shared::take_up(&directory, patience)?
        else {
            return Ok(None);
        };
        let mut is_spoiled = fingerprint != Some(layout.fingerprint(&self.runner.policy));
        if stage.freeze()? && is_spoiled {
            stage.kill()?;
            remarks.push(stopped(
                "The policy, its hidden files or Verisim's version changed, so background processes were stopped.",
            ));
        }
        let mut turn = self.turn(&mut stage, task);
        if let Settlement::Stopped(why) = turn.settle_unclaimed()? {
            remarks.push(not_committed(&why));
            is_spoiled = true;
        }
        if is_spoiled || !turn.is_in_use()? {
            shared::remove(stage);
            return Ok(None);
        }
        if let Err(error) = turn.refresh() {
            remarks.push(stopped(format!(
                "Background processes were stopped: {error}."
            )));
            shared::remove(stage);
            return Ok(None);
        }
        let is_any_running = Others::read(&stage.directory, None)?.is_any_running;
        let older = record::open_older(&stage.directory, is_any_running)?;
        let record = Record::begin(&stage.directory)?;
        let own = record.open_to_append()?;
        stage
            .live_sandbox()?
            .record_writes(own.as_fd(), older.as_fd())?;
        stage.record = Some(record);
        let share = Share::before_command(&stage)?;
        if let Err(error) = supervisor::ensure(self, &stage) {
            let cause = format!("Background processes have no network: {error}.");
            remarks.push(Finding::new(Rule::NetworkFailed, cause));
        }
        stage.thaw()?;
        Ok(Some((stage, share)))
    }

    /// Takes the stage up again after a command, and settles what older processes have written meanwhile.
    /// Returns why the command can never commit, if there is a reason.
    pub(crate) fn end_command(
        &self,
        stage: &mut Stage,
        share: &mut Share,
        task: &Task,
    ) -> Result<Option<Finding>, Error> {
        if !shared::take_up_again(stage)? {
            let cause = "The task's processes were stopped meanwhile, so nothing was committed.";
            return Ok(Some(Finding::new(Rule::Interrupted, cause)));
        }
        stage.freeze()?;
        self.turn(stage, task).end_command(share)
    }

    /// Leaves the stage to the processes that survive a command, or removes it if there are none. Returns why they were
    /// stopped, if they were.
    pub(crate) fn keep(
        &self,
        mut stage: Stage,
        share: &Share,
        layout: &Layout,
        task: &Task,
        committed: bool,
        remarks: &mut Vec<Finding>,
    ) -> Result<Option<Finding>, Error> {
        if let Some(why) = &share.trouble {
            shared::remove(stage);
            return Ok(Some(not_committed(why)));
        }
        // Then the next command finds this one's record as that of a dead host.
        if stage.is_shared() && !share.has_ended() {
            return Ok(None);
        }
        // What a stopped command has started goes with its change.
        let freeze_survivors = || {
            if !committed {
                stage.abort_own_commands()?;
            }
            stage.freeze()
        };
        let has_survivors = match freeze_survivors() {
            Err(Error::Sandbox(verisim_sandbox::Error::Gone)) => false,
            other => other?,
        };
        if stage.is_shared() {
            return self.keep_shared(stage, share, task, committed, remarks);
        }
        if !has_survivors {
            return Ok(None);
        }
        let fingerprint = layout.fingerprint(&self.runner.policy);
        if !shared::hand_over(&mut stage, &self.runner.task_directory(), fingerprint)? {
            let cause = "A parallel command of this task has background processes already, so these were stopped.";
            return Ok(Some(stopped(cause)));
        }
        self.leave(stage, task)?;
        Ok(None)
    }

    fn keep_shared(
        &self,
        mut stage: Stage,
        share: &Share,
        task: &Task,
        committed: bool,
        remarks: &mut Vec<Finding>,
    ) -> Result<Option<Finding>, Error> {
        let mut turn = self.turn(&mut stage, task);
        if !committed && let Some(why) = turn.spare(share, remarks)? {
            shared::remove(stage);
            return Ok(Some(stopped(format!(
                "The command disturbed files that background processes were writing ({why}), so they were stopped."
            ))));
        }
        if turn.is_in_use()? {
            self.leave(stage, task)?;
        } else {
            shared::remove(stage);
        }
        Ok(None)
    }

    fn turn<'a>(&'a self, stage: &'a mut Stage, task: &'a Task) -> Turn<'a> {
        Turn {
            background: self,
            stage,
            task,
        }
    }

    /// Brings the frozen processes' view up to date, and lets them go on.
    fn leave(&self, mut stage: Stage, task: &Task) -> Result<(), Error> {
        if let Err(error) = self.turn(&mut stage, task).refresh() {
            shared::remove(stage);
            return Err(error);
        }
        if let Some(record) = stage.record.take() {
            record.remove()?;
        }
        shared::let_go(&mut stage, self.runner.policy.limits().idle())?;
        // The next command tries again, and says so if it fails too.
        let _ = supervisor::ensure(self, &stage);
        Ok(())
    }

    fn let_go(&self, mut stage: Stage) -> Result<(), Error> {
        shared::let_go(&mut stage, self.runner.policy.limits().idle())
    }
}

fn not_committed(why: &str) -> Finding {
    let message = format!(
        "What background processes wrote was not committed ({why}), and they were stopped."
    );
    Finding::worded(Rule::BackgroundStopped, message)
}

fn stopped(cause: impl fmt::Display) -> Finding {
    Finding::new(Rule::BackgroundStopped, cause)
}

impl fmt::Debug for Background {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Background")
            .field("task", &self.runner.task_name)
            .finish_non_exhaustive()
    }
}
