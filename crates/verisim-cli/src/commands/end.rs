//! `verisim end`

use clap::Args;
use serde_json::json;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome;
use crate::render::terminal::{PLAIN, Screen, print_json};
use crate::{exit, open};

/// End the task: stop its background processes and close its ledger
#[derive(Debug, Args)]
pub(crate) struct End;

impl Command for End {
    fn run(&self, context: &Context) -> Result<u8> {
        let last_writes = open::task(&context.common)?.end()?;
        if context.common.json {
            print_json(&json!({"ended": true, "background": last_writes}));
            return Ok(exit::SUCCESS);
        }
        if let Some(outcome) = &last_writes {
            outcome::explain(&mut Screen::errors(), outcome);
        }
        Screen::output().line(PLAIN, "The task has ended.");
        Ok(exit::SUCCESS)
    }
}
