//! What a rule has to say about a change.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The gate's answer, ordered from the mildest to the most severe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// May commit.
    Safe,
    /// Commits only if a person approves.
    Held,
    /// Never commits.
    Unsafe,
}

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Safe => "safe",
            Self::Held => "held",
            Self::Unsafe => "unsafe",
        })
    }
}

/// One rule's objection or remark.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    rule: String,
    severity: Decision,
    message: String,
    paths: Vec<String>,
}

impl Finding {
    /// A finding of `rule`. The message gives the cause and what the agent can do instead.
    pub fn new(rule: impl Into<String>, severity: Decision, message: impl Into<String>) -> Self {
        Self {
            rule: rule.into(),
            severity,
            message: message.into(),
            paths: Vec::new(),
        }
    }

    /// Names the paths or other resources that the finding is about.
    #[must_use]
    pub fn about(mut self, paths: impl IntoIterator<Item = String>) -> Self {
        self.paths.extend(paths);
        self
    }

    /// The rule's stable name, such as `unsaved-work`.
    pub fn rule(&self) -> &str {
        &self.rule
    }

    /// The mildest verdict that this finding permits; a mere remark is [`Decision::Safe`].
    pub fn severity(&self) -> Decision {
        self.severity
    }

    /// The cause, and what can be done instead.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// What the finding is about: paths relative to the workspace, or absolute outside it.
    pub fn paths(&self) -> &[String] {
        &self.paths
    }
}
