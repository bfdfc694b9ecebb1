//! Replays each state directory that is named. Run it through `.ci/proof --replay`.

#![allow(clippy::print_stdout, clippy::print_stderr)]

use std::path::PathBuf;
use std::process::ExitCode;

use verisim_gate::printable;

fn main() -> ExitCode {
    let states: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    if states.is_empty() {
        eprintln!("usage: verisim-replay STATE-DIRECTORY...");
        return ExitCode::from(2);
    }
    let mut status = ExitCode::SUCCESS;
    for state in states {
        match verisim_replay::replay(&state) {
            Ok(report) => println!(
                "{}: accepted; events: {}, commits: {}, kept versions: {}",
                state.display(),
                report.events,
                report.commits,
                report.kept
            ),
            Err(error) => {
                println!("{}: {}", state.display(), printable(&error.to_string()));
                status = ExitCode::FAILURE;
            }
        }
    }
    status
}
