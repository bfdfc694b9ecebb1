//! Why there is no plan.

use std::fmt;

/// There is no plan, so nothing has run. The message gives the cause and the remedy.
#[derive(Debug)]
pub struct PlanError {
    kind: PlanErrorKind,
    message: String,
}

/// The broad cause of a [`PlanError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PlanErrorKind {
    /// The plan cannot be read, does not parse, or is past a limit.
    Invalid,
    /// The planner answered, but not with a usable plan.
    Answer,
    /// The planner could not be set up or reached.
    Planner,
}

impl PlanError {
    /// The failure of a [`Planner`](crate::Planner) of your own.
    pub fn planner(message: impl fmt::Display) -> Self {
        Self {
            kind: PlanErrorKind::Planner,
            message: message.to_string(),
        }
    }

    /// The broad cause.
    pub fn kind(&self) -> PlanErrorKind {
        self.kind
    }

    pub(crate) fn invalid(message: impl fmt::Display) -> Self {
        Self {
            kind: PlanErrorKind::Invalid,
            message: message.to_string(),
        }
    }

    pub(crate) fn answer(problem: impl fmt::Display) -> Self {
        let message = format!("the planner's answer is no usable plan: {problem}");
        Self {
            kind: PlanErrorKind::Answer,
            message,
        }
    }
}

impl fmt::Display for PlanError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for PlanError {}

/// The start of somebody else's text, quoted so that it stays on its line.
pub(crate) fn excerpt(text: &str, chars_max: usize) -> String {
    let start: String = text.trim().chars().take(chars_max).collect();
    format!(
        "{start:?}{}",
        if start.len() < text.trim().len() {
            "…"
        } else {
            ""
        }
    )
}
