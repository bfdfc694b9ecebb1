//! The trait for contracts, and the four that a goal file can name.

mod baseline;
mod exit_code;
mod readonly;
mod report;
mod scope;
mod tests;

use std::io;
use std::time::Duration;

pub(crate) use exit_code::ExitCode;
pub(crate) use readonly::{Guarded, Readonly};
pub(crate) use scope::Scope;
pub(crate) use tests::Tests;

use crate::{Check, Context, Outcome, Ran, Work};

/// A condition on finished work.
pub trait Contract: Send + Sync {
    /// The name in results.
    fn name(&self) -> &str;

    /// Judges `work`. Get checks from `context`, which keeps the agent's tampering out of them.
    ///
    /// # Errors
    /// If the work cannot be read or checked. The contract then fails, and the judgement is undecided.
    fn judge(&self, work: &dyn Work, context: &Context) -> io::Result<Outcome>;
}

/// A contract's command, and how to run it.
#[derive(Clone, Debug)]
pub(crate) struct Run {
    pub(crate) command: String,
    pub(crate) time_limit: Duration,
    pub(crate) clean: bool,
}

impl Run {
    fn check(&self, context: &Context) -> Check {
        let check = if self.clean {
            context.clean_check(&self.command)
        } else {
            context.check(&self.command)
        };
        check.with_time_limit(self.time_limit)
    }

    /// The command, short enough for a message.
    fn shown(&self) -> String {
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

    fn timed_out(&self, ran: &Ran) -> Outcome {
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
