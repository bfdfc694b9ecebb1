//! Claude Code.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::client::{Client, ReadSettings};
use crate::error::{Error, Result};
use crate::event::{Event, Moment};
use crate::installed::{InstalledHook, Switch};
use crate::paths;
use crate::profile::{self, Profile};
use crate::rules::{Permission, Rule, Rules};
use crate::tool::{self, CellAction, CellEdit, Change, Reading, Tool};

const PROFILE: Profile = Profile {
    credentials: &["~/.claude/.credentials.json"],
    variables: &["ANTHROPIC_*", "CLAUDE_CODE_*"],
    hosts: &[
        "api.anthropic.com:443",
        "console.anthropic.com:443",
        "platform.claude.com:443",
        "claude.ai:443",
    ],
    endpoint_variables: &["ANTHROPIC_BASE_URL"],
    own_files: &[
        "~/.claude",
        "~/.claude.json*",
        "~/.claude.lock",
        "$CLAUDE_CONFIG_DIR",
        "~/.config/claude",
        "~/.config/anthropic",
        "~/.local/bin/claude",
        "~/.local/share/claude",
        "~/.local/state/claude",
        "~/.config/git/ignore",
        "%/claude-*",
        "%/cc-*",
        SHARED_SETTINGS,
        LOCAL_SETTINGS,
    ],
    add_feedback,
};

const TOOLS: &[Tool] = &[
    Tool::shell("Bash", tool::shell_command),
    Tool::shell("Monitor", tool::shell_command),
    Tool::reading("Read", read),
    Tool::reading("Grep", grep),
    Tool::writing("Write", file_path, tool::whole_content),
    Tool::writing("Edit", file_path, tool::one_replacement),
    Tool::writing("MultiEdit", file_path, multi_edit),
    Tool::writing("NotebookEdit", notebook_path, notebook_edit),
];

const SHARED_SETTINGS: &str = ".claude/settings.json";
const LOCAL_SETTINGS: &str = ".claude/settings.local.json";
const MANAGED_SETTINGS: &str = "/etc/claude-code/managed-settings.json";

const BACKGROUND_HINT: &str = "\
Verisim: this runs on a stage of its own, and its files and ports are not visible until it ends. \
For a server that later commands can reach, run `COMMAND > log 2>&1 &` in the foreground instead.";

#[derive(Debug)]
pub(super) struct Claude;

impl Client for Claude {
    fn name(&self) -> &'static str {
        "claude"
    }

    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn profile(&self) -> &'static Profile {
        &PROFILE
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

    fn started_in(&self) -> Option<PathBuf> {
        paths::from_variable("CLAUDE_PROJECT_DIR")
    }

    fn scratch_directories(&self, path: &Path) -> Vec<PathBuf> {
        let mut directories = Vec::new();
        if let Some(home) = home() {
            directories.extend(["plans", "projects", "todos"].map(|name| home.join(name)));
        }
        directories.extend(temporary_directory_around(path));
        directories
    }

    fn keeps_directory(&self) -> bool {
        true
    }

    fn shell_rules(&self, workspace: &Path, read: ReadSettings) -> Result<Rules> {
        let started_in = self.started_in().filter(|start| start != workspace);
        let mut rules = Rules::default();
        let mut is_managed = false;
        for file in self.settings_files(Some(workspace), started_in.as_deref()) {
            let settings = read(&file)?;
            let lists = &settings["permissions"];
            rules.deny.extend(bash_rules(&lists["deny"]));
            rules.ask.extend(bash_rules(&lists["ask"]));
            rules.allow.extend(bash_rules(&lists["allow"]));
            is_managed |= settings["allowManagedPermissionRulesOnly"] == true;
        }
        // An administrator has made the user's own `allow` void.
        if is_managed {
            rules.allow.clear();
        }
        Ok(rules)
    }

    fn deny(&self, reason: &str) -> Value {
        json!({"hookSpecificOutput": {
            "hookEventName": self.event_name(Moment::BeforeTool),
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }})
    }

    fn run_instead(&self, event: &Event, command: &str, permission: Permission) -> Value {
        let mut output = json!({
            "hookEventName": self.event_name(Moment::BeforeTool),
            "updatedInput": event.input_with("command", command),
        });
        match permission {
            Permission::Ask => output["permissionDecision"] = "ask".into(),
            Permission::Allow => output["permissionDecision"] = "allow".into(),
            Permission::Undecided => {}
        }
        if event.is_set("run_in_background") {
            output["additionalContext"] = BACKGROUND_HINT.into();
        }
        json!({"hookSpecificOutput": output})
    }

    fn user_hooks_file(&self) -> Option<PathBuf> {
        Some(home()?.join("settings.json"))
    }

    fn workspace_hooks_file(&self, workspace: &Path) -> PathBuf {
        // The hook names this machine's program, so it does not belong in the shared file.
        workspace.join(LOCAL_SETTINGS)
    }

    fn settings_files(&self, workspace: Option<&Path>, started_in: Option<&Path>) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.user_hooks_file());
        if let Some(workspace) = workspace {
            files.push(workspace.join(SHARED_SETTINGS));
            files.push(workspace.join(LOCAL_SETTINGS));
        }
        files.push(MANAGED_SETTINGS.into());
        if let Some(directory) = started_in {
            files.push(directory.join(SHARED_SETTINGS));
            files.push(directory.join(LOCAL_SETTINGS));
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

    fn problems(&self, hook: &InstalledHook<'_>, _: ReadSettings) -> Result<Vec<String>> {
        Ok(hook.check_switches(&[
            Switch::DisablesHooks("/disableAllHooks"),
            Switch::DisablesHooks("/allowManagedHooksOnly"),
            Switch::EnablesSandbox("/sandbox/enabled"),
        ]))
    }
}

fn add_feedback(arguments: &mut Vec<OsString>, text: &str) {
    profile::insert_option(arguments, "--append-system-prompt", text);
}

fn home() -> Option<PathBuf> {
    match paths::from_variable("CLAUDE_CONFIG_DIR") {
        Some(moved) => Some(moved),
        None => Some(env::home_dir()?.join(".claude")),
    }
}

/// The client's own directory, such as `/tmp/claude-1000`, if `path` is in one.
fn temporary_directory_around(path: &Path) -> Option<PathBuf> {
    let temporary = env::temp_dir();
    let name = path.strip_prefix(&temporary).ok()?.iter().next()?;
    let directory = temporary.join(name);
    // Anybody can put a link there.
    if !name.as_encoded_bytes().starts_with(b"claude-") || directory.is_symlink() {
        return None;
    }
    Some(directory)
}

/// The rules in one list of `permissions` that are about the shell.
fn bash_rules(list: &Value) -> impl Iterator<Item = Rule> {
    let entries = list.as_array().into_iter().flatten();
    entries.filter_map(Value::as_str).filter_map(bash_rule)
}

fn bash_rule(text: &str) -> Option<Rule> {
    let pattern = match text {
        "Bash" => "*",
        _ => text.strip_prefix("Bash(")?.strip_suffix(')')?,
    };
    // Both of these endings mean the command with or without further words.
    let patterns = match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => vec![start.into(), format!("{start} *")],
        None => vec![pattern.into()],
    };
    Some(Rule {
        text: text.into(),
        patterns,
    })
}

fn file_path(event: &Event) -> Result<PathBuf> {
    paths::resolve_with_home(event.text("file_path")?, &event.cwd)
}

fn notebook_path(event: &Event) -> Result<PathBuf> {
    paths::resolve_with_home(event.text("notebook_path")?, &event.cwd)
}

fn read(event: &Event) -> Result<Vec<Reading>> {
    Ok(vec![Reading::File(file_path(event)?)])
}

fn grep(event: &Event) -> Result<Vec<Reading>> {
    let directory = event.optional_text("path")?.unwrap_or_default();
    Ok(vec![Reading::Search {
        directory: paths::resolve_with_home(directory, &event.cwd)?,
        names: event.optional_text("glob")?.map(String::from),
    }])
}

fn multi_edit(event: &Event) -> Result<Change<'_>> {
    let Some(Value::Array(edits)) = event.tool_input.get("edits") else {
        return Err(Error::new("the tool's input has no `edits`"));
    };
    let mut replacements = Vec::new();
    for edit in edits {
        let Value::Object(edit) = edit else {
            return Err(Error::new("an edit is no object"));
        };
        replacements.push(tool::replacement(edit)?);
    }
    Ok(Change::Replacements(replacements))
}

fn notebook_edit(event: &Event) -> Result<Change<'_>> {
    let action = match event.optional_text("edit_mode")? {
        Some("insert") => CellAction::Insert,
        Some("delete") => CellAction::Delete,
        _ => CellAction::Replace,
    };
    Ok(Change::Cell(CellEdit {
        action,
        cell: event.optional_text("cell_id")?,
        source: event.optional_text("new_source")?,
    }))
}

#[cfg(test)]
mod tests {
    use super::bash_rule;

    #[test]
    fn each_form_of_a_bash_rule_is_read_and_other_tools_are_passed_over() {
        let patterns = |text| bash_rule(text).map(|rule| rule.patterns.join("|"));

        assert_eq!(patterns("Bash").unwrap(), "*");
        assert_eq!(patterns("Bash(ls)").unwrap(), "ls");
        assert_eq!(patterns("Bash(git push:*)").unwrap(), "git push|git push *");
        assert_eq!(patterns("Bash(rm *)").unwrap(), "rm|rm *");
        assert_eq!(patterns("Read(x)"), None);
    }
}
