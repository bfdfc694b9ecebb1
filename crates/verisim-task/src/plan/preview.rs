//! Previews a plan with the predict, consult, correct loop that the simulated worlds use.

use verisim_gate::{Decision, Finding, Policy};
use verisim_intent::Plan;
use verisim_preview::{Preview, PreviewedStep, Previewer, Schedule, Source};
use verisim_shell::Shell;

use super::oracle::{self, Requests};
use super::{Course, PlanOptions, PlanOutcome, PlanStep, endings, world};
use crate::error::Lift;
use crate::evidence::Report;
use crate::store::TaskState;
use crate::{Error, ErrorKind, Status, Workspace};

/// As much as a main thread has, for the locator's walk of nested commands.
const STACK_BYTES: usize = 8 << 20;

impl Workspace {
    /// Says what each step would do, and who vouches for that. Nothing changes and nothing is sent.
    ///
    /// The model predicts every step. Where the locator cannot prove one harmless, the oracle runs it on a
    /// stage, after the steps before it, and the gate judges. The preview is recorded in the log.
    ///
    /// # Errors
    /// If rho is not from 0 to 1, or Verisim itself could not do its job.
    pub fn preview(&self, plan: &Plan, options: &PlanOptions) -> Result<PlanOutcome, Error> {
        self.preview_course(&Course::new(plan, options, true))
    }

    pub(super) fn preview_course(&self, course: &Course<'_>) -> Result<PlanOutcome, Error> {
        let (schedule, mut report) = (schedule(course)?, self.begin(course)?);
        let task = match self.admit(course.plan, true)? {
            Ok(task) => task,
            Err(finding) => {
                report.refuse(Status::Refused, finding);
                return self
                    .sign(&report)
                    .map(|()| PlanOutcome::new(report.outcome, Vec::new()));
            }
        };
        let (preview, executed) = self.run_loop(course, &task, schedule, &mut report)?;
        if executed.is_empty() {
            self.sign_unexecuted(&preview, &mut report)?;
        }
        let mut executed = executed.into_iter();
        let steps = preview.steps().iter().zip(course.plan.steps());
        let mut steps: Vec<_> = steps
            .map(|(step, command)| merge(command, step, executed.next(), self.policy()))
            .collect();
        let is_unverified = report
            .outcome
            .findings
            .iter()
            .any(|finding| finding.is(endings::UNVERIFIED));
        if is_unverified && steps.len() < course.plan.steps().len() {
            let guesses = self.forecast(std::slice::from_ref(course.plan))?.concat();
            let rest = course.plan.steps().iter().zip(&guesses).skip(steps.len());
            steps.extend(rest.map(|(command, guess)| {
                PlanStep::guessed(command, world::expectation(guess, self.policy()))
            }));
        }
        Ok(PlanOutcome::new(report.outcome, steps))
    }

    fn run_loop(
        &self,
        course: &Course<'_>,
        task: &TaskState,
        schedule: Schedule,
        report: &mut Report,
    ) -> Result<(Preview<Shell>, Vec<PlanStep>), Error> {
        let (start, steps) = (self.world_state(task)?, world::parse(course.plan)?);
        let (gate, requests) = oracle::connect(self.grammar(task)?, !course.options.model_only);
        let mut previewer = Previewer::new(gate, self.model()?).with_schedule(schedule);
        let broken = |problem: String| {
            Error::new(
                ErrorKind::Sandbox,
                format!("the preview's thread {problem}; try again"),
            )
        };
        let thread = std::thread::Builder::new()
            .name("verisim-preview".into())
            .stack_size(STACK_BYTES);
        let thread = thread
            .spawn(move || previewer.preview(&start, &steps))
            .map_err(|error| broken(format!("cannot start: {error}")))?;
        let executed = self.serve(course, task, requests, report);
        let preview = thread.join().map_err(|_| broken("has failed".into()))?;
        executed.and_then(|executed| Ok((preview.lift()?, executed)))
    }

    /// Runs the steps that the loop asks for. No sandbox is built unless it asks.
    fn serve(
        &self,
        course: &Course<'_>,
        task: &TaskState,
        Requests { asked, answers }: Requests,
        report: &mut Report,
    ) -> Result<Vec<PlanStep>, Error> {
        if asked.recv().is_err() {
            return Ok(Vec::new());
        }
        self.stage_plan(course, task, report, |steps| {
            for left in (0..course.plan.steps().len()).rev() {
                let mut taken = steps.take()?;
                // The loop ends by itself after the last step, and corrects the belief first.
                taken.ends_plan &= left > 0;
                if answers.send(taken).is_err() || asked.recv().is_err() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// A model's guesses are not signed, and never as safe.
    fn sign_unexecuted(&self, preview: &Preview<Shell>, report: &mut Report) -> Result<(), Error> {
        report.outcome.status = Status::DryRun;
        if preview.decision() != Some(Decision::Safe) {
            report.outcome.findings.push(endings::model_only());
            report.outcome.verdict = Decision::Held;
        }
        self.sign(report)
    }
}

/// The same plan draws the same numbers, so a higher rho consults wherever a lower one does.
fn schedule(course: &Course<'_>) -> Result<Schedule, Error> {
    let digest = verisim_stage::digest_of(course.plan.steps().concat().as_bytes());
    let seed = digest
        .as_bytes()
        .first_chunk()
        .copied()
        .map_or(0, u64::from_le_bytes);
    let random = Schedule::random(course.options.rho, seed).lift()?;
    Ok(if course.options.model_only {
        Schedule::never()
    } else {
        random.and_targeted()
    })
}

fn merge(
    command: &str,
    previewed: &PreviewedStep<Shell>,
    executed: Option<PlanStep>,
    policy: &Policy,
) -> PlanStep {
    let prediction = world::expectation(previewed.prediction(), policy);
    let unexecuted = || PlanStep {
        source: previewed.source(),
        verdict: previewed.decision(),
        ..PlanStep::executed(command)
    };
    let mut step = executed.unwrap_or_else(unexecuted);
    if step.source == Source::Model {
        let warning = |harm: &verisim_world::Harm| {
            Finding::of_harm(harm)
                .with_severity(Decision::Safe)
                .about([policy.show(harm.resource().as_ref())])
        };
        (step.effects, step.findings) = (
            prediction.effects.clone(),
            previewed.warnings().iter().map(warning).collect(),
        );
    }
    PlanStep {
        prediction: Some(prediction),
        drift: previewed.drift().map(|drift| world::drift(drift, policy)),
        ..step
    }
}
