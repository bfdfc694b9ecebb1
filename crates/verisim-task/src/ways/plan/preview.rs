//! Previews a plan with the predict, consult, correct loop that the simulated worlds use.

use verisim_exec::Start;
use verisim_gate::{Decision, Finding, Policy, Rule};
use verisim_intent::Plan;
use verisim_preview::{Preview, PreviewedStep, Previewer, Schedule, Source};
use verisim_shell::Shell;
use verisim_world::Harm;

use super::course::Course;
use super::execution::Execution;
use super::options::PlanOptions;
use super::oracle::Sandboxed;
use super::outcome::{PlanOutcome, PlanStep};
use super::{endings, forecast, premonition, world};
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::log::Trace;
use crate::path::{self, Admitted, Ending, Product};

pub(crate) fn preview(
    context: &Context,
    plan: &Plan,
    options: &PlanOptions,
) -> Result<PlanOutcome, Error> {
    follow(context, Course::preview(plan, options))
}

pub(super) fn follow(context: &Context, course: Course) -> Result<PlanOutcome, Error> {
    let schedule = schedule(&course)?;
    let mut previewed = None;
    let mut finished = None;
    let mut outcome = path::follow(context, course.request()?, |admitted| {
        let (preview, execution) = run_loop(admitted, &course, schedule)?;
        let preview = previewed.insert(preview);
        let Some(execution) = execution else {
            return Ok(unexecuted(preview));
        };
        let (product, rest) = execution.finish()?;
        finished = Some(rest);
        Ok(product)
    })?;
    let executed = match finished {
        Some(finished) => finished.leave(&mut outcome),
        None => Vec::new(),
    };

    let commands = course.plan.steps();
    let mut executed = executed.into_iter();
    let mut steps = Vec::new();
    for (step, command) in previewed.iter().flat_map(Preview::steps).zip(commands) {
        steps.push(merge(command, step, executed.next(), context.policy()));
    }
    let is_unverified = outcome
        .findings
        .iter()
        .any(|finding| finding.is(Rule::Unverified));
    if is_unverified && steps.len() < commands.len() {
        let guesses = forecast::of_plan(context, &course.plan)?;
        for (command, guess) in commands.iter().zip(&guesses).skip(steps.len()) {
            steps.push(PlanStep::guessed(
                command,
                world::expectation(guess, context.policy()),
            ));
        }
    }
    if course.options.model_only {
        premonition::warn(context, &mut steps)?;
    }
    Ok(PlanOutcome::new(outcome, steps))
}

fn run_loop(
    admitted: &Admitted<'_>,
    course: &Course,
    schedule: Schedule,
) -> Result<(Preview<Shell>, Option<Execution>), Error> {
    let Admitted {
        context,
        heading,
        task,
        ..
    } = admitted;
    let start = Start::of_task(&context.runner, task).into_state();
    let steps = world::parse(&course.plan)?;
    let oracle = Sandboxed::new(context, course, heading, task);
    let gate = oracle.gate(world::grammar(context, task)?);
    let preview = Previewer::new(gate, forecast::model(context)?)
        .with_schedule(schedule)
        .preview(&start, &steps);
    // The oracle's own error says more than the loop's.
    let execution = oracle.into_execution()?;
    Ok((preview?, execution))
}

/// A model's guesses are not signed, and never as safe.
fn unexecuted(preview: &Preview<Shell>) -> Product {
    let mut trace = Trace::default();
    if preview.decision() != Some(Decision::Safe) {
        trace.findings.push(endings::model_only());
    }
    Product::nothing(Ending::Tried, trace)
}

/// The same plan draws the same numbers, so a higher rho consults wherever a lower one does.
fn schedule(course: &Course) -> Result<Schedule, Error> {
    let digest = verisim_stage::digest_of(course.plan.steps().concat().as_bytes());
    let seed = digest
        .as_bytes()
        .first_chunk()
        .copied()
        .map_or(0, u64::from_le_bytes);
    if course.options.keep && course.options.model_only {
        return Err(Error::new(
            ErrorKind::Input,
            "a model's guess cannot be kept; ask for one of the two",
        ));
    }
    let rho = if course.options.keep {
        1.0
    } else {
        course.options.rho
    };
    let random = Schedule::random(rho, seed)?;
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
    let mut step = match executed {
        Some(step) => step,
        None => PlanStep {
            source: previewed.source(),
            verdict: previewed.decision(),
            ..PlanStep::executed(command)
        },
    };
    if step.source == Source::Model {
        step.effects.clone_from(&prediction.effects);
        step.findings = previewed
            .warnings()
            .iter()
            .map(|harm| warning(harm, policy))
            .collect();
    }
    step.prediction = Some(prediction);
    step.drift = previewed.drift().map(|drift| world::drift(drift, policy));
    step
}

fn warning(harm: &Harm, policy: &Policy) -> Finding {
    let path = policy.show(harm.resource().as_ref());
    Finding::of_harm(harm)
        .with_severity(Decision::Safe)
        .about([path])
}
