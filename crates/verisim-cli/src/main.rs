//! The `verisim` command: a thin layer over `verisim-runtime`.

mod args;
mod audit;
mod clients;
mod commands;
mod contracts;
mod diff;
mod evidence;
mod exec;
mod history;
mod manual;
mod mcp;
mod nested;
mod network;
mod outcome;
mod plans;
mod terminal;

use std::process::ExitCode;

use clap::Parser;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::args::Cli;
use crate::terminal::Screen;

/// Verisim could not do its job. A mistake on the command line is one such case, since a low status could
/// be taken for the command's own.
const FAILED: u8 = 125;
/// How a person or a client asks this program to stop.
const STOP_SIGNALS: [i32; 3] = [SIGHUP, SIGINT, SIGTERM];

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error),
    };
    ExitCode::from(commands::dispatch(&cli).unwrap_or_else(|error| {
        Screen::errors().failure(&error.to_string());
        if cli.common.json {
            print_failure(&error.to_string());
        }
        FAILED
    }))
}

fn usage(error: &clap::Error) -> ExitCode {
    let _ = error.print();
    if !error.use_stderr() {
        return ExitCode::SUCCESS;
    }
    if std::env::args_os()
        .take_while(|argument| argument != "--")
        .any(|argument| argument == "--json")
    {
        print_failure(error.render().to_string().trim());
    }
    ExitCode::from(FAILED)
}

fn print_failure(message: &str) {
    terminal::print_json(&serde_json::json!({"error": message, "committed": false}));
}
