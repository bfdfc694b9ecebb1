//! `verisim discard`

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome::print_decision;
use crate::render::terminal::print_json;
use crate::{exit, open};

/// Throw away a change that has not committed
#[derive(Debug, Args)]
pub(crate) struct Discard {
    /// The change's id, or the start of it
    id: String,
}

impl Command for Discard {
    fn run(&self, context: &Context) -> Result<u8> {
        let outcome = open::workspace(&context.common)?.discard(&self.id)?;
        if context.common.json {
            print_json(&outcome);
        } else {
            print_decision(&outcome, "discarded");
        }
        Ok(exit::of_outcome(&outcome))
    }
}
