//! Runs a plan's steps in one sandbox, and after each one asks the gate about all that the plan has done so far.
//!
//! That only decides whether to go on. The change of a whole plan is sealed, and takes the path like a command's.

use std::mem::take;
use std::time::Instant;

use verisim_exec::{Parting, Ran, Scope, Session, ShellState, Start, TaskStage, too_large};
use verisim_gate::{Decision, Finding};
use verisim_shell::{Delta, Residue};
use verisim_stage::{Hasher, Progress, Staged};
use verisim_store::Task;

use super::course::Course;
use super::outcome::PlanStep;
use super::{endings, world};
use crate::context::Context;
use crate::effect::{ConnectionDecision, Effect};
use crate::error::Error;
use crate::log::{Heading, RecordedStep, Trace, observe};
use crate::outcome::Outcome;
use crate::path::{Ending, Product, admit, judge};
use crate::ways::{background, staging};

/// The steps share this much of each output stream.
const OUTPUT_BYTES_MAX: usize = 8 << 20;
const STEP_OUTPUT_BYTES_MIN: usize = 4 << 10;
/// The event's own effects are complete whatever is left out of its steps.
const RECORDED_STEPS_MAX: usize = 1000;
const RECORDED_EFFECTS_MAX: usize = 10_000;

/// A plan on its stage.
pub(super) struct Execution {
    context: Context,
    course: Course,
    heading: Heading,
    task: Task,
    stage: TaskStage,
    session: Session,
    started: Instant,
    progress: Progress,
    /// The gate's findings on the whole change so far, and its effects.
    findings: Vec<Finding>,
    effects: Vec<Effect>,
    trace: Trace,
    /// Of the hashes of the steps' output.
    output: [Hasher; 2],
    steps: Vec<PlanStep>,
    last: Option<Ran>,
    end: Option<End>,
}

/// What one step did, for the preview's loop.
pub(super) struct Taken {
    pub(super) delta: Delta,
    pub(super) residue: Residue,
    pub(super) ends_plan: bool,
}

/// What remains of an execution while its change is settled.
pub(super) struct Finished {
    stage: TaskStage,
    shell: Option<ShellState>,
    steps: Vec<PlanStep>,
}

enum End {
    /// Every step has succeeded, or the script has left by `exit 0`.
    Complete,
    Failed,
    /// The gate objects, and there are steps left.
    Objection,
    /// A limit, a budget or a signal.
    Refused(Finding),
}

impl Execution {
    pub(super) fn start(
        context: &Context,
        course: &Course,
        heading: &Heading,
        task: &Task,
    ) -> Result<Self, Error> {
        let start = Start::of_task(&context.runner, task);
        let mut stage = TaskStage::open(
            background::of(context),
            task,
            &course.job(String::new()),
            Scope::Steps,
        )?;
        let mut trace = staging::begin_trace(&mut stage);
        trace.directory = Some(context.policy().show(start.spelt_directory()));
        Ok(Self {
            context: context.clone(),
            course: course.clone(),
            heading: heading.clone(),
            task: task.clone(),
            stage,
            session: Session::new(task, start.spelt_directory()),
            started: Instant::now(),
            progress: Progress::default(),
            findings: Vec::new(),
            effects: Vec::new(),
            trace,
            output: Default::default(),
            steps: Vec::new(),
            last: None,
            end: None,
        })
    }

    /// Runs and judges the next step.
    pub(super) fn take_step(&mut self) -> Result<Taken, Error> {
        let directory = self.session.directory();
        let command = self.course.plan.steps().get(self.steps.len());
        let mut step = PlanStep::executed(command.map_or("", String::as_str));
        let delta = match self.charge()? {
            Some(reason) => self.refuse(&mut step, reason),
            None => self.perform_and_judge(&mut step)?,
        };
        self.record(
            &step,
            self.context.policy().show(&directory),
            delta.is_some(),
        );
        self.steps.push(step);
        Ok(Taken {
            delta: delta.map_or(Delta::new(false), |delta| {
                self.session.complete(delta, &directory)
            }),
            // Nobody can say what a background process will do to the tree.
            residue: if self.is_busy() {
                Residue::Anything
            } else {
                self.session.residue()
            },
            ends_plan: self.end.is_some(),
        })
    }

    /// Whether every step has been taken.
    pub(super) fn is_at_end(&self) -> bool {
        self.steps.len() >= self.course.plan.steps().len()
    }

    /// The change, if it is that of the whole plan, and otherwise what is known of it. At least one step has run.
    pub(super) fn finish(mut self) -> Result<(Product, Finished), Error> {
        let is_safe = Decision::of(&self.findings) == Decision::Safe;
        let is_whole = matches!(self.end, Some(End::Complete))
            && (!self.course.is_preview || self.course.options.keep);
        // What a plan has started goes with its change.
        if !(is_whole && is_safe) && self.is_busy() {
            self.stage.stage.abort_own_commands()?;
        }
        if let Some(last) = &mut self.last {
            self.stage.finish(last)?;
        }
        let mut trace = take(&mut self.trace);
        trace.stdout = self
            .steps
            .iter()
            .flat_map(|step| &step.stdout)
            .copied()
            .collect();
        trace.stderr = self
            .steps
            .iter()
            .flat_map(|step| &step.stderr)
            .copied()
            .collect();
        trace.output_digests = Some(take(&mut self.output).map(Hasher::finish));

        let product = if is_whole && (is_safe || self.course.keeps_stopped) {
            staging::seal(
                &mut self.stage,
                &self.course.job(String::new()).options,
                trace,
            )?
        } else {
            self.unsealed(trace)
        };
        let shell = if self.task.name.is_some() {
            self.session.last_state()
        } else {
            None
        };
        Ok((
            product,
            Finished {
                stage: self.stage,
                shell,
                steps: self.steps,
            },
        ))
    }

    /// Why the next step may not run. The first was counted with the request, and a preview is one in all.
    fn charge(&self) -> Result<Option<Finding>, Error> {
        if self.steps.is_empty() || self.course.is_preview {
            return Ok(None);
        }
        Ok(admit::take_step(&self.context)?.1)
    }

    /// Ends the plan at `step`, whose effects stay unknown.
    fn refuse(&mut self, step: &mut PlanStep, reason: Finding) -> Option<Delta> {
        step.verdict = Some(Decision::Unsafe);
        self.end = Some(End::Refused(reason));
        None
    }

    /// Returns what the step did in the shell world's terms, if that is known.
    fn perform_and_judge(&mut self, step: &mut PlanStep) -> Result<Option<Delta>, Error> {
        let is_last = self.steps.len() + 1 >= self.course.plan.steps().len();
        let mut ran = self.perform(step, is_last)?;
        let parting = self.session.take_over(ran.shell.take());
        let cut_short = ran.cut_short.take();
        self.last = Some(ran);
        if let Some(reason) = cut_short {
            return Ok(self.refuse(step, reason));
        }
        let Some(effects) = self.judge(step)? else {
            return Ok(self.refuse(step, too_large()));
        };
        step.verdict = Some(Decision::of(&step.findings));
        self.end = self.end_after(step, parting, is_last);
        if matches!(self.end, Some(End::Refused(_))) {
            step.verdict = Some(Decision::Unsafe);
        }
        Ok(Some(
            Delta::new(step.exit_code == Some(0)).with_effects(effects),
        ))
    }

    /// Gives the step its share of what the trace gains.
    fn perform(&mut self, step: &mut PlanStep, is_last: bool) -> Result<Ran, Error> {
        let plan = &self.course.plan;
        if let Some(listener) = &self.course.options.on_step {
            listener(plan, self.steps.len());
        }
        let script = if is_last {
            Session::last_script(plan.script_path())
        } else {
            Session::script(plan.script_path())
        };
        let mut job = self.course.job(script);
        // The script goes to the step's directory by itself, which may exist only on the stage.
        job.options.directory = Some("".into());
        job.options.output_bytes_max =
            (OUTPUT_BYTES_MAX / plan.steps().len()).max(STEP_OUTPUT_BYTES_MIN);
        job.options.time_spent = self.started.elapsed();
        if self.is_busy() {
            // Survivors have been frozen since the last step was judged.
            self.stage.stage.thaw()?;
        }

        // What is noted while the step runs, such as the reading of a secret, names the step and not the plan.
        let heading = Heading {
            summary: self.course.summary(&step.command),
            ..self.heading.clone()
        };
        let task = self.session.task_for(&step.command);
        let mut own = Trace {
            enforced: self.trace.enforced.clone(),
            ..Trace::default()
        };
        let ran = observe(
            &self.context,
            &heading,
            &mut self.stage.stage,
            &task,
            &job,
            &mut own,
        )?;

        for (hasher, digest) in self.output.iter_mut().zip(ran.output_digests) {
            hasher.update(digest.as_bytes());
        }
        self.trace.exit_code = own.exit_code;
        self.trace.truncated |= own.truncated;
        self.trace.reads.extend(own.reads);
        self.trace.findings.extend_from_slice(&own.findings);
        self.trace.effects.extend_from_slice(&own.effects);
        step.exit_code = own.exit_code;
        step.stdout = own.stdout;
        step.stderr = own.stderr;
        step.findings = own.findings;
        step.effects = own.effects;
        Ok(ran)
    }

    /// Fills in the step's effects and findings, and returns those effects, unless the stage has grown too large.
    fn judge(&mut self, step: &mut PlanStep) -> Result<Option<Vec<verisim_shell::Effect>>, Error> {
        if self.is_busy() {
            self.stage.stage.freeze()?;
        }
        let context = &self.context;
        let hidden = self.stage.hidden();
        let look = |whole: Staged, mut latest: Staged| {
            if latest.is_empty() {
                return Ok(Vec::new());
            }
            let (verdict, policy) =
                judge::so_far(context, &self.task.id, hidden, whole, &mut latest)?;
            self.findings = verdict.findings().into();
            self.effects = Effect::list(verdict.change(), &policy);
            step.findings.splice(0..0, self.findings.iter().cloned());
            step.effects.splice(0..0, Effect::list(&latest, &policy));
            Ok(latest
                .listed()
                .map(|listed| world::to_world(&listed))
                .collect())
        };
        self.stage
            .stage
            .look(&context.runner, &mut self.progress, look)?
            .transpose()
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

    /// Adds `step` to the log's account of the plan, if it ran and there is room.
    fn record(&mut self, step: &PlanStep, directory: String, are_effects_known: bool) {
        let recorded = &mut self.trace.steps;
        let Some(exit_code) = step.exit_code else {
            return;
        };
        if recorded.len() >= RECORDED_STEPS_MAX {
            return;
        }
        let listed: usize = recorded
            .iter()
            .flat_map(|step| &step.effects)
            .map(Vec::len)
            .sum();
        let has_room = listed + step.effects.len() <= RECORDED_EFFECTS_MAX;
        let effects = (are_effects_known && has_room).then(|| step.effects.clone());
        let command = self.course.summary(&step.command).text;
        recorded.push(RecordedStep {
            command,
            directory,
            exit_code,
            effects,
        });
    }

    /// For a plan of which nothing is kept: the gate's last word on it, and why it ended.
    fn unsealed(&mut self, mut trace: Trace) -> Product {
        trace.findings.splice(0..0, take(&mut self.findings));
        trace.effects.splice(0..0, take(&mut self.effects));
        let verdict = Decision::of(&trace.findings);
        let number = self.steps.len();
        let count = self.course.plan.steps().len();
        let remark = match (self.end.take(), self.first_offline_step()) {
            (Some(End::Refused(reason)), _) => return Product::refused(reason, trace),
            (Some(End::Objection), _) if verdict == Decision::Held => {
                Some(endings::unfinished(number, count))
            }
            (Some(End::Objection), _) => None,
            (_, Some(index)) if verdict == Decision::Safe => Some(endings::offline(index + 1)),
            (Some(End::Failed), _) => Some(endings::failed(
                number,
                count,
                trace.exit_code.unwrap_or_default(),
            )),
            (None | Some(End::Complete), _) => None,
        };
        trace.findings.extend(remark);
        let ending = if self.course.is_preview {
            Ending::Tried
        } else {
            Ending::Stopped
        };
        Product::nothing(ending, trace)
    }

    fn first_offline_step(&self) -> Option<usize> {
        let was_cut_off = |effect: &Effect| {
            effect
                .connection()
                .is_some_and(|tried| tried.decision() == ConnectionDecision::DryRun)
        };
        self.steps
            .iter()
            .position(|step| step.effects.iter().any(was_cut_off))
    }

    fn is_busy(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.exit.survivors)
    }
}

impl Finished {
    /// Leaves the stage, now that the plan has its `outcome`, and returns the steps that were taken.
    pub(super) fn leave(self, outcome: &mut Outcome) -> Vec<PlanStep> {
        staging::leave(self.stage, self.shell, outcome);
        self.steps
    }
}
