//! Rewrites a shell call so that it runs through the gate, where and as the client would have run it.

use serde_json::{Value, json};

use super::hook::Call;
use super::permissions::{self, Ruling};
use super::{Client, own_command, quoted, quoted_path, settings};
use crate::commands::Result;

/// The words with which a script can end in another directory.
const MOVING: [&str; 6] = ["cd", "pushd", "popd", "source", ".", "eval"];
const APART: &str = "Verisim: this runs on a stage of its own, and its files and ports are not visible until it ends. \
                     For a server that later commands can reach, run `COMMAND > log 2>&1 &` in the foreground instead.";

pub(super) fn is_shell(tool: &str) -> bool {
    ["Bash", "Monitor", "run_shell_command"].contains(&tool)
}

pub(super) fn rewrite(call: &Call<'_>) -> Result<Value> {
    let (script, workspace) = (call.event.text("command")?, call.workspace()?);
    if script.contains('\0') {
        return Err("the command has a NUL byte".into());
    }
    let start = call
        .event
        .cwd
        .join(call.event.optional("dir_path")?.unwrap_or_default());
    let exec = format!(
        "{} -C {} --task={} exec --in {}",
        own_command(call.common)?,
        quoted_path(workspace.root())?,
        quoted(call.task()),
        quoted_path(&start.components().collect::<std::path::PathBuf>())?,
    );
    let mut words =
        script.split(|letter: char| letter.is_whitespace() || ";&|(){}".contains(letter));
    let command = match call.client == Client::Claude && words.any(|word| MOVING.contains(&word)) {
        // Claude Code keeps the directory in which a command that succeeds has ended.
        true => format!(
            "{{ verisim_directory=$({exec} --directory-to /dev/fd/3 -c {} 3>&1 >&4); }} 4>&1 && cd -- \"${{verisim_directory:-.}}\"",
            quoted(script)
        ),
        false => format!("{exec} -c {}", quoted(script)),
    };
    let mut input = call.event.tool_input.clone();
    input.insert("command".into(), command.into());
    let mut output = json!({"hookEventName": "PreToolUse", "updatedInput": input});
    match call.client {
        Client::Gemini => output = json!({"hookEventName": "BeforeTool", "tool_input": input}),
        // Without this, Codex runs the original.
        Client::Codex => output["permissionDecision"] = "allow".into(),
        Client::Claude => {
            let mut files = settings::all_of(Client::Claude, Some(workspace.root()));
            let start = call.project().filter(|start| start != workspace.root());
            files.extend(start.iter().flat_map(|start| settings::of_claude_in(start)));
            let settings = files
                .iter()
                .map(|file| settings::value(file))
                .collect::<Result<Vec<_>>>()?;
            match permissions::ruling(script, &settings) {
                Ruling::Deny(rule) => {
                    return Ok(call.deny(&format!("The user's rule {rule} denies this command.")));
                }
                Ruling::Ask => output["permissionDecision"] = "ask".into(),
                Ruling::Allow => output["permissionDecision"] = "allow".into(),
                Ruling::None => {}
            }
            if call.event.is_set("run_in_background") {
                output["additionalContext"] = APART.into();
            }
        }
    }
    Ok(json!({ "hookSpecificOutput": output }))
}
