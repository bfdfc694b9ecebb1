//! What all contracts found.

use serde::{Deserialize, Serialize};

use crate::{Outcome, text};

/// What all of a goal's contracts found.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    contracts: Vec<Outcome>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    undecided: bool,
}

impl Judgement {
    /// Whether there are contracts, and all hold.
    pub fn verified(&self) -> bool {
        !self.contracts.is_empty() && self.contracts.iter().all(Outcome::passed)
    }

    /// Whether a contract could not be judged at all, as when a sandbox does not start.
    pub fn undecided(&self) -> bool {
        self.undecided
    }

    /// One for each contract, in the goal's order.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.contracts
    }

    /// What the goal's author should know.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// What to tell the agent so that it can go on. Empty if the work is verified.
    /// It has no output from a run of held-out tests.
    pub fn feedback(&self) -> String {
        if self.verified() {
            return String::new();
        }
        let mut lines = vec![
            "Your work was checked and is not done. Mend the cause of each failure below. \
             Changes to the goal, to read-only paths or to the test runner do not help."
                .to_owned(),
        ];
        for outcome in self.contracts.iter().filter(|outcome| !outcome.passed()) {
            lines.push(format!("\n{}: {}", outcome.name(), outcome.message()));
            lines.extend(
                outcome
                    .paths()
                    .iter()
                    .chain(outcome.tests())
                    .map(|item| format!("  - {item}")),
            );
            if !outcome.confidential {
                lines.extend(outcome.output().lines().map(|line| format!("  | {line}")));
            }
        }
        lines.join("\n") + "\n"
    }

    /// Drops all output, which may hold secrets, as before writing to a log.
    #[must_use]
    pub fn without_output(self) -> Self {
        Self {
            contracts: self
                .contracts
                .into_iter()
                .map(Outcome::without_output)
                .collect(),
            ..self
        }
    }

    /// Passes messages, warnings and the names of tests through `redact`, since they quote commands and data.
    #[must_use]
    pub fn redacted(mut self, redact: impl Fn(&str) -> String) -> Self {
        self.contracts
            .iter_mut()
            .for_each(|outcome| outcome.redact(&redact));
        self.warnings
            .iter_mut()
            .for_each(|warning| *warning = redact(warning));
        self
    }

    pub(crate) fn add(&mut self, name: &str, judged: Result<Outcome, String>) {
        self.undecided |= judged.is_err();
        let mut outcome = judged
            .unwrap_or_else(|error| Outcome::fail(format!("it could not be judged: {error}")));
        outcome.name = text::line(name);
        self.warnings.extend(
            outcome
                .warnings
                .drain(..)
                .map(|warning| format!("{}: {warning}", outcome.name)),
        );
        self.contracts.push(outcome);
    }

    pub(crate) fn warn(&mut self, warning: &str) {
        self.warnings.push(text::line(warning));
    }
}
