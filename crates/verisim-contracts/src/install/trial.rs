//! Tries whether a colleague could install what the work's manifests ask for.

use std::io;
use std::time::Duration;

use super::Installs;
use crate::{Check, Context, Outcome, Work};

const UNINSTALLABLE: &str = "the dependencies cannot be installed as the work declares them; mend the manifest or the lock file";
const UNTRIED: &str = "the work changes the dependencies, and they were not installed anew";

/// What came of installing.
#[derive(Debug)]
pub(crate) enum Trial {
    Installed,
    /// With the reason.
    Untried(&'static str),
    /// With the installer's output.
    Failed(String),
}

impl Installs {
    pub(crate) fn try_manifests(
        &self,
        work: &dyn Work,
        context: &Context,
        time_limit: Duration,
    ) -> io::Result<Trial> {
        let run = |line: &str, check: Check| {
            work.check(&Check {
                command: line.into(),
                ..check.with_time_limit(time_limit)
            })
        };
        let mut trial = Trial::Installed;
        for (line, users_line) in &self.of_manifests {
            let ran = run(line, context.check(""))?;
            if ran.exit_code() == Some(0) {
                continue;
            }
            if ran.lacked_network {
                trial = Trial::Untried("the registry was out of reach");
                continue;
            }
            if let Some(users_line) = users_line {
                let before = run(users_line, context.baseline_check(""))?;
                if before.exit_code() != Some(0) && !before.lacked_network {
                    trial = Trial::Untried("that fails without the work too");
                    continue;
                }
            }
            return Ok(Trial::Failed(ran.output().into()));
        }
        Ok(trial)
    }
}

impl Trial {
    /// What is left of a contract's `pass`.
    pub(crate) fn applied_to(&self, pass: Outcome) -> Outcome {
        match self {
            Self::Installed => pass,
            Self::Untried(reason) => pass.with_warning(format!("{UNTRIED}, since {reason}")),
            Self::Failed(output) => Outcome::fail(UNINSTALLABLE).with_output(output),
        }
    }
}
