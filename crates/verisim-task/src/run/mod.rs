//! Runs one action: stage, perform, seal, settle.

mod background;
mod layout;
mod life;
mod output;
mod ownership;
mod perform;
mod reading;
mod session;
mod shell;
mod spares;
mod stage;
mod steps;
mod writers;

use std::time::{Duration, Instant};

use verisim_gate::Finding;
use verisim_sandbox::{Ending, Exit, Spare};

pub(crate) use self::background::remove_if_ended;
pub(crate) use self::layout::{Layout, hidden_paths};
use self::shell::ShellState;
pub(crate) use self::shell::Variables;
pub(crate) use self::spares::Spares;
pub(crate) use self::stage::Stage;
pub(crate) use self::steps::Taken;
use self::writers::Writers;
use crate::action::Work;
use crate::evidence::{Actor, Deed, Report};
use crate::store::{Scratch, TaskState, new_id};
use crate::{Action, Error, ErrorKind, Outcome, Status, Workspace};

/// After a command this long, the task is noted as in use again.
const LONG_COMMAND: Duration = Duration::from_secs(1);

/// What is to run on a stage.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Scope {
    /// The action and nothing else.
    Action,
    Steps,
}

impl Workspace {
    /// Runs `action` once on a stage, judges what it really did, commits that if it is safe, and records it.
    ///
    /// A command that fails still commits, as it would have when run directly.
    ///
    /// # Errors
    /// If Verisim itself could not do its job. Nothing has changed then.
    pub fn run(&self, action: Action) -> Result<Outcome, Error> {
        self.policies.check_workspace()?;
        self.recover()?;
        let mut report = Report::new(new_id()?, Actor::Agent, Deed::of(&action.work));
        report.outcome.findings = self.policies.remarks();
        match (self.take_step()?, &action.work) {
            (Ok(_), Work::Tool { name, input }) => {
                self.call_tool(name, input, action.dry_run, &mut report)?
            }
            (Ok(task), _) if !action.carries => {
                let mut task = task;
                (task.directory, task.variables) = Default::default();
                self.run_step(&action, &task, &mut report)?;
            }
            (Ok(task), _) => self.run_step(&action, &task, &mut report)?,
            (Err(finding), _) => {
                report.refuse(Status::Refused, finding);
                self.sign(&report)?;
            }
        }
        self.offer(report.outcome)
    }

    fn run_step(
        &self,
        action: &Action,
        task: &TaskState,
        report: &mut Report,
    ) -> Result<(), Error> {
        self.run_staged(action, task, Scope::Action, report, |stage, report| {
            self.perform(action, task, stage, report)
        })
    }

    /// If `perform` gives the report a status, the stage is thrown away.
    fn run_staged(
        &self,
        action: &Action,
        task: &TaskState,
        scope: Scope,
        report: &mut Report,
        perform: impl FnOnce(&mut Stage, &mut Report) -> Result<(Exit, Option<ShellState>), Error>,
    ) -> Result<(), Error> {
        let (mut stage, layout) = self.stage_for(action, task, scope, report)?;
        report.enforced = Some(layout.enforced());
        let started = Instant::now();
        let mut writers = Writers::before_command(&stage)?;
        let (mut exit, shell) = perform(&mut stage, report)?;
        if layout.is_for_reading && std::mem::take(&mut exit.survivors) {
            // Git has started a monitor. No later command could work on this stage.
            stage.kill()?;
        }
        if report.stopped.is_some() {
            // It may have put what it read into their files.
            writers = Writers::default();
        }
        self.settle_appends(&mut writers, &stage, &task.life)?;
        match self.cut_short(exit, action, report) {
            Some((status, finding)) => {
                report.refuse(status, finding);
                self.sign(report)?;
            }
            None if report.outcome.status != Status::Open => self.sign(report)?,
            None => self.settle_stage(&mut stage, exit.survivors, task, action.dry_run, report)?,
        }
        let committed = report.outcome.committed();
        let spared = if committed {
            Ok(())
        } else {
            self.spare_writers(&writers, &stage, &task.life, report)
        };
        let kept = spared.and_then(|()| self.keep_background(stage, &layout, &task.life, report));
        report.outcome.directory = shell
            .as_ref()
            .filter(|_| committed)
            .map(|shell| shell.directory());
        let carried =
            match shell.filter(|shell| committed && action.carries && shell.differs_from(task)) {
                Some(shell) => self.update_task(task, |task| shell.carry_into(task)),
                None if started.elapsed() > LONG_COMMAND => self.update_task(task, |_| ()),
                None => Ok(()),
            };
        // The verdict stands and may be real already, so what fails now is only worth a remark.
        for error in [kept, carried].into_iter().filter_map(Result::err) {
            let message = format!(
                "The task's background processes, directory or variables were not kept: {error}."
            );
            report
                .outcome
                .findings
                .push(Finding::worded(verisim_gate::Rule::TaskState, message));
        }
        Ok(())
    }

    /// The stage of the task's background processes if there are any, or else a new one.
    fn stage_for(
        &self,
        action: &Action,
        task: &TaskState,
        scope: Scope,
        report: &mut Report,
    ) -> Result<(Stage, Layout), Error> {
        // A dry run has a stage of its own, so that it cannot disturb those processes.
        let may_share = !action.dry_run && self.has_shared_stage();
        // First, since init has a network to make meanwhile.
        let spare = (!may_share).then(|| self.spares.take()).transpose()?;
        let mut layout = Layout::new(self)?.for_action(action);
        if may_share
            && let Some(stage) =
                self.resume_background(&layout, task, self.time_limit(action), report)?
        {
            return Ok((stage, layout));
        }
        // A dry run is there to show writes, even those that the locator has missed.
        let reading = if scope == Scope::Action && !action.dry_run {
            self.as_reading(action, task)?
        } else {
            None
        };
        let secrets = reading.and_then(|reading| {
            layout
                .narrow_to_reading(self.root(), reading.staged)
                .then_some(reading.secrets)
        });
        let stage = self.start_stage_with(spare, &mut layout, || self.prepare_meanwhile())?;
        Ok((Stage { secrets, ..stage }, layout))
    }

    pub(crate) fn start_stage(&self, layout: &mut Layout) -> Result<Stage, Error> {
        self.start_stage_with(None, layout, || self.prepare_meanwhile())
    }

    fn start_stage_with(
        &self,
        mut spare: Option<Spare>,
        layout: &mut Layout,
        meanwhile: impl Fn() -> Result<(), Error>,
    ) -> Result<Stage, Error> {
        loop {
            let spare = spare.take().map_or_else(|| self.spares.take(), Ok)?;
            match Stage::start(self, spare, layout, &meanwhile) {
                // Where a mount splits a directory, somebody else's subdirectory may go before it is staged.
                Err(_) if layout.drop_vanished_layers(self.root()) => {}
                // The spare may have been killed while it waited.
                Err(_) if self.spares.give_up_nursery() => {}
                started => return started,
            }
        }
    }

    /// Seals what is on the stage, and judges and commits it.
    fn settle_stage(
        &self,
        stage: &mut Stage,
        survivors: bool,
        task: &TaskState,
        dry_run: bool,
        report: &mut Report,
    ) -> Result<(), Error> {
        match stage.seal(self, survivors)? {
            Some(sealed) => self.settle(sealed.change, &task.life, dry_run, report),
            None => {
                report.refuse(Status::Refused, too_large());
                self.sign(report)
            }
        }
    }

    /// Work that needs no sandbox, done while the kernel builds one. Nothing runs that could not be recorded.
    fn prepare_meanwhile(&self) -> Result<(), Error> {
        Scratch::sweep(&self.state);
        self.with_log(|_| Ok(()))
    }

    pub(crate) fn cut_short(
        &self,
        exit: Exit,
        action: &Action,
        report: &Report,
    ) -> Option<(Status, Finding)> {
        let finding = |rule, message: String| Finding::worded(rule, message);
        let seconds = self.time_limit(action).unwrap_or_default().as_secs_f64();
        Some(match exit.ending {
            Ending::Finished => return None,
            Ending::TimedOut => (
                Status::TimedOut,
                finding(verisim_gate::Rule::Timeout, format!("It did not end within {seconds} s, so nothing was committed. Do less at once, or start a server with `&`.")),
            ),
            Ending::Interrupted(_) => (Status::Interrupted, finding(verisim_gate::Rule::Interrupted, "It was interrupted, so nothing was committed.".into())),
            Ending::OutOfMemory => (
                Status::Refused,
                finding(verisim_gate::Rule::MemoryLimit, "It needed more than `limits.memory_mib`, so nothing was committed. Work on less at once.".into()),
            ),
            Ending::Stopped => (Status::Refused, report.stopped.clone().unwrap_or_else(too_large)),
        })
    }

    fn time_limit(&self, action: &Action) -> Option<Duration> {
        action
            .timeout
            .into_iter()
            .chain(self.policy().limits().time())
            .min()
    }

    /// Runs a command that does nothing, for `doctor`.
    pub(crate) fn try_sandbox(&self) -> Result<String, Error> {
        let action = Action::shell("true").sealed_off();
        let mut stage = self.start_stage_with(None, &mut Layout::new(self)?, || Ok(()))?;
        let (exit, outcome) =
            self.perform_aside(&action, &TaskState::new(self.root(), None)?, &mut stage)?;
        if exit.status != 0 {
            let problem = format!(
                "bash does not run inside: {}; install it, and check PATH",
                outcome.stderr().trim()
            );
            return Err(Error::new(ErrorKind::Sandbox, problem));
        }
        let place = if stage.in_memory {
            "in memory, since the state's file system cannot hold one"
        } else {
            "on disk"
        };
        Ok(format!(
            "namespaces, overlays, Landlock and seccomp all work; stages lie {place}"
        ))
    }
}

pub(crate) fn too_large() -> Finding {
    let message =
        "It wrote more than `limits.staged_mib`, so nothing was committed. Write less at once.";
    Finding::worded(verisim_gate::Rule::StagedSize, message)
}
