//! `verisim exec`: stands in for the command, with its input, output, signals and exit status.

use verisim_runtime::{Action, Signals, Workspace};

use crate::args::Exec;
use crate::commands::Result;
use crate::outcome;
use crate::terminal::{Screen, print_json};

pub(crate) fn run(workspace: &Workspace, exec: &Exec, json: bool) -> Result<u8> {
    let action = exec
        .script
        .as_ref()
        .map_or_else(|| Action::program(&exec.arguments), Action::shell);
    let mut action = action.inherit_input().signals(&Signals::of_process()?);
    if !json {
        action = action.inherit_output();
    }
    if exec.dry_run {
        action = action.dry_run();
    }
    if let Some(limit) = exec.timeout {
        action = action.timeout(limit);
    }
    let start = exec.start.as_deref().map(std::path::absolute).transpose()?;
    if let Some(start) = &start {
        action = action.in_directory(start).without_carrying();
    }
    let outcome = workspace.run(action)?;
    if let Some((file, directory)) = exec
        .directory_to
        .as_ref()
        .zip(outcome.directory().or(start.as_deref()))
    {
        // The command is real by now, and the caller stays where it was.
        let _ = std::fs::write(file, directory.as_os_str().as_encoded_bytes());
    }
    if json {
        print_json(&outcome);
    } else {
        outcome::explain(&mut Screen::errors(), &outcome);
    }
    Ok(outcome::exit_status(&outcome))
}
