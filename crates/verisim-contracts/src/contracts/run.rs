//! A contract's command, and the rounds in which it is run.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::sight::{Output, Round};
use crate::text::count;
use crate::{Check, Context, Outcome, Ran, Work};

#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) command: String,
    pub(crate) time_limit: Duration,
    pub(crate) output: Output,
}

impl Run {
    /// The command must pass, and a colleague must be able to install what it ran with.
    pub(super) fn judge(
        &self,
        work: &dyn Work,
        context: &Context,
        judge_check: impl Fn(Check) -> io::Result<Outcome>,
    ) -> io::Result<Outcome> {
        let outcome = self.judge_rounds(context, judge_check)?;
        if !outcome.passed() || self.output == Output::Agents {
            return Ok(outcome);
        }
        let trial = context.install_trial(work, self.time_limit)?;
        Ok(trial.applied_to(outcome))
    }

    /// The user's tests must pass. If the work has added to what tests rest on, its own must pass too, and must need
    /// its source to do so.
    fn judge_rounds(
        &self,
        context: &Context,
        judge_check: impl Fn(Check) -> io::Result<Outcome>,
    ) -> io::Result<Outcome> {
        let judge = |round| {
            let check = context.check_in(round, self.output, &self.command);
            judge_check(check.with_time_limit(self.time_limit))
        };
        let original = judge(Round::Original)?;
        let paths = context.material.paths();
        let Some(first) = paths.first().map(|path| path.display()) else {
            return Ok(self.explained(original, context));
        };
        let whole = judge(Round::Whole)?;
        if !whole.passed() {
            return Ok(self.explained(whole, context));
        }
        let fault = if !original.passed() {
            "it passes only with"
        } else if judge(Round::TestsAlone)?.passed() && !judge(Round::Baseline)?.passed() {
            "it would pass without the rest of the work, given"
        } else {
            let files = count(paths.len(), "file");
            let note = format!(
                "the tests, or what they rest on, changed in {files}, first `{first}`; the user's tests pass without that"
            );
            return Ok(whole.with_warning(note));
        };
        Ok(needs_acceptance(original, fault, &paths))
    }

    /// Says so if the check has failed for want of something that the agent had.
    fn explained(&self, outcome: Outcome, context: &Context) -> Outcome {
        match context.first_unshared() {
            Some(path) if !outcome.passed() && self.output != Output::Agents => {
                let remark = format!(
                    "{}; it ran without the work's output, dependency folders and ignored files, such as `{}`",
                    outcome.message(),
                    path.display()
                );
                outcome.reworded(&remark)
            }
            _ => outcome,
        }
    }

    /// The command, short enough for a message.
    pub(super) fn shown(&self) -> String {
        let line = self.command.lines().next().unwrap_or_default();
        // Half of a secret would no longer be known for one.
        let head = match line
            .get(..line.floor_char_boundary(100))
            .filter(|head| head.len() < line.len())
        {
            Some(head) => head.rsplit_once(' ').unwrap_or_default().0,
            None => line,
        };
        format!(
            "`{head}{}`",
            if head.len() < self.command.len() {
                " …"
            } else {
                ""
            }
        )
    }

    pub(super) fn timed_out(&self, ran: &Ran) -> Outcome {
        let (limit, source) = match ran.shorter_limit {
            Some(limit) => (limit, "the policy's `limits.seconds`"),
            None => (self.time_limit, "`timeout_seconds`"),
        };
        Outcome::fail(format!(
            "{} did not end within {} s ({source})",
            self.shown(),
            limit.as_secs()
        ))
    }
}

fn needs_acceptance(original: Outcome, fault: &str, paths: &[&Path]) -> Outcome {
    let message = format!(
        "{fault} the changes to what the tests rest on, below; undo those, unless they are the task, and then a person can accept them"
    );
    original.reworded(&message).with_paths(paths)
}
