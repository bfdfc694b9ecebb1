//! A plan that runs: what all its steps wrote on one stage is the change.

use verisim_intent::Plan;

use super::course::Course;
use super::execution::Execution;
use super::options::PlanOptions;
use super::outcome::PlanOutcome;
use crate::context::Context;
use crate::error::Error;
use crate::path;
use crate::ways::approval;

pub(crate) fn run(
    context: &Context,
    plan: &Plan,
    options: &PlanOptions,
) -> Result<PlanOutcome, Error> {
    follow(context, &Course::run(plan, options))
}

pub(super) fn follow(context: &Context, course: &Course) -> Result<PlanOutcome, Error> {
    let mut finished = None;
    let mut outcome = path::follow(context, course.request()?, |admitted| {
        let mut execution = Execution::start(context, course, &admitted.heading, &admitted.task)?;
        while !execution.take_step()?.ends_plan {}
        let (product, rest) = execution.finish()?;
        finished = Some(rest);
        Ok(product)
    })?;
    let steps = match finished {
        Some(finished) => finished.leave(&mut outcome),
        None => Vec::new(),
    };
    Ok(PlanOutcome::new(approval::offer(context, outcome)?, steps))
}
