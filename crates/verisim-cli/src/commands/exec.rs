//! `verisim exec`: stands in for the command, with its input, output, signals and exit status.

use std::ffi::{OsStr, OsString};
use std::mem::ManuallyDrop;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{self, Path, PathBuf};
use std::process::{self, Stdio};
use std::time::Duration;
use std::{fs, io};

use clap::Args;
use clap::builder::{OsStringValueParser, TypedValueParser};
use serde_json::json;
use verisim_runtime::{Action, Signals, is_inside_stage};

use crate::args::{self, Common};
use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::outcome;
use crate::render::terminal::{Screen, print_json};
use crate::{exit, open};

// As a shell gives them.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;
const KILLED_BY_SIGNAL: i32 = 128;

/// Stage a command, judge its effects, and commit them if they are safe
#[derive(Debug, Args)]
#[command(after_help = exit::HELP)]
pub(crate) struct Exec {
    /// A bash script
    #[arg(short = 'c', value_name = "SCRIPT", allow_hyphen_values = true)]
    #[arg(required_unless_present = "arguments", conflicts_with = "arguments")]
    script: Option<OsString>,
    /// Judge the command, and keep nothing of it
    #[arg(long)]
    dry_run: bool,
    /// Judge the command, commit nothing, and keep its change for `approve`
    #[arg(long, conflicts_with = "dry_run")]
    keep: bool,
    /// Give this command alone a variable
    #[arg(long = "env", value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(variable))]
    variables: Vec<(OsString, OsString)>,
    /// Kill the command after this long, and commit nothing
    #[arg(long, value_name = "SECONDS", value_parser = args::seconds)]
    timeout: Option<Duration>,
    /// Start here, and neither take nor leave the task's directory and variables
    #[arg(long = "in", value_name = "DIR")]
    start: Option<PathBuf>,
    /// Write the directory in which the script ended to this file
    #[arg(long, value_name = "FILE", requires = "start")]
    directory_to: Option<PathBuf>,
    /// A program and its arguments, after `--`
    #[arg(trailing_var_arg = true, value_name = "ARGV")]
    arguments: Vec<OsString>,
}

impl Command for Exec {
    const WORKS_INSIDE_STAGE: bool = true;

    fn run(&self, context: &Context) -> Result<u8> {
        if is_inside_stage() {
            self.run_directly(&context.common)
        } else {
            self.run_on_stage(&context.common)
        }
    }
}

impl Exec {
    fn run_on_stage(&self, common: &Common) -> Result<u8> {
        // Exiting closes it sooner than dropping would.
        let workspace = ManuallyDrop::new(open::workspace(common)?);
        let start = match &self.start {
            Some(directory) => Some(path::absolute(directory)?),
            None => None,
        };
        let outcome = workspace.run(self.action(start.as_deref(), common)?)?;

        if let Some(file) = &self.directory_to
            && let Some(directory) = outcome.directory().or(start.as_deref())
        {
            // The command is real by now. If this fails, the caller merely stays where it was.
            let _ = fs::write(file, directory.as_os_str().as_encoded_bytes());
        }
        if common.json {
            print_json(&outcome);
        } else {
            outcome::explain(&mut Screen::errors(), &outcome);
        }
        Ok(exit::of_outcome(&outcome))
    }

    fn action(&self, start: Option<&Path>, common: &Common) -> Result<Action> {
        let action = match &self.script {
            Some(script) => Action::shell(script),
            None => Action::program(&self.arguments),
        };
        let mut action = action.inherit_input().signals(&Signals::of_process()?);
        if !common.json {
            action = action.inherit_output();
        }
        if self.dry_run {
            action = action.dry_run();
        }
        if self.keep {
            action = action.keep();
        }
        for (name, value) in &self.variables {
            action = action.env(name, value);
        }
        if let Some(limit) = self.timeout {
            action = action.timeout(limit);
        }
        if let Some(start) = start {
            action = action.in_directory(start).without_carrying();
        }
        Ok(action)
    }

    /// Inside a stage the command is simply run, since that stage will judge it.
    fn run_directly(&self, common: &Common) -> Result<u8> {
        if self.dry_run || self.keep {
            return Err(
                "there can be no dry run inside a stage, and nothing can be kept there; run it for real, or outside".into(),
            );
        }
        let mut words = self.command_line().into_iter();
        let program = words.next().unwrap_or_default();
        let mut command = process::Command::new(&program);
        command
            .args(words)
            .envs(self.variables.clone())
            .current_dir(self.start.as_deref().unwrap_or(common.start()));

        if common.json {
            let output = command
                .stdin(Stdio::inherit())
                .output()
                .map_err(|error| format!("cannot run {program:?}: {error}"))?;
            return Ok(self.print_as_outcome(&output));
        }
        // This returns only if the program cannot be started.
        let error = command.exec();
        Screen::errors().failure(&format!("cannot run {program:?}: {error}"));
        match error.kind() {
            io::ErrorKind::NotFound => Ok(NOT_FOUND),
            _ => Ok(NOT_EXECUTABLE),
        }
    }

    fn command_line(&self) -> Vec<OsString> {
        let mut words = Vec::new();
        if let Some(limit) = self.timeout {
            let seconds = limit.as_secs_f64().to_string();
            words.extend(["timeout", "-k2", &seconds].map(OsString::from));
        }
        if let Some(script) = &self.script {
            words.extend(["bash", "-c", "--"].map(OsString::from));
            words.push(script.clone());
        }
        words.extend_from_slice(&self.arguments);
        words
    }

    /// Prints the JSON that a staged command would give, and returns the exit status.
    fn print_as_outcome(&self, output: &process::Output) -> u8 {
        let code = match output.status.signal() {
            Some(signal) => KILLED_BY_SIGNAL + signal,
            None => output.status.code().unwrap_or_default(),
        };
        let code = code as u8;
        let has_timed_out = code == exit::TIMED_OUT && self.timeout.is_some();
        print_json(&json!({
            "id": "",
            "verdict": "safe",
            "committed": true,
            "exit_code": code,
            "state": if has_timed_out { "timed_out" } else { "committed" },
            "stdout": String::from_utf8_lossy(&output.stdout),
            "stderr": String::from_utf8_lossy(&output.stderr),
            "output_truncated": false,
            "effects": [],
            "findings": [{
                "rule": "outer-stage",
                "severity": "safe",
                "message": "This ran inside a stage, which judges its effects when the whole work ends.",
                "paths": [],
            }],
        }));
        code
    }
}

fn variable(text: OsString) -> std::result::Result<(OsString, OsString), &'static str> {
    let mut parts = text
        .as_bytes()
        .splitn(2, |byte| *byte == b'=')
        .map(OsStr::from_bytes);
    match (parts.next(), parts.next()) {
        (Some(name), Some(value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write it as NAME=VALUE"),
    }
}
