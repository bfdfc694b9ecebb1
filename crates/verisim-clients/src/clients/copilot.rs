//! GitHub Copilot CLI. Under Claude Code's names for events it uses Claude Code's names for tools, with its own inputs.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::client::{Client, ReadSettings};
use crate::command_line;
use crate::error::{Error, Result};
use crate::event::{Event, Moment};
use crate::installed::{InstalledHook, Switch};
use crate::paths;
use crate::profile::{self, Profile};
use crate::rules::{Pattern, Permission, Rule, Rules};
use crate::tool::{self, Change, Reading, Replacement, Tool};

const PROFILE: Profile = Profile {
    credentials: &["~/.copilot/config.json", "$COPILOT_HOME/config.json"],
    variables: &["COPILOT_*"],
    hosts: &["api.githubcopilot.com:443", "*.githubcopilot.com:443"],
    endpoint_variables: &["COPILOT_PROVIDER_BASE_URL"],
    own_files: &[
        "~/.copilot",
        "$COPILOT_HOME",
        "~/.cache/copilot",
        "~/.cache/Microsoft/DeveloperTools/deviceid",
        "%/copilot-*",
    ],
    add_feedback,
};

const TOOLS: &[Tool] = &[
    Tool::shell("Bash", tool::shell_command),
    Tool::reading("Read", view),
    Tool::reading("Grep", grep),
    Tool::writing("Write", path, create),
    Tool::writing("Edit", path, edit),
    Tool::patching(APPLY_PATCH, patch_text),
];

const APPLY_PATCH: &str = "apply_patch";
const UNREADABLE: &str =
    "This is not valid bash, so the user's rules cannot be held against it; mend it.";
const PROMPT_FLAGS: [&str; 4] = ["-p", "--prompt", "-i", "--interactive"];

#[derive(Debug)]
pub(super) struct Copilot;

impl Client for Copilot {
    fn name(&self) -> &'static str {
        "copilot"
    }

    fn title(&self) -> &'static str {
        "GitHub Copilot CLI"
    }

    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn read_event(&self, text: &str) -> serde_json::Result<Event> {
        let mut event: Value = serde_json::from_str(text)?;
        // A patch comes as an `Edit` whose whole input is its text.
        if let Some(patch) = event["tool_input"].as_str() {
            event["tool_input"] = json!({ "input": patch });
            event["tool_name"] = APPLY_PATCH.into();
        }
        serde_json::from_value(event)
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

    fn scratch_directories(&self, _: &Path) -> Vec<PathBuf> {
        Vec::from_iter(home().map(|home| home.join("session-state")))
    }

    fn shell_rules(&self, _: &Path, _: ReadSettings) -> Result<Rules> {
        let mut rules = Rules::default();
        for list in command_line::values_above("--deny-tool") {
            let texts = command_line::split_rules(&list);
            rules.deny.extend(texts.into_iter().filter_map(shell_rule));
        }
        Ok(rules)
    }

    fn deny(&self, reason: &str) -> Value {
        json!({"permissionDecision": "deny", "permissionDecisionReason": reason})
    }

    fn run_instead(&self, event: &Event, command: &str, permission: Permission) -> Value {
        if permission == Permission::Ask {
            // Its rules only deny, so the doubt is about the script.
            return self.deny(UNREADABLE);
        }
        json!({"hookSpecificOutput": {
            "hookEventName": self.event_name(Moment::BeforeTool),
            "updatedInput": event.input_with("command", command),
        }})
    }

    fn tell_agent(&self, remark: &str) -> Value {
        json!({ "additionalContext": remark })
    }

    fn user_hooks_file(&self) -> Option<PathBuf> {
        Some(home()?.join("hooks/verisim.json"))
    }

    fn workspace_hooks_file(&self, workspace: &Path) -> PathBuf {
        workspace.join(".github/hooks/verisim.json")
    }

    fn settings_files(&self, workspace: Option<&Path>, _: Option<&Path>) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.user_hooks_file());
        files.extend(home().map(|home| home.join("settings.json")));
        if let Some(workspace) = workspace {
            files.push(self.workspace_hooks_file(workspace));
            files.push(workspace.join(".github/copilot/settings.json"));
            files.push(workspace.join(".github/copilot/settings.local.json"));
        }
        files
    }

    fn hook_entry(&self, _: Moment, command: &str, timeout: Duration) -> Value {
        json!({"type": "command", "command": command, "timeout": timeout.as_secs()})
    }

    fn fails_closed(&self, _: &Value) -> bool {
        true
    }

    fn problems(&self, hook: &InstalledHook<'_>, read: ReadSettings) -> Result<Vec<String>> {
        let mut problems = hook.check_switches(&[
            Switch::DisablesHooks("/disableAllHooks"),
            Switch::EnablesSandbox("/sandbox/enabled"),
        ]);
        if let Some(workspace) = hook.workspace
            && hook.file == self.workspace_hooks_file(workspace)
            && !is_trusted(workspace, read)?
        {
            problems.push("the client skips a project's hooks until you trust its folder; start `copilot` there".into());
        }
        Ok(problems)
    }
}

fn add_feedback(arguments: &mut Vec<OsString>, text: &str) {
    profile::add_to_prompt(arguments, &PROMPT_FLAGS, text);
}

fn home() -> Option<PathBuf> {
    match paths::from_variable("COPILOT_HOME") {
        Some(moved) => Some(moved),
        None => Some(env::home_dir()?.join(".copilot")),
    }
}

/// The client compares a command's name and subcommand alone, so a rule covers further words with or without `:*`.
fn shell_rule(text: &str) -> Option<Rule> {
    let command = text.strip_prefix("shell(")?.strip_suffix(')')?;
    let words = command.strip_suffix(":*").unwrap_or(command);
    let mut patterns = vec![Pattern::words(words)];
    if let Some((program, rest)) = words.split_once(' ') {
        // As in `git -C sub push`.
        let after_options = format!("{program} -* {rest}");
        patterns.push(Pattern::Wildcards(format!("{after_options} *")));
        patterns.push(Pattern::Wildcards(after_options));
    }
    Some(Rule::new(text, patterns))
}

fn is_trusted(workspace: &Path, read: ReadSettings) -> Result<bool> {
    let Some(home) = home() else {
        return Ok(false);
    };
    let configuration = read(&home.join("config.json"))?;
    let folders = configuration["trustedFolders"]
        .as_array()
        .into_iter()
        .flatten();
    Ok(folders
        .filter_map(Value::as_str)
        .any(|folder| workspace.starts_with(folder)))
}

fn path(event: &Event) -> Result<PathBuf> {
    paths::resolve_with_home(event.text("path")?, &event.cwd)
}

fn view(event: &Event) -> Result<Vec<Reading>> {
    Ok(vec![Reading::File(path(event)?)])
}

fn grep(event: &Event) -> Result<Vec<Reading>> {
    let here = json!(".");
    let input = &event.tool_input;
    let directories = match input.get("paths").or(input.get("path")) {
        Some(Value::Array(list)) if !list.is_empty() => list.iter().collect(),
        None | Some(Value::Null | Value::Array(_)) => vec![&here],
        Some(one) => vec![one],
    };
    let mut readings = Vec::new();
    for directory in directories {
        // The client would read a text that looks like a list as one.
        let Some(text) = directory.as_str().filter(|text| !text.starts_with('[')) else {
            return Err(Error::new(
                "the tool's `paths` is not a path or a list of paths",
            ));
        };
        readings.push(Reading::Search {
            directory: paths::resolve_with_home(text, &event.cwd)?,
            names: event.optional_text("glob")?.map(String::from),
        });
    }
    Ok(readings)
}

fn create(event: &Event) -> Result<Change<'_>> {
    Ok(Change::Content(event.text("file_text")?))
}

fn edit(event: &Event) -> Result<Change<'_>> {
    Ok(Change::Replacements(vec![Replacement {
        old: event.text("old_str")?,
        new: event.optional_text("new_str")?.unwrap_or_default(),
    }]))
}

fn patch_text(event: &Event) -> Result<&str> {
    event.text("input")
}
