//! `verisim approve`

use std::path::PathBuf;

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome::print_decision;
use crate::render::terminal::print_json;
use crate::{exit, open};

/// Commit a held change as it was staged, without running it again
#[derive(Debug, Args)]
pub(crate) struct Approve {
    /// The change's id, or the start of it
    id: String,
    /// Leave out every path that was objected to, and judge the rest anew
    #[arg(long, conflicts_with = "without")]
    rest: bool,
    /// Leave out this path, relative to the workspace, and judge the rest anew
    #[arg(long, value_name = "PATH")]
    without: Vec<PathBuf>,
}

impl Command for Approve {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let is_whole = !self.rest && self.without.is_empty();
        let outcome = if is_whole {
            workspace.approve(&self.id)?
        } else if self.rest {
            workspace.approve_rest(&self.id)?
        } else {
            workspace.approve_without(&self.id, &self.without)?
        };

        if context.common.json {
            print_json(&outcome);
        } else if is_whole {
            print_decision(&outcome, "committed");
        } else {
            print_decision(&outcome, "committed the rest as");
        }
        Ok(exit::of_outcome(&outcome))
    }
}
