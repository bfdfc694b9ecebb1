//! One step of a plan.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::syntax::{self, Script};
use crate::{Command, Grammar, State, SyntaxError, Ties, shell_changes, ties};

/// Bash whose syntax has been checked. It is cheap to clone, and equal to a step with the same text.
#[derive(Clone)]
pub struct Step(Arc<(String, Script)>);

impl Step {
    /// Takes all of `text`, exactly as it is, as one step.
    pub fn parse(text: impl Into<String>) -> Result<Self, SyntaxError> {
        let text = text.into();
        let script = syntax::parse(&text)?;
        Ok(Self(Arc::new((text, script))))
    }

    /// Splits a script file into its top-level commands, each with its source text and here-documents.
    ///
    /// Commands that share a line stay together, and comments between steps are dropped. A byte order mark
    /// is skipped, and CRLF is read as LF.
    pub fn split(script: &str) -> Result<Vec<Self>, SyntaxError> {
        let (script, ..) = encoding_rs::UTF_8.decode(script.as_bytes());
        let script = script.replace("\r\n", "\n");
        syntax::parse(&script)?
            .steps
            .into_iter()
            .map(|span| Self::parse(&script[span]))
            .collect()
    }

    /// The source text.
    pub fn text(&self) -> &str {
        &self.0.0
    }

    /// The simple commands, in the order in which they would start in `state`, with their words expanded.
    ///
    /// This is a best guess: each command sees the likely effects of those before it. A `for` loop over known
    /// words is unrolled, every branch is listed, and the bodies of functions are not. It ends at 4,096.
    pub fn commands(&self, state: &State) -> Vec<Command> {
        Grammar::new().analyze(state, self).commands
    }

    /// Whether it may set a variable without exporting it. It errs towards true.
    pub fn may_leave_variables(&self) -> bool {
        shell_changes::may_leave_variables(self.script())
    }

    /// Whether a variable that is not exported may change what it does. It errs towards true.
    ///
    /// Variables that bash itself heeds, such as `IFS`, do not count; see [`Residue`](crate::Residue).
    pub fn reads_variables(&self) -> bool {
        ties::reads_variables(self.script())
    }

    /// What it needs of the very shell that runs the steps around it.
    pub fn ties(&self) -> Ties {
        Ties::of(&self.script().outline)
    }

    pub(crate) fn script(&self) -> &Script {
        &self.0.1
    }
}

impl FromStr for Step {
    type Err = SyntaxError;

    fn from_str(text: &str) -> Result<Self, SyntaxError> {
        Self::parse(text)
    }
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for Step {}

impl fmt::Debug for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Step").field(&self.text()).finish()
    }
}
