//! What a command is, and what happens around each one.

use verisim_runtime::is_inside_stage;

use crate::args::Common;
use crate::error::{Error, Result};
use crate::render::terminal::{Screen, print_json_failure};
use crate::{exit, logging};

/// What a command gets beside its own arguments.
pub(crate) struct Context {
    pub(crate) common: Common,
    /// Builds the definition of the whole command line.
    pub(crate) command_line: fn() -> clap::Command,
}

/// A command, implemented on its arguments.
pub(crate) trait Command {
    /// Most commands are a person's, and must be out of an agent's reach.
    const WORKS_INSIDE_STAGE: bool = false;

    /// Returns the exit status.
    fn run(&self, context: &Context) -> Result<u8>;

    /// Says why the command could not do its job, and returns the exit status.
    fn fail(error: &Error, context: &Context) -> u8 {
        let message = error.to_string();
        Screen::errors().failure(&message);
        if context.common.json {
            print_json_failure(&message);
        }
        exit::FAILED
    }
}

/// Returns the exit status.
pub(crate) fn execute<C: Command>(command: &C, context: &Context) -> u8 {
    match try_execute(command, context) {
        Ok(status) => status,
        Err(error) => C::fail(&error, context),
    }
}

fn try_execute<C: Command>(command: &C, context: &Context) -> Result<u8> {
    logging::start()?;
    if !C::WORKS_INSIDE_STAGE && is_inside_stage() {
        return Err(
            "this is a person's command, and does not work inside a stage; run it outside".into(),
        );
    }
    command.run(context)
}
