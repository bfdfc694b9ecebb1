//! `verisim policy`

use clap::{Args, Subcommand};
use serde_json::json;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{PLAIN, Screen, print_json};
use crate::{exit, open};

/// Get a narrower policy
#[derive(Debug, Args)]
pub(crate) struct Policy {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Print one that allows what the task named by --task has done, and little more
    Suggest,
}

impl Command for Policy {
    fn run(&self, context: &Context) -> Result<u8> {
        let Action::Suggest = self.action;
        let text = open::workspace(&context.common)?.suggest_policy()?;
        if context.common.json {
            print_json(&json!({"policy": text}));
        } else {
            let mut screen = Screen::output();
            for line in text.lines() {
                screen.line(PLAIN, line);
            }
        }
        Ok(exit::SUCCESS)
    }
}
