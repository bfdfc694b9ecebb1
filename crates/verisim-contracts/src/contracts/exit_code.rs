//! `exit_code`: a command ends as expected on the final state.

use std::io;

use super::Run;
use crate::{Check, Context, Contract, Outcome, Work};

#[derive(Clone, Debug)]
pub(crate) struct ExitCode {
    pub(crate) run: Run,
    pub(crate) expected: i32,
}

impl Contract for ExitCode {
    fn name(&self) -> &str {
        "exit_code"
    }

    fn judge(&self, work: &dyn Work, context: &Context) -> io::Result<Outcome> {
        self.run
            .judge(work, context, |check| self.judge_check(&check, work))
    }
}

impl ExitCode {
    fn judge_check(&self, check: &Check, work: &dyn Work) -> io::Result<Outcome> {
        let ran = work.check(check)?;
        let (command, expected) = (self.run.shown(), self.expected);
        Ok(match ran.exit_code() {
            Some(code) if code == expected => {
                Outcome::pass(format!("{command} exited with {code}"))
            }
            Some(code) => Outcome::fail(format!("{command} exited with {code}, not {expected}"))
                .with_output(ran.output()),
            None => self.run.timed_out(&ran).with_output(ran.output()),
        })
    }
}
