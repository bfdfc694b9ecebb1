//! Comes to a failing test sooner, for an agent that needs only feedback.
//!
//! The likeliest tests run first, in a check of their own. If they pass, the whole suite runs in its own order, and
//! stops at its first failure. So a pass means what it always does.

mod options;
mod suspects;

use std::io;

use super::Tests;
use crate::sight::Round;
use crate::text::count;
use crate::{Check, Context, Judgement, Outcome, Ran, Work};
use options::Options;

pub(super) struct Haste<'a> {
    options: Options<'a>,
    earlier: &'a [Judgement],
    suspects_run: usize,
}

impl<'a> Haste<'a> {
    /// None if the whole result is wanted, or `command` does not call a known runner itself.
    pub(super) fn new(command: &'a str, context: &Context<'a>) -> Option<Self> {
        Some(Self {
            earlier: context.earlier?,
            options: Options::of(command)?,
            suspects_run: 0,
        })
    }

    /// The failure, if one of the likeliest tests fails.
    pub(super) fn run_suspects(
        &mut self,
        tests: &Tests,
        work: &dyn Work,
        context: &Context,
    ) -> io::Result<Option<Outcome>> {
        if self.last_failure_is_in_doubt() {
            return Ok(None);
        }
        let failed = self.outcomes().flat_map(Outcome::tests).collect();
        let suspects = suspects::find(work, context, &failed)?;
        let Some(command) = self.options.running_only(&suspects) else {
            return Ok(None);
        };
        let check = context.check_in(Round::Whole, tests.run.output, &command);
        let check = tests.prepared(check.with_time_limit(tests.run.time_limit), work)?;
        let ran = work.check(&check)?;

        // Whatever else has gone wrong, the whole run will say.
        let report = tests.report(&ran).unwrap_or_default();
        if report.failures().next().is_some()
            && let Err(failure) = tests.green_report(&ran)
        {
            let failure = self.with_count(*failure, tests, &ran);
            let message = format!("{}; the likeliest ran first", failure.message());
            let mut failure = tests.with_output(failure.reworded(&message), &ran);
            failure.out_of_order = true;
            return Ok(Some(failure));
        }
        self.suspects_run = report.passed();
        Ok(None)
    }

    pub(super) fn stop_at_first_failure(&self, check: &mut Check) {
        self.options.add_stop(&mut check.command);
    }

    /// Says that other tests may fail too.
    pub(super) fn with_count(&self, failure: Outcome, tests: &Tests, ran: &Ran) -> Outcome {
        if failure.tests().is_empty() {
            return failure;
        }
        let report = tests.report(ran).unwrap_or_default();
        let run = self.suspects_run + report.passed() + report.failures().count();
        let message = format!(
            "{}, of {} run so far",
            failure.message(),
            count(run, "test")
        );
        failure.reworded(&message)
    }

    /// A test may fail only for want of those before it. So no two failures in a row are found out of order.
    fn last_failure_is_in_doubt(&self) -> bool {
        let last = self.earlier.first().map_or(&[][..], Judgement::outcomes);
        last.iter().any(|outcome| outcome.out_of_order)
    }

    fn outcomes(&self) -> impl Iterator<Item = &'a Outcome> + use<'a> {
        self.earlier.iter().flat_map(Judgement::outcomes)
    }
}
