//! What a rule has to say about a change.

use std::fmt;

use serde::{Deserialize, Serialize};
use verisim_world::Harm;

use crate::Rule;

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

impl Decision {
    /// The most severe finding decides.
    pub fn of(findings: &[Finding]) -> Self {
        let severities = findings.iter().map(Finding::severity);
        severities.max().unwrap_or(Self::Safe)
    }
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
    /// By name, since a world of the user's own, or a later release's log, has rules that [`Rule`] lacks.
    rule: String,
    severity: Decision,
    message: String,
    paths: Vec<String>,
}

impl Finding {
    /// A finding of `rule`, whose message is the `cause` followed by the rule's remedy.
    pub fn new(rule: Rule, cause: impl fmt::Display) -> Self {
        match rule.remedy() {
            "" => Self::worded(rule, cause.to_string()),
            remedy => Self::worded(rule, format!("{cause} {remedy}")),
        }
    }

    /// A finding of `rule`, whose `message` has a more exact remedy than the rule's own.
    pub fn worded(rule: Rule, message: impl Into<String>) -> Self {
        Self {
            rule: rule.name().into(),
            severity: rule.severity(),
            message: message.into(),
            paths: Vec::new(),
        }
    }

    /// A harm that a world's own grammar names. It is unsafe.
    pub fn of_harm(harm: &Harm) -> Self {
        Self {
            rule: harm.rule().into(),
            severity: Decision::Unsafe,
            message: harm.message().into(),
            paths: Vec::new(),
        }
    }

    /// For the few places where a rule weighs otherwise, as when a harm is only predicted.
    #[must_use]
    pub fn with_severity(self, severity: Decision) -> Self {
        Self { severity, ..self }
    }

    /// Whether it cites `rule`.
    pub fn is(&self, rule: Rule) -> bool {
        self.rule == rule.name()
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
