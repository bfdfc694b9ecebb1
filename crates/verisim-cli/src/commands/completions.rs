//! `verisim completions`

use std::io::{self, Write};

use clap::Args;
use clap_complete::Shell;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::exit;

/// Print a script that completes these commands in a shell
#[derive(Debug, Args)]
pub(crate) struct Completions {
    shell: Shell,
}

impl Command for Completions {
    const WORKS_INSIDE_STAGE: bool = true;

    fn run(&self, context: &Context) -> Result<u8> {
        let mut command_line = (context.command_line)();
        // The generator panics if its output is closed, so it does not get the real one.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command_line, "verisim", &mut script);
        io::stdout().write_all(&script)?;
        Ok(exit::SUCCESS)
    }
}
