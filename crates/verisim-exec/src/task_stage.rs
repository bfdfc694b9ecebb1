//! The stage for a task's next command, from choosing it to leaving it to the processes that survive.

use std::sync::Arc;
use std::time::{Duration, Instant};

use verisim_egress::Parked;
use verisim_gate::{Finding, Rule};
use verisim_shell::starts_job;
use verisim_stage::GitStart;
use verisim_store::{Task, TaskFile};

use crate::background::{Background, Share};
use crate::error::Error;
use crate::hidden::Hidden;
use crate::job::{Job, Work};
use crate::layout::{Enforced, Layout};
use crate::perform::Ran;
use crate::reading::Reading;
use crate::search;
use crate::shell::ShellState;
use crate::stage::{Sealed, Stage};

/// After a command this long, the task is noted as in use again.
const LONG_COMMAND: Duration = Duration::from_secs(1);

/// What is to run on a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The job and nothing else, so a script that only reads can do without layers.
    Job,
    /// Any number of jobs like it. No other command begins or ends on the stage meanwhile.
    Steps,
}

/// The stage of the task's background processes if there are any, or else a new one.
///
/// Use it in this order: [perform](crate::perform) on its `stage`, [`finish`](TaskStage::finish),
/// [`seal`](TaskStage::seal) if the change is wanted, and once that is settled, [`leave`](TaskStage::leave).
#[derive(Debug)]
pub struct TaskStage {
    /// Where the jobs run.
    pub stage: Stage,
    /// What the agent should know about its background processes.
    pub remarks: Vec<Finding>,
    background: Background,
    task: Task,
    layout: Layout,
    share: Share,
    git_start: Option<Arc<GitStart>>,
    started: Instant,
    has_survivors: bool,
    open_connections: Vec<Parked>,
    carries: bool,
    is_dry_run: bool,
}

impl TaskStage {
    /// Gets a stage ready for `job`. What background processes have written so far is settled first.
    pub fn open(
        background: Background,
        task: &Task,
        job: &Job,
        scope: Scope,
    ) -> Result<Self, Error> {
        let mut remarks = Vec::new();
        let (mut stage, share, layout) = choose(&background, task, job, scope, &mut remarks)?;
        stage.join_task(&background.runner)?;
        let git_start = GitStart::of(background.runner.root()).map(Arc::new);
        if scope == Scope::Job {
            stage.unlock()?;
        }
        Ok(Self {
            share,
            git_start,
            stage,
            remarks,
            background,
            task: task.clone(),
            layout,
            started: Instant::now(),
            has_survivors: false,
            open_connections: Vec::new(),
            carries: job.options.carries,
            is_dry_run: job.options.dry_run,
        })
    }

    /// What its sandbox enforces.
    pub fn enforced(&self) -> Enforced {
        self.layout.enforced()
    }

    /// What its sandbox hides.
    pub fn hidden(&self) -> &Hidden {
        &self.layout.hidden
    }

    /// Says that `last` was the last job. What older processes have written meanwhile is settled now, so that it
    /// is no part of the jobs' change.
    pub fn finish(&mut self, last: &mut Ran) -> Result<(), Error> {
        self.has_survivors = last.exit.survivors;
        self.open_connections = std::mem::take(&mut last.open_connections);
        if self.has_survivors && self.layout.is_for_reading {
            // Git has started a monitor. No later command could work on this stage.
            self.stage.kill()?;
            self.has_survivors = false;
        }
        if self.stage.is_shared() {
            let (stage, share) = (&mut self.stage, &mut self.share);
            let refusal = self.background.end_command(stage, share, &self.task)?;
            last.cut_short = last.cut_short.take().or(refusal);
        }
        Ok(())
    }

    /// Fixes the change. `None` if it is [too large](crate::too_large). It may add to the `remarks`.
    pub fn seal(&mut self) -> Result<Option<Sealed>, Error> {
        let runner = &self.background.runner;
        if self.has_survivors {
            self.stage.freeze()?;
        }
        if !self.is_dry_run {
            self.remarks.extend(self.stage.keep_private(runner)?);
        }
        let mut sealed = if self.has_survivors || self.stage.is_shared() {
            self.stage.snapshot(runner, &|path| self.share.has(path))?
        } else {
            self.stage.seal(runner)?
        };
        if let Some(sealed) = &mut sealed {
            sealed.change.set_git_start(self.git_start.take());
        }
        Ok(sealed)
    }

    /// Leaves the stage to the processes that survive, and has the task carry `shell` to its next command.
    /// If the change has not `committed`, what its jobs started is stopped and nothing is carried.
    ///
    /// The verdict stands and may be real already, so what fails here is only a remark.
    pub fn leave(self, committed: bool, shell: Option<ShellState>) -> Vec<Finding> {
        let Self {
            stage,
            background,
            task,
            layout,
            share,
            started,
            carries,
            open_connections,
            ..
        } = self;
        let mut remarks = Vec::new();
        let kept = background.keep(stage, &share, &layout, &task, committed, &mut remarks);
        if committed && matches!(kept, Ok(None)) {
            background.hand_over(&open_connections);
        }
        let kept = kept.map(|remark| remarks.extend(remark));

        let shell = shell.filter(|shell| committed && carries && shell.differs_from(&task));
        let carried = if shell.is_some() || started.elapsed() > LONG_COMMAND {
            carry(&background, &task, shell)
        } else {
            Ok(())
        };
        for error in [kept, carried].into_iter().filter_map(Result::err) {
            let cause = format!(
                "The task's background processes, directory or variables were not kept: {error}."
            );
            remarks.push(Finding::new(Rule::TaskState, cause));
        }
        remarks
    }
}

fn choose(
    background: &Background,
    task: &Task,
    job: &Job,
    scope: Scope,
    remarks: &mut Vec<Finding>,
) -> Result<(Stage, Share, Layout), Error> {
    let runner = &background.runner;
    // A dry run has a stage of its own, so that it cannot disturb background processes.
    let is_beside_processes = !job.options.dry_run && background.exists();
    let is_search = scope == Scope::Job && search::may_pass_secrets(runner, task, job)?;
    if is_beside_processes && is_search {
        // On their stage, its opening of a secret could not be told from theirs.
        background.refresh()?;
    } else if is_beside_processes {
        let layout = Layout::new(runner)?;
        let patience = runner.time_limit(job.options.timeout);
        if let Some((stage, share)) = background.resume(&layout, task, patience, remarks)? {
            return Ok((stage, share, layout));
        }
    }
    // First, since init has a network to make meanwhile.
    let spare = runner.spares.take()?;
    let mut layout = Layout::for_job(runner, &job.options)?;
    let mut secrets = None;
    // A dry run is there to show writes, even those that the locator has missed.
    if scope == Scope::Job
        && !job.options.dry_run
        && let Some(reading) = Reading::of(runner, task, job)?
        && layout.narrow_to_reading(runner.root(), reading.staged)
    {
        secrets = Some(reading.secrets);
    }
    let mut stage = Stage::start_from(spare, runner, &mut layout)?;
    stage.secrets = secrets;
    stage.only_shows = scope == Scope::Job && search::only_shows_history(job);
    stage.search = is_search.then(|| layout.clone());
    // Only a filter that a job has from its start can tell later commands what it writes.
    if matches!(&job.work, Work::Shell(script) if starts_job(&script.to_string_lossy())) {
        stage.live_sandbox()?.allow_recording()?;
    }
    Ok((stage, Share::default(), layout))
}

fn carry(background: &Background, running: &Task, shell: Option<ShellState>) -> Result<(), Error> {
    let mut file = TaskFile::lock(&background.runner.task_directory())?;
    // It may have been ended meanwhile.
    let Some(mut task) = file.read()?.filter(|task| task.id == running.id) else {
        return Ok(());
    };
    if let Some(shell) = shell {
        shell.carry_into(&mut task);
    }
    Ok(file.write(&mut task)?)
}
