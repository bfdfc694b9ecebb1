//! `verisim moved`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{PLAIN, Screen, print_json};
use crate::{exit, open};

/// Take over the history of this workspace from where it was; a rename within one file system needs none of this
#[derive(Debug, Args)]
pub(crate) struct Moved {
    /// The path that the workspace had
    from: PathBuf,
}

impl Command for Moved {
    fn run(&self, context: &Context) -> Result<u8> {
        open::workspace(&context.common)?.moved_from(&self.from)?;
        if context.common.json {
            print_json(&json!({"moved": true}));
        } else {
            Screen::output().line(
                PLAIN,
                "Its history, held changes and kept versions are this workspace's now.",
            );
        }
        Ok(exit::SUCCESS)
    }
}
