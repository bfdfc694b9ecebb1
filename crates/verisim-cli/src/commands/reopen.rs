//! `verisim reopen`

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{PLAIN, Screen, print_json};
use crate::{exit, open};

/// Reopen the task's network after it has read a sensitive file
#[derive(Debug, Args)]
pub(crate) struct Reopen;

impl Command for Reopen {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::task(&context.common)?;
        workspace.reopen()?;
        if context.common.json {
            print_json(&workspace.grants()?);
        } else {
            Screen::output().line(
                PLAIN,
                "The allowed hosts are reachable again, until the task next reads a secret.",
            );
        }
        Ok(exit::SUCCESS)
    }
}
