//! From words to a verified plan: ask a planner, predict, run behind the gate, and ask again if need be.

use verisim_exec::Start;
use verisim_intent::{Planner, Request};

use super::course::Course;
use super::options::PlanOptions;
use super::outcome::PlanOutcome;
use super::view::View;
use super::{forecast, preview, run, world};
use crate::context::Context;
use crate::effect::Effect;
use crate::error::{Error, ErrorKind};
use crate::outcome::Status;
use crate::path::admit;

const INTENT_BYTES_MAX: usize = 64 << 10;

/// Returns every attempt.
pub(crate) fn pursue(
    context: &Context,
    intent: &str,
    planner: &mut dyn Planner,
    options: &PlanOptions,
) -> Result<Vec<PlanOutcome>, Error> {
    if intent.trim().is_empty() || intent.len() > INTENT_BYTES_MAX || options.attempts == 0 {
        let problem = "say what is to be done in 1 byte to 64 KiB, and allow at least one attempt";
        return Err(Error::new(ErrorKind::Input, problem));
    }
    let (mut request, view) = request_and_view(context, intent)?;

    let mut attempts = Vec::new();
    loop {
        let plan = planner
            .plan(&request)
            .map_err(|error| Error::wrap(ErrorKind::Planner, error))?;
        let is_last = attempts.len() + 1 == options.attempts;
        let course = Course {
            is_preview: options.dry_run,
            // A person who is at hand to review is asked at once.
            keeps_stopped: is_last || context.additions.reviewer.is_some(),
            intent: Some(intent.into()),
            ..Course::run(&plan, options)
        };
        let attempt = attempt(context, course)?;
        if is_last || !could_go_better(&attempt) {
            attempts.push(attempt);
            return Ok(attempts);
        }
        request = request.after_refusal(plan, attempt.steps.len() - 1, view.reasons(&attempt));
        if let Some(listener) = &options.on_replan {
            listener(&attempt);
        }
        attempts.push(attempt);
    }
}

/// `intent`, with the names of the files that a planner may know of.
pub(crate) fn request(context: &Context, intent: &str) -> Result<Request, Error> {
    Ok(request_and_view(context, intent)?.0)
}

fn request_and_view(context: &Context, intent: &str) -> Result<(Request, View), Error> {
    admit::prepare(context)?;
    let task = context.peek_task()?;
    let start = Start::of_task(&context.runner, &task).directory;
    let start = start.canonicalize().unwrap_or(start);
    let view = View::new(context, &task)?;
    let (files, is_partial) = view.files_near(&start);
    let request = Request::new(intent)
        .in_directory(context.policy().show(&start))
        .with_files(files, is_partial);
    Ok((request, view))
}

/// The run is its own verification, so the steps are executed once.
fn attempt(context: &Context, course: Course) -> Result<PlanOutcome, Error> {
    if course.is_preview {
        return preview::follow(context, course);
    }
    let predictions = forecast::of_plan(context, &course.plan)?;
    let mut outcome = run::follow(context, &course)?;
    for (step, prediction) in outcome.steps.iter_mut().zip(&predictions) {
        step.prediction = Some(world::expectation(prediction, context.policy()));
    }
    Ok(outcome)
}

fn could_go_better(attempt: &PlanOutcome) -> bool {
    let is_stopped = matches!(
        attempt.outcome.status,
        Status::Stopped | Status::Refused | Status::TimedOut | Status::Discarded | Status::DryRun
    );
    // The next plan might repeat a request that has left the machine.
    let has_sent = attempt
        .outcome
        .effects()
        .iter()
        .any(Effect::is_irreversible);
    is_stopped
        && !has_sent
        && !attempt.succeeded()
        && attempt.verdict().is_some()
        && !attempt.steps.is_empty()
}
