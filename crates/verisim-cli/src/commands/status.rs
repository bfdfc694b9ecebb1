//! `verisim status`

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::overview;
use crate::render::terminal::{Screen, print_json};
use crate::{exit, open};

/// Show what needs you: held changes, losses, and kept versions that are about to expire
#[derive(Debug, Args)]
pub(crate) struct Status;

impl Command for Status {
    fn run(&self, context: &Context) -> Result<u8> {
        let status = open::workspace(&context.common)?.status()?;
        if context.common.json {
            print_json(&status);
        } else {
            overview::draw(&mut Screen::output(), &status);
        }
        Ok(exit::SUCCESS)
    }
}
