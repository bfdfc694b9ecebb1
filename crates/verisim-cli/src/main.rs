//! The `verisim` command: a thin layer over `verisim-runtime`.
//!
//! `commands/` has one file for each command, with its arguments. A command calls the library, and hands the answer to
//! `render/`, which knows no command. The other files are what commands share.

mod args;
mod command;
mod commands;
mod error;
mod exit;
mod logging;
mod open;
mod planner;
mod render;
mod signals;

use std::env;
use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser};

use crate::args::Common;
use crate::command::Context;
use crate::commands::AnyCommand;
use crate::render::terminal::print_json_failure;

/// Runs an agent's commands on a stage, judges what they really did, and commits only what is safe.
/// Without a command, shows the status.
#[derive(Debug, Parser)]
#[command(name = "verisim", version, after_help = exit::HELP)]
struct Cli {
    #[command(flatten)]
    common: Common,
    #[command(subcommand)]
    command: Option<AnyCommand>,
}

fn main() -> ExitCode {
    let cli = match parse() {
        Ok(cli) => cli,
        Err(error) => return print_usage(&error),
    };
    let context = Context {
        common: cli.common,
        command_line,
    };
    ExitCode::from(cli.command.unwrap_or_default().execute(&context))
}

fn command_line() -> clap::Command {
    args::with_policy_option(Cli::command())
}

fn parse() -> Result<Cli, clap::Error> {
    // Defining every command takes a millisecond, which the two that run for each of an agent's steps are spared.
    let frequent =
        Common::augment_args(clap::Command::new("verisim")).subcommands(commands::frequent());
    let matches = match args::with_policy_option(frequent).try_get_matches() {
        Ok(matches) => matches,
        Err(_) => command_line().try_get_matches()?,
    };
    let mut cli = Cli::from_arg_matches(&matches)?;
    cli.common.policies = args::policies_in(&matches);
    Ok(cli)
}

fn print_usage(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    // `--help` and `--version` arrive here too.
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    let wants_json = env::args_os()
        .take_while(|argument| argument != "--")
        .any(|argument| argument == "--json");
    if wants_json {
        print_json_failure(error.render().to_string().trim());
    }
    ExitCode::from(exit::FAILED)
}
