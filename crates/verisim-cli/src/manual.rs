//! Shell completions and the man page, made from the command line's own definition.

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;
use clap_mangen::Man;

use crate::args::Cli;
use crate::commands::Result;

pub(crate) fn completions(shell: Shell) -> Result<u8> {
    // The generator panics if its output is closed.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "verisim", &mut script);
    Ok(io::stdout().write_all(&script).map(|()| 0)?)
}

/// One page, with a part for each command.
pub(crate) fn man() -> Result<u8> {
    let (whole, mut page) = (Cli::command(), Vec::new());
    let man = Man::new(whole.clone());
    for section in [
        Man::render_title,
        Man::render_name_section,
        Man::render_synopsis_section,
        Man::render_options_section,
        Man::render_extra_section,
    ] {
        section(&man, &mut page)?;
    }
    writeln!(page, ".SH COMMANDS")?;
    for command in whole.get_subcommands() {
        let help = command
            .clone()
            .bin_name(format!("verisim {}", command.get_name()))
            .disable_help_flag(true)
            .render_help();
        writeln!(page, ".SS {}\n.nf", command.get_name())?;
        help.to_string().lines().try_for_each(|line| {
            writeln!(page, "\\&{}", line.replace('\\', "\\e").replace('-', "\\-"))
        })?;
        writeln!(page, ".fi")?;
    }
    Ok(io::stdout().write_all(&page).map(|()| 0)?)
}
