//! `verisim man`: one page, with a part for each command.

use std::io::{self, Write};

use clap::Args;

use crate::command::{Command, Context};
use crate::error::Result;
use crate::exit;

/// Print the man page
#[derive(Debug, Args)]
pub(crate) struct Man;

impl Command for Man {
    const WORKS_INSIDE_STAGE: bool = true;

    fn run(&self, context: &Context) -> Result<u8> {
        let command_line = (context.command_line)();
        let mut page = Vec::new();

        let top = clap_mangen::Man::new(command_line.clone());
        top.render_title(&mut page)?;
        top.render_name_section(&mut page)?;
        top.render_synopsis_section(&mut page)?;
        top.render_options_section(&mut page)?;
        top.render_extra_section(&mut page)?;

        writeln!(page, ".SH COMMANDS")?;
        for command in command_line.get_subcommands() {
            write_command(&mut page, command)?;
        }
        io::stdout().write_all(&page)?;
        Ok(exit::SUCCESS)
    }
}

/// Writes the command's help as text that roff leaves as it is.
fn write_command(page: &mut Vec<u8>, command: &clap::Command) -> io::Result<()> {
    let name = command.get_name();
    let help = command
        .clone()
        .bin_name(format!("verisim {name}"))
        .disable_help_flag(true)
        .render_help();
    writeln!(page, ".SS {name}\n.nf")?;
    for line in help.to_string().lines() {
        let escaped = line.replace('\\', "\\e").replace('-', "\\-");
        writeln!(page, "\\&{escaped}")?;
    }
    writeln!(page, ".fi")
}
