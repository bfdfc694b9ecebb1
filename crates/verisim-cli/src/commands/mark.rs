//! `verisim mark`

use clap::Args;
use serde_json::json;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{PLAIN, Screen, print_json};
use crate::{exit, open};

/// Name this moment, to rewind to
#[derive(Debug, Args)]
pub(crate) struct Mark {
    /// A name that is in use moves here
    name: String,
}

impl Command for Mark {
    fn run(&self, context: &Context) -> Result<u8> {
        open::workspace(&context.common)?.mark(&self.name)?;
        if context.common.json {
            print_json(
                &json!({"mark": self.name, "committed": true, "effects": [], "findings": []}),
            );
        } else {
            Screen::output().line(PLAIN, format!("Marked this moment as {:?}.", self.name));
        }
        Ok(exit::SUCCESS)
    }
}
