//! `verisim log`

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::history;
use crate::render::terminal::{PLAIN, Screen, print_json};
use crate::{exit, open};

const COUNT: usize = 30;

/// List what has been done in this workspace, or with --task in that task, newest first
#[derive(Debug, Args)]
pub(crate) struct Log {
    /// Only changes to this file or directory
    path: Option<PathBuf>,
    /// Only those that wait to be approved or discarded
    #[arg(long, conflicts_with = "path")]
    held: bool,
    /// How many to list [default: 30, and with --held all]
    #[arg(short = 'n', long)]
    count: Option<usize>,
}

impl Command for Log {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let count = self
            .count
            .unwrap_or(if self.held { usize::MAX } else { COUNT });
        // One more shows whether the list is whole.
        let mut records = if self.held {
            workspace.waiting()?
        } else if let Some(path) = &self.path {
            workspace.history_of(path, count.saturating_add(1))?
        } else {
            workspace.history(count.saturating_add(1))?
        };
        let (total, has_more) = (records.len(), records.len() > count);
        records.truncate(count);

        if context.common.json {
            print_json(&json!({"changes": records, "more": has_more}));
        } else if records.is_empty() {
            Screen::errors().line(PLAIN, "Nothing has been recorded for this yet.");
        } else {
            let mut screen = Screen::output();
            for record in &records {
                history::summary(&mut screen, record);
            }
        }
        if has_more && !context.common.json && self.held {
            Screen::errors().line(
                PLAIN,
                format!("These are {count} of {total}; without -n all are listed."),
            );
        } else if has_more && !context.common.json && self.count.is_none() {
            Screen::errors().line(
                PLAIN,
                format!("These are the newest {count}; -n lists more."),
            );
        }
        Ok(exit::SUCCESS)
    }
}
