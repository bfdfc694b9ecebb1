//! Codex CLI.

mod rules;
mod starlark;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::client::{Client, Prompts, ReadSettings};
use crate::error::Result;
use crate::event::{Event, Moment};
use crate::installed::InstalledHook;
use crate::paths;
use crate::profile::{self, Profile};
use crate::rules::{Permission, Rules};
use crate::tool::{Reading, ShellCall, Tool};

const PROFILE: Profile = Profile {
    credentials: &["~/.codex/auth.json", "$CODEX_HOME/auth.json"],
    variables: &["OPENAI_*", "CODEX_*"],
    hosts: &[
        "api.openai.com:443",
        "auth.openai.com:443",
        "chatgpt.com:443",
    ],
    endpoint_variables: &["OPENAI_BASE_URL"],
    own_files: &["~/.codex", "$CODEX_HOME", "%/codex-*", ".codex"],
    add_feedback,
};

const TOOLS: &[Tool] = &[
    Tool::shell("Bash", bash),
    Tool::reading("view_image", view_image),
    Tool::patching("apply_patch", patch_text),
];

const SYSTEM_FOLDER: &str = "/etc/codex";

const CANNOT_ASK: &str = "\
One of the user's `prompt` rules covers this command, or it is not valid bash. \
Codex cannot ask under hooks, so have the user run it.";
const NOT_TRUSTED: &str = "\
Codex silently skips a hook that is not trusted; start `codex`, and approve Verisim's with `/hooks`";
const HOOKS_OFF: &str = "`features.hooks` in config.toml makes Codex skip the hook; remove it";
const SANDBOX_ON: &str = "\
Verisim's sandbox cannot start inside Codex's; once the hook is trusted, \
set sandbox_mode = \"danger-full-access\" in config.toml";

#[derive(Debug)]
pub(super) struct Codex;

impl Client for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex CLI"
    }

    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn prompts(&self) -> Prompts {
        Prompts::Never
    }

    fn caveat(&self) -> Option<&'static str> {
        Some("a hook cannot have it ask, so a command that a `prompt` rule covers is refused")
    }

    fn event_name(&self, moment: Moment) -> &'static str {
        match moment {
            Moment::Start => "SessionStart",
            Moment::BeforeTool => "PreToolUse",
            Moment::AfterTool => "PostToolUse",
            Moment::Stop => "Stop",
        }
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    fn has_patch_command(&self) -> bool {
        true
    }

    fn shell_rules(&self, workspace: &Path, read: ReadSettings) -> Result<Rules> {
        let mut folders = vec![SYSTEM_FOLDER.into(), workspace.join(".codex")];
        folders.extend(home());
        let requirements = read(&Path::new(SYSTEM_FOLDER).join("requirements.toml"))?;
        rules::read(&folders, &requirements)
    }

    fn deny(&self, reason: &str) -> Value {
        // One field more, and Codex runs the tool.
        json!({"hookSpecificOutput": {
            "hookEventName": self.event_name(Moment::BeforeTool),
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }})
    }

    fn run_instead(&self, event: &Event, command: &str, permission: Permission) -> Value {
        if permission == Permission::Ask {
            return self.deny(CANNOT_ASK);
        }
        // With any decision but `allow`, or with none, Codex runs the original.
        json!({"hookSpecificOutput": {
            "hookEventName": self.event_name(Moment::BeforeTool),
            "updatedInput": event.input_with("command", command),
            "permissionDecision": "allow",
        }})
    }

    fn user_hooks_file(&self) -> Option<PathBuf> {
        Some(home()?.join("hooks.json"))
    }

    fn workspace_hooks_file(&self, workspace: &Path) -> PathBuf {
        workspace.join(".codex/hooks.json")
    }

    fn settings_files(&self, workspace: Option<&Path>, _: Option<&Path>) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.user_hooks_file());
        if let Some(workspace) = workspace {
            files.push(self.workspace_hooks_file(workspace));
        }
        files
    }

    fn hook_entry(&self, moment: Moment, command: &str, timeout: Duration) -> Value {
        let mut entry =
            json!({"type": "command", "command": command, "timeout": timeout.as_secs()});
        if moment == Moment::BeforeTool {
            entry["onFailure"] = "block".into();
        }
        entry
    }

    fn fails_closed(&self, entry: &Value) -> bool {
        entry["onFailure"] == "block"
    }

    fn problems(&self, hook: &InstalledHook<'_>, read: ReadSettings) -> Result<Vec<String>> {
        let user = match home() {
            Some(home) => read(&home.join("config.toml"))?,
            None => Value::Null,
        };
        let project = match hook.workspace {
            Some(workspace) => read(&workspace.join(".codex/config.toml"))?,
            None => Value::Null,
        };
        let setting = |pointer| project.pointer(pointer).or(user.pointer(pointer));

        let mut problems = Vec::new();
        if !is_trusted(hook, &user) {
            problems.push(NOT_TRUSTED.into());
        }
        if setting("/features/hooks") == Some(&json!(false)) {
            problems.push(HOOKS_OFF.into());
        }
        if setting("/sandbox_mode") != Some(&json!("danger-full-access")) {
            problems.push(SANDBOX_ON.into());
        }
        Ok(problems)
    }
}

fn add_feedback(arguments: &mut Vec<OsString>, text: &str) {
    // The value is TOML, which reads a JSON string as it is meant.
    let setting = format!("developer_instructions={}", json!(text));
    profile::insert_option(arguments, "-c", &setting);
}

fn home() -> Option<PathBuf> {
    match paths::from_variable("CODEX_HOME") {
        Some(moved) => Some(moved),
        None => Some(env::home_dir()?.join(".codex")),
    }
}

/// Codex notes in the user's own configuration which hooks have been approved, by their file and position.
fn is_trusted(hook: &InstalledHook<'_>, configuration: &Value) -> bool {
    let file = hook.file.display();
    let key = format!("{file}:pre_tool_use:{}:{}", hook.group, hook.index);
    let state = &configuration["hooks"]["state"][key];
    state["trusted_hash"].is_string() && state["enabled"] != false
}

/// Older versions leave the call's `workdir` out of the event's `cwd`. All of them start the shell there.
fn bash(event: &Event) -> Result<ShellCall<'_>> {
    let workdir = event.optional_text("workdir")?.map(Path::new);
    Ok(ShellCall {
        script: event.text("command")?,
        directory: workdir.filter(|path| path.is_absolute()).map(Into::into),
    })
}

fn view_image(event: &Event) -> Result<Vec<Reading>> {
    let path = paths::resolve(event.text("path")?, &event.cwd)?;
    Ok(vec![Reading::File(path)])
}

fn patch_text(event: &Event) -> Result<&str> {
    match event.optional_text("input")? {
        Some(patch) => Ok(patch),
        None => event.text("command"),
    }
}
