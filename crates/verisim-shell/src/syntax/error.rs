//! Why text is not a step.

use super::{NESTING_MAX, SCRIPT_BYTES_MAX};

/// Text that is not bash, or is past a limit. Lines and columns count from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum SyntaxError {
    /// It is not valid bash.
    #[error("syntax error at line {line}, column {column}: {problem}")]
    Invalid {
        line: usize,
        column: usize,
        problem: String,
    },
    /// It is longer than [`SCRIPT_BYTES_MAX`].
    #[error("the script has {bytes} bytes, where the limit is {SCRIPT_BYTES_MAX}; split it up")]
    TooLong { bytes: usize },
    /// It nests deeper than [`NESTING_MAX`], in which a `case` counts as 6.
    #[error(
        "commands nest too deeply at line {line}, where the limit is {NESTING_MAX} levels; flatten them"
    )]
    TooDeep { line: usize },
}
