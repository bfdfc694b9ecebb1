//! What one contract found.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::text;

const LISTED_MAX: usize = 50;

/// What one contract found. Its texts have no control characters, but for line breaks and tabs in the output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub(crate) name: String,
    passed: bool,
    message: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    paths: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tests: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    output: String,
    /// The output may quote held-out tests, so the agent must not see it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) confidential: bool,
    /// The tests failed when they ran ahead of the others, which may be the cause.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) out_of_order: bool,
    /// Moved to the judgement once the contract has spoken.
    #[serde(skip)]
    pub(crate) warnings: Vec<String>,
}

impl Outcome {
    /// The contract holds.
    pub fn pass(message: impl AsRef<str>) -> Self {
        Self {
            passed: true,
            ..Self::fail(message)
        }
    }

    /// The contract does not hold.
    pub fn fail(message: impl AsRef<str>) -> Self {
        Self {
            message: text::line(message.as_ref()),
            ..Self::default()
        }
    }

    /// Names the paths at fault. The first 50 are kept.
    #[must_use]
    pub fn with_paths(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let paths = paths.into_iter().take(LISTED_MAX);
        Self {
            paths: paths
                .map(|path| text::line(&path.as_ref().to_string_lossy()))
                .collect(),
            ..self
        }
    }

    /// Names the tests at fault. The first 50 are kept.
    #[must_use]
    pub fn with_tests(self, tests: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let tests = tests.into_iter().take(LISTED_MAX);
        Self {
            tests: tests.map(|test| text::line(test.as_ref())).collect(),
            ..self
        }
    }

    /// Shows a command's output. The last 40 lines are kept.
    #[must_use]
    pub fn with_output(self, output: &str) -> Self {
        Self {
            output: text::tail(output),
            ..self
        }
    }

    /// Tells the goal's author something, whether or not the contract holds.
    #[must_use]
    pub fn with_warning(mut self, warning: impl AsRef<str>) -> Self {
        self.warnings.push(text::line(warning.as_ref()));
        self
    }

    /// Drops the output, which may hold secrets, as before writing to a log.
    #[must_use]
    pub fn without_output(self) -> Self {
        Self {
            output: String::new(),
            ..self
        }
    }

    /// A failure with this message, and with the details that it had.
    pub(crate) fn reworded(self, message: &str) -> Self {
        Self {
            passed: false,
            message: text::line(message),
            ..self
        }
    }

    pub(crate) fn redact(&mut self, redact: impl Fn(&str) -> String) {
        self.tests
            .iter_mut()
            .chain([&mut self.message])
            .for_each(|text| *text = redact(text));
    }

    /// The contract's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the contract holds.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// One line that says why.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The first paths at fault.
    pub fn paths(&self) -> &[String] {
        &self.paths
    }

    /// The first tests at fault.
    pub fn tests(&self) -> &[String] {
        &self.tests
    }

    /// The tail of a failed command's output.
    pub fn output(&self) -> &str {
        &self.output
    }
}
