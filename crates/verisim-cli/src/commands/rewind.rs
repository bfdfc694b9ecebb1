//! `verisim rewind`

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome::print_decision;
use crate::render::terminal::print_json;
use crate::{exit, open};

/// Reverse every change since a mark, or from some change on, all or nothing
#[derive(Debug, Args)]
pub(crate) struct Rewind {
    /// A mark's name, or the id of the first change to reverse
    #[arg(value_name = "MARK or ID")]
    point: String,
    /// Keep your own edits of the same files
    #[arg(long)]
    merge: bool,
}

impl Command for Rewind {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let outcome = if self.merge {
            workspace.rewind_merging(&self.point)?
        } else {
            workspace.rewind(&self.point)?
        };
        if context.common.json {
            print_json(&outcome);
        } else {
            print_decision(&outcome, "rewound, as");
        }
        Ok(exit::of_outcome(&outcome))
    }
}
