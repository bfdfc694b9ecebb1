//! Calls a hook as its client would, to see that it answers.

use std::env;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::{self, Command, Output, Stdio};
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::client::Client;
use crate::error::{Error, Result};
use crate::event::Moment;
use crate::tool::ToolKind;

/// Sends the hook's `command` a shell call, in a project of its own. The call itself is not run.
pub(super) fn run(client: &dyn Client, command: &str) -> Result<()> {
    let output = in_new_project(client, command).map_err(|error| {
        Error::new(format!(
            "the hook cannot be tried: {error}; check TMPDIR and that `sh` is there"
        ))
        .caused_by(error)
    })?;
    let answer: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let text = answer.to_string();
    // The user's own rules may deny every command.
    if output.status.success() && (text.contains(" exec --in ") || text.contains("\"deny\"")) {
        return Ok(());
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    Err(Error::new(format!(
        "the hook does not answer a shell call ({}: {:.300}); run `verisim doctor`",
        output.status,
        errors.trim()
    )))
}

fn in_new_project(client: &dyn Client, command: &str) -> io::Result<Output> {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let name = format!("verisim-trial-{}-{}", process::id(), time.as_nanos());
    let project = env::temp_dir().join(&name);
    DirBuilder::new().mode(0o700).create(&project)?;

    let mut tools = client.tools().iter();
    let shell = tools.find(|tool| matches!(tool.kind, ToolKind::Shell(_)));
    let event = json!({
        "session_id": name,
        "cwd": project.to_string_lossy(),
        "hook_event_name": client.event_name(Moment::BeforeTool),
        "tool_name": shell.map(|tool| tool.name),
        "tool_input": {"command": "true"},
    });
    let output = call(command, &project, &event);
    let _ = fs::remove_dir(&project);
    output
}

fn call(command: &str, project: &Path, event: &Value) -> io::Result<Output> {
    let mut hook = Command::new("sh")
        .args(["-c", command])
        .env("CLAUDE_PROJECT_DIR", project)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    if let Some(mut input) = hook.stdin.take() {
        // If the hook has ended without reading, its status says why.
        let _ = write!(input, "{event}");
    }
    hook.wait_with_output()
}
