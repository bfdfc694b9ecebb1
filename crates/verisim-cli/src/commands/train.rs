//! `verisim train`

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{PLAIN, Screen, plural, print_json};
use crate::{exit, open};

/// Teach the model that previews plans what commands have done in this workspace
#[derive(Debug, Args)]
pub(crate) struct Train;

impl Command for Train {
    fn run(&self, context: &Context) -> Result<u8> {
        let training = open::workspace(&context.common)?.train()?;
        if context.common.json {
            print_json(&training);
            return Ok(exit::SUCCESS);
        }
        let summary = if training.runs() == 0 {
            "Nothing has run in this workspace yet, so there was nothing to learn.".to_string()
        } else {
            let commands = plural(training.commands(), "command");
            let runs = plural(training.runs(), "run");
            format!(
                "Learned {commands} from {runs}. Previews in this workspace use them from now on."
            )
        };
        Screen::output().line(PLAIN, summary);
        Ok(exit::SUCCESS)
    }
}
