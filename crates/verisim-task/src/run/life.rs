//! A task begins with its first step, remembers where its commands left off, and ends.

use std::path::PathBuf;

use verisim_gate::{Finding, Gate, Ledger};

use crate::evidence::{Actor, Deed, Report};
use crate::store::{Scratch, TaskFile, TaskState, new_id, now};
use crate::{Error, Outcome, Status, Workspace};

impl Workspace {
    pub(super) fn task_directory(&self) -> PathBuf {
        self.state.task(self.root(), self.task.as_deref())
    }

    /// Counts a step against the task, which begins if need be. The inner error is the gate's refusal.
    pub(crate) fn take_step(&self) -> Result<Result<TaskState, Finding>, Error> {
        let (file, mut task) = self.lock_task()?;
        let admitted = Gate::new(self.policy()).admit(&Ledger::new(task.steps, 0));
        task.steps += u64::from(admitted.is_ok());
        task.last_used = now();
        file.write(&task)?;
        Ok(admitted.map(|()| task))
    }

    /// The task, for Verisim's own commands, which count as no step.
    pub(crate) fn present_task(&self) -> Result<TaskState, Error> {
        let (file, mut task) = self.lock_task()?;
        task.last_used = now();
        file.write(&task).map(|()| task.without_shell())
    }

    pub(super) fn lock_task(&self) -> Result<(TaskFile, TaskState), Error> {
        let mut file = TaskFile::lock(&self.task_directory())?;
        let lives = |task: &TaskState| {
            task.name.is_some() || !task.is_idle_for(self.policy().limits().idle())
        };
        let task = file.read()?.filter(lives);
        Ok((
            file,
            task.map_or_else(|| TaskState::new(self.root(), self.task.as_deref()), Ok)?,
        ))
    }

    pub(super) fn update_task(
        &self,
        running: &TaskState,
        update: impl FnOnce(&mut TaskState),
    ) -> Result<(), Error> {
        let mut file = TaskFile::lock(&self.task_directory())?;
        // It may have been ended meanwhile.
        let Some(mut task) = file.read()?.filter(|task| task.life == running.life) else {
            return Ok(());
        };
        update(&mut task);
        task.last_used = now();
        file.write(&task)
    }

    /// Ends the task: stops its background processes, judges what they wrote, and closes its ledger.
    /// Returns the outcome of those last writes, if there were any. Held changes stay.
    ///
    /// # Errors
    /// If the state cannot be written.
    pub fn end(&self) -> Result<Option<Outcome>, Error> {
        self.recover()?;
        let directory = self.task_directory();
        // Ending is the remedy for a damaged task file, so that is no error here.
        let task = TaskFile::lock(&directory)?.read().ok().flatten();
        let last_writes =
            self.stop_background(&directory, task.as_ref().map_or("", |task| &task.life))?;
        TaskFile::lock(&directory)?.remove()?;
        Scratch::sweep(&self.state);
        if task.is_some() {
            let mut report = Report::new(
                new_id()?,
                Actor::Person,
                Deed::new("end", self.task.clone().unwrap_or_default()),
            );
            report.outcome.status = Status::Committed;
            self.sign(&report)?;
            self.take_turn()?.forget_ended_tasks()?;
        }
        Ok(last_writes)
    }
}
