//! `verisim undo`

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome::print_decision;
use crate::render::terminal::print_json;
use crate::{exit, open};

/// Reverse a committed change
#[derive(Debug, Args)]
pub(crate) struct Undo {
    /// The change's id; by default, the newest that is neither an undo nor undone, with --task of that task
    id: Option<String>,
    /// Keep later edits of the same files
    #[arg(long)]
    merge: bool,
}

impl Command for Undo {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let outcome = match &self.id {
            id if self.merge => workspace.undo_merging(id.as_deref())?,
            Some(id) => workspace.undo(id)?,
            None => workspace.undo_last()?,
        };
        if context.common.json {
            print_json(&outcome);
        } else {
            print_decision(&outcome, "undone, as");
        }
        Ok(exit::of_outcome(&outcome))
    }
}
