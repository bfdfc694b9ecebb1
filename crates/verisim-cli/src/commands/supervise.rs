//! `verisim supervise`

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::{exit, open};

/// Look after a task's background processes; Verisim starts this by itself
#[derive(Debug, Args)]
#[command(hide = true)]
pub(crate) struct Supervise;

impl Command for Supervise {
    fn run(&self, context: &Context) -> Result<u8> {
        open::builder(&context.common).open()?.supervise()?;
        Ok(exit::SUCCESS)
    }
}
