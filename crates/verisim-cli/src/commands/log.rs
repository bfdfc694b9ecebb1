//! `verisim log`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::history;
use crate::render::terminal::{PLAIN, Screen, print_json};
use crate::{exit, open};

/// List what has been done in this workspace, or with --task in that task, newest first
#[derive(Debug, Args)]
pub(crate) struct Log {
    /// Only changes to this file or directory
    path: Option<PathBuf>,
    /// Only those that wait to be approved or discarded
    #[arg(long, conflicts_with = "path")]
    held: bool,
    /// How many to list
    #[arg(short = 'n', long, default_value_t = 30)]
    count: usize,
}

impl Command for Log {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let records = if self.held {
            workspace.waiting()?.into_iter().take(self.count).collect()
        } else if let Some(path) = &self.path {
            workspace.history_of(path, self.count)?
        } else {
            workspace.history(self.count)?
        };

        if context.common.json {
            print_json(&json!({"changes": records}));
        } else if records.is_empty() {
            Screen::errors().line(PLAIN, "Nothing has been recorded for this yet.");
        } else {
            let mut screen = Screen::output();
            for record in &records {
                history::summary(&mut screen, record);
            }
        }
        Ok(exit::SUCCESS)
    }
}
