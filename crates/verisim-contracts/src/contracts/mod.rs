//! The trait for contracts, and the four that a goal file can name.

mod baseline;
mod exit_code;
mod haste;
mod readonly;
mod report;
mod run;
mod scope;
mod tests;

use std::io;

pub(crate) use exit_code::ExitCode;
pub(crate) use readonly::{Guarded, Readonly};
pub(crate) use run::Run;
pub(crate) use scope::Scope;
pub(crate) use tests::Tests;

use crate::{Context, Outcome, Work};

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
