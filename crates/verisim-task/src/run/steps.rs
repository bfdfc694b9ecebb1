//! Runs a plan's steps in one sandbox, and after each one judges all that the plan has done so far.

use std::collections::HashSet;
use std::mem::take;
use std::path::PathBuf;
use std::time::Instant;

use verisim_gate::{Decision, Finding, Gate, Ledger, Policy};
use verisim_intent::Plan;
use verisim_sandbox::{Ending, Exit, Sandbox};
use verisim_shell::{Delta, Residue};
use verisim_stage::{Epoch, Hasher, Progress, Provenance, Staged};

use super::Scope;
use super::session::{Parting, Session};
use super::shell::{ShellState, Variables};
use super::stage::Stage;
use crate::action::Work;
use crate::error::Lift;
use crate::evidence::{Deed, RecordedStep, Report};
use crate::plan::{Course, PlanStep, endings, to_world};
use crate::settle::{Inspected, inspect, leave_out_bytecode};
use crate::store::{Database, TaskState};
use crate::{Action, Effect, Error, Status, Workspace};

/// The steps share this much of each output stream.
const OUTPUT_BYTES_MAX: usize = 8 << 20;
const STEP_OUTPUT_BYTES_MIN: usize = 4 << 10;

/// A plan on its stage.
pub(crate) struct Steps<'a> {
    workspace: &'a Workspace,
    course: &'a Course<'a>,
    task: TaskState,
    stage: &'a mut Stage,
    report: &'a mut Report,
    session: Session,
    progress: Progress,
    started: Instant,
    older_processes: HashSet<u32>,
    /// The gate's findings on the whole change so far, and its effects.
    findings: Vec<Finding>,
    effects: Vec<Effect>,
    /// Of the hashes of the steps' output.
    output: [Hasher; 2],
    exit: Option<Exit>,
    end: Option<End>,
    taken: Vec<PlanStep>,
}

/// What one step did, for the preview's loop.
pub(crate) struct Taken {
    pub(crate) delta: Delta,
    pub(crate) residue: Residue,
    pub(crate) ends_plan: bool,
}

enum End {
    /// Every step has succeeded, or the script has left by `exit 0`.
    Complete,
    Failed,
    /// The gate objects, and there are steps left.
    Objection,
    /// A time or memory limit, or a signal.
    CutShort,
    Refused(Finding),
}

impl Workspace {
    /// Counts the plan's first step against the task, and refuses it if the budget is too small for the whole.
    pub(crate) fn admit(
        &self,
        plan: &Plan,
        dry_run: bool,
    ) -> Result<Result<TaskState, Finding>, Error> {
        Ok(self.take_step()?.and_then(|task| {
            let count = plan.steps().len();
            // A preview's own step comes before all those of the run.
            let before_last =
                (task.steps + count as u64).saturating_sub(if dry_run { 1 } else { 2 });
            let admitted = Gate::new(self.policy()).admit(&Ledger::new(before_last, 0));
            admitted
                .map(|()| task)
                .map_err(|_| endings::too_many_steps(count))
        }))
    }

    /// The task, without counting a step or beginning it.
    pub(crate) fn task_as_it_is(&self) -> Result<TaskState, Error> {
        self.lock_task().map(|(_, task)| task)
    }

    /// Where the task's next command would start, and with which variables.
    pub(crate) fn surroundings(&self, task: &TaskState) -> Result<(PathBuf, Variables), Error> {
        let directory = self.directory_for(&Action::shell(""), task, true)?;
        let variables = self.variables_for(Some(task), &directory);
        Ok((
            variables
                .get(std::ffi::OsStr::new("PWD"))
                .map_or(directory, PathBuf::from),
            variables,
        ))
    }

    /// Lets `drive` take steps on one stage, at least one. Then settles the change as a command's would be,
    /// if it is that of the whole plan, and otherwise only records it.
    pub(crate) fn stage_plan(
        &self,
        course: &Course<'_>,
        task: &TaskState,
        report: &mut Report,
        drive: impl FnOnce(&mut Steps<'_>) -> Result<(), Error>,
    ) -> Result<Vec<PlanStep>, Error> {
        let (mut taken, (directory, _)) = (Vec::new(), self.surroundings(task)?);
        self.run_staged(
            &course.action(""),
            task,
            Scope::Steps,
            report,
            |stage, report| {
                let mut steps = Steps {
                    workspace: self,
                    course,
                    task: task.clone(),
                    older_processes: processes(stage)?,
                    stage,
                    report,
                    session: Session::new(task, &directory),
                    progress: Progress::default(),
                    started: Instant::now(),
                    findings: Vec::new(),
                    effects: Vec::new(),
                    output: Default::default(),
                    exit: None,
                    end: None,
                    taken: Vec::new(),
                };
                drive(&mut steps)?;
                steps.report.deed.directory = Some(self.policy().show(&directory));
                steps.finish(&mut taken)
            },
        )?;
        Ok(taken)
    }
}

impl Steps<'_> {
    /// Runs and judges the next step.
    pub(crate) fn take(&mut self) -> Result<Taken, Error> {
        let (index, commands) = (self.taken.len(), self.course.plan.steps());
        let (is_last, directory) = (index + 1 >= commands.len(), self.session.directory());
        let mut step = PlanStep::executed(commands.get(index).map_or("", String::as_str));
        let mut delta = None;
        if self.count_step()? {
            self.course.announce(index);
            let (exit, parting) = self.perform(&mut step, is_last)?;
            match exit.ending {
                Ending::Finished => delta = self.judge(&mut step, exit)?,
                _ => self.end = Some(End::CutShort),
            }
            self.end = self
                .end
                .take()
                .or_else(|| self.end_after(&step, parting, is_last));
        }
        if matches!(self.end, Some(End::CutShort | End::Refused(_))) {
            step.verdict = Some(Decision::Unsafe);
        }
        RecordedStep::add(
            &mut self.report.steps,
            &step,
            self.workspace.policy().show(&directory),
            delta.is_some(),
        );
        self.taken.push(step);
        let delta = delta.map_or(Delta::new(false), |delta| {
            self.session.complete(delta, &directory)
        });
        // Nobody can say what a background process will do to the tree.
        let residue = if self.is_busy() {
            Residue::Anything
        } else {
            self.session.residue()
        };
        Ok(Taken {
            delta,
            residue,
            ends_plan: self.end.is_some(),
        })
    }

    fn is_busy(&self) -> bool {
        self.exit.is_some_and(|exit| exit.survivors)
    }

    /// Whether the step may run. A preview counts as one step in all.
    fn count_step(&mut self) -> Result<bool, Error> {
        if !self.taken.is_empty() && !self.course.dry_run {
            self.end = self.workspace.take_step()?.err().map(End::Refused);
        }
        Ok(self.end.is_none())
    }

    /// Gives the step its share of what the report gains.
    fn perform(&mut self, step: &mut PlanStep, is_last: bool) -> Result<(Exit, Parting), Error> {
        let bytes_max =
            (OUTPUT_BYTES_MAX / self.course.plan.steps().len()).max(STEP_OUTPUT_BYTES_MIN);
        let script = Session::script(self.course.plan.script_path(), is_last);
        let mut action = self
            .course
            .action(&script)
            .in_directory("")
            .output_limit(bytes_max);
        action.timeout = action
            .timeout
            .map(|limit| limit.saturating_sub(self.started.elapsed()));
        let task = self.session.prepare(self.task.clone(), &step.command);
        // Survivors have been frozen since the last step was judged.
        self.stage
            .sandbox
            .as_ref()
            .filter(|_| self.is_busy())
            .map(Sandbox::thaw)
            .transpose()
            .lift()?;
        let earlier = &self.report.outcome;
        let (remarks, contacts, was_truncated) = (
            earlier.findings.len(),
            earlier.effects.len(),
            earlier.truncated,
        );
        // What is noted while the step runs, such as the reading of a secret, names the step and not the plan.
        let deed = Deed::of(&Work::Shell(step.command.clone().into()));
        let plan = std::mem::replace(&mut self.report.deed, deed.of_kind(self.course.kind()));
        let performed = self
            .workspace
            .perform(&action, &task, self.stage, self.report);
        self.report.deed = plan;
        let (exit, shell) = performed?;
        let outcome = &mut self.report.outcome;
        outcome.truncated |= was_truncated;
        (step.stdout, step.stderr) = (take(&mut outcome.stdout), take(&mut outcome.stderr));
        step.exit_code = outcome.exit_code;
        step.findings = outcome.findings.get(remarks..).unwrap_or_default().into();
        step.effects = outcome.effects.get(contacts..).unwrap_or_default().into();
        for (hasher, digest) in self
            .output
            .iter_mut()
            .zip(self.report.output.into_iter().flatten())
        {
            hasher.update(digest.as_bytes());
        }
        self.exit = Some(exit);
        Ok((exit, self.session.take_over(shell)))
    }

    /// Fills in the step's effects and verdict, and returns what it did in the shell world's terms, unless the
    /// stage has grown too large.
    fn judge(&mut self, step: &mut PlanStep, exit: Exit) -> Result<Option<Delta>, Error> {
        let (workspace, life) = (self.workspace, &self.task.life);
        let sandbox = self.stage.sandbox.as_ref().filter(|_| exit.survivors);
        sandbox.map(Sandbox::freeze).transpose().lift()?;
        let look = |mut whole: Staged, mut latest: Staged| {
            if latest.is_empty() {
                return Ok(Vec::new());
            }
            // The next step must be seen to read a secret that this one has made or renamed.
            workspace.follow_secrets(&latest, life, false)?;
            let (policy, database) = (
                workspace.current_policy(),
                Database::open(&workspace.state)?,
            );
            leave_out_bytecode(&mut whole, &policy);
            leave_out_bytecode(&mut latest, &policy);
            let Inspected { change, memory, .. } = inspect(&database, whole, &policy, life)?;
            let verdict = Gate::new(&policy).judge(change, memory.ledger());
            (self.findings, self.effects) =
                (verdict.findings().into(), list(verdict.change(), &policy));
            step.effects.splice(0..0, list(&latest, &policy));
            step.findings.splice(0..0, self.findings.iter().cloned());
            Ok(latest.listed().map(|listed| to_world(&listed)).collect())
        };
        let effects = self
            .stage
            .look(workspace, &mut self.progress, look)?
            .transpose()?;
        Epoch::now(&self.stage.directory).lift()?;
        step.verdict = Some(worst(&step.findings));
        self.end = effects.is_none().then(|| End::Refused(super::too_large()));
        Ok(effects.map(|effects| Delta::new(exit.status == 0).with_effects(effects)))
    }

    fn end_after(&self, step: &PlanStep, parting: Parting, is_last: bool) -> Option<End> {
        let tolerated = if self.course.options.past_holds {
            Decision::Held
        } else {
            Decision::Safe
        };
        let is_script = self.course.plan.is_script();
        match parting {
            _ if step.exit_code != Some(0) => Some(End::Failed),
            _ if is_last => Some(End::Complete),
            Parting::Exited if is_script => Some(End::Complete),
            _ if step.verdict > Some(tolerated) => Some(End::Objection),
            Parting::Unknown if is_script => Some(End::Refused(endings::shell_lost())),
            _ => None,
        }
    }

    /// A report that is left open has the stage settled; any other is signed as it stands.
    fn finish(mut self, taken: &mut Vec<PlanStep>) -> Result<(Exit, Option<ShellState>), Error> {
        let exit = self.exit.ok_or(verisim_sandbox::Error::Gone).lift()?;
        let is_safe = worst(&self.findings) == Decision::Safe;
        let is_whole = matches!(self.end, Some(End::Complete)) && !self.course.dry_run;
        if !(is_whole && is_safe) {
            self.stop_processes()?;
        }
        if !(is_whole && (is_safe || self.course.keeps_stopped)) {
            self.close_report();
        }
        let outcome = &mut self.report.outcome;
        outcome.stdout = self
            .taken
            .iter()
            .flat_map(|step| &step.stdout)
            .copied()
            .collect();
        outcome.stderr = self
            .taken
            .iter()
            .flat_map(|step| &step.stderr)
            .copied()
            .collect();
        self.report.output = Some(self.output.map(Hasher::finish));
        *taken = self.taken;
        Ok((
            exit,
            self.session.legacy().filter(|_| self.task.name.is_some()),
        ))
    }

    fn close_report(&mut self) {
        let (number, count) = (self.taken.len(), self.course.plan.steps().len());
        let was_cut_off = |effect: &Effect| {
            effect
                .connection()
                .is_some_and(|tried| tried.decision() == "dry_run")
        };
        let offline = self
            .taken
            .iter()
            .position(|step| step.effects.iter().any(was_cut_off));
        let outcome = &mut self.report.outcome;
        outcome.findings.splice(0..0, take(&mut self.findings));
        outcome.set_file_effects(take(&mut self.effects));
        let (verdict, status) = (
            worst(&outcome.findings),
            outcome.exit_code.unwrap_or_default(),
        );
        outcome.status = if self.course.dry_run {
            Status::DryRun
        } else {
            Status::Stopped
        };
        outcome.findings.extend(match &self.end {
            None | Some(End::Complete | End::Failed)
                if verdict == Decision::Safe && offline.is_some() =>
            {
                offline.map(|index| endings::offline(index + 1))
            }
            Some(End::Failed) => Some(endings::failed(number, count, status)),
            Some(End::Objection) if verdict == Decision::Held => {
                Some(endings::unfinished(number, count))
            }
            _ => None,
        });
        outcome.verdict = worst(&outcome.findings);
        if let Some(End::Refused(finding)) = self.end.take() {
            self.report.refuse(Status::Refused, finding);
        }
    }

    /// What a plan has started goes with its change. The task's older processes cannot be told apart from
    /// those of earlier steps when it comes to killing, so they go too.
    fn stop_processes(&mut self) -> Result<(), Error> {
        let Some(sandbox) = self.stage.sandbox.as_ref().filter(|_| self.is_busy()) else {
            return Ok(());
        };
        sandbox.abort_command().lift()?;
        if processes(self.stage)?.is_subset(&self.older_processes) {
            return Ok(());
        }
        if !self.older_processes.is_empty() {
            self.report
                .outcome
                .findings
                .push(endings::processes_stopped());
        }
        self.stage.kill()
    }
}

fn list(change: &Staged, policy: &Policy) -> Vec<Effect> {
    change
        .listed()
        .map(|listed| Effect::new(&listed.effect, listed.from, policy))
        .collect()
}

fn worst(findings: &[Finding]) -> Decision {
    findings
        .iter()
        .map(Finding::severity)
        .max()
        .unwrap_or(Decision::Safe)
}

fn processes(stage: &Stage) -> Result<HashSet<u32>, Error> {
    Ok(stage.files_in_use()?.iter().map(|file| file.pid).collect())
}
