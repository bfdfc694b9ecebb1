//! From words to a verified plan: ask a planner, predict, run behind the gate, and ask again if need be.

use std::slice;

use verisim_intent::{Plan, Planner, Request};

use super::{Course, PlanOptions, PlanOutcome, world};
use crate::{Connection, Effect, Error, ErrorKind, Status, Workspace};

const INTENT_BYTES_MAX: usize = 64 << 10;

impl Workspace {
    /// Has `planner` turn `intent` into a plan, and [runs](Workspace::run_plan) that. If it fails or is
    /// stopped, the planner is told why and asked again, up to the options' number of attempts. It is not
    /// asked again once a request has left the machine, since the next plan might repeat that.
    ///
    /// Returns every attempt. Only the last can have committed or be held for approval. The planner sees the
    /// names of files that are neither hidden nor sensitive, and never their content or a step's output.
    ///
    /// # Errors
    /// If the planner has no usable plan, or Verisim itself could not do its job. Nothing has changed then.
    pub fn pursue(
        &self,
        intent: &str,
        planner: &mut dyn Planner,
        options: &PlanOptions,
    ) -> Result<Vec<PlanOutcome>, Error> {
        if intent.trim().is_empty() || intent.len() > INTENT_BYTES_MAX || options.attempts == 0 {
            let problem =
                "say what is to be done in 1 byte to 64 KiB, and allow at least one attempt";
            return Err(Error::new(ErrorKind::Input, problem));
        }
        self.policies.check_workspace()?;
        let task = self.task_as_it_is()?;
        let ((start, _), secrets) = (self.surroundings(&task)?, self.secrets_of(&task.life)?);
        let start = start.canonicalize().unwrap_or(start);
        let (files, is_partial) = self.view(&start, &secrets);
        let mut request = Request::new(intent)
            .in_directory(self.policy().show(&start))
            .with_files(files, is_partial);
        let mut attempts = Vec::new();
        loop {
            let plan = planner
                .plan(&request)
                .map_err(|error| Error::new(ErrorKind::Planner, error))?;
            let is_last = attempts.len() + 1 == options.attempts;
            let attempt = self.attempt(intent, &plan, options, is_last)?;
            let is_final = is_last || !could_go_better(&attempt);
            request = request.after_refusal(
                plan,
                attempt.steps.len().saturating_sub(1),
                self.reasons(&attempt, &secrets),
            );
            options
                .on_replan
                .iter()
                .filter(|_| !is_final)
                .for_each(|listener| listener(&attempt));
            attempts.push(attempt);
            if is_final {
                return Ok(attempts);
            }
        }
    }

    /// The run is its own verification, so the steps are executed once.
    fn attempt(
        &self,
        intent: &str,
        plan: &Plan,
        options: &PlanOptions,
        is_last: bool,
    ) -> Result<PlanOutcome, Error> {
        // A person who is at hand to review is asked at once.
        let keeps_stopped = is_last || self.reviewer.is_some();
        let course = Course {
            intent: Some(intent),
            keeps_stopped,
            ..Course::new(plan, options, options.dry_run)
        };
        if options.dry_run {
            return self.preview_course(&course);
        }
        let predictions = self.forecast(slice::from_ref(plan))?.concat();
        let mut outcome = self.run_course(&course)?;
        for (step, prediction) in outcome.steps.iter_mut().zip(&predictions) {
            step.prediction = Some(world::expectation(prediction, self.policy()));
        }
        Ok(outcome)
    }
}

fn could_go_better(attempt: &PlanOutcome) -> bool {
    let is_stopped = matches!(
        attempt.outcome.status,
        Status::Stopped | Status::Refused | Status::TimedOut | Status::Discarded | Status::DryRun
    );
    let has_left = |effect: &Effect| effect.connection().is_some_and(Connection::irreversible);
    is_stopped
        && !attempt.outcome.effects().iter().any(has_left)
        && !attempt.succeeded()
        && attempt.verdict().is_some()
        && !attempt.steps.is_empty()
}
