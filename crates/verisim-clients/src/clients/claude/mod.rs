//! Claude Code.

mod options;
mod permissions;

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::client::{Client, Prompts, ReadSettings};
use crate::error::{Error, Result};
use crate::event::{Event, Moment};
use crate::installed::{InstalledHook, Settings, Switch};
use crate::paths;
use crate::profile::{self, Profile};
use crate::rules::{Permission, Rules};
use crate::tool::{self, CellAction, CellEdit, Change, Reading, Tool};

const PROFILE: Profile = Profile {
    credentials: &[
        "~/.claude/.credentials.json",
        "$CLAUDE_CONFIG_DIR/.credentials.json",
    ],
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
const MANAGED_DROP_INS: &str = "/etc/claude-code/managed-settings.d";
/// What `--bare` and `--safe-mode` set.
const HOOKLESS_MODES: [&str; 2] = ["CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"];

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

    fn prompts(&self) -> Prompts {
        Prompts::Optional
    }

    fn caveat(&self) -> Option<&'static str> {
        Some("`--bare`, `--safe-mode` and `--restricted` skip hooks, so nothing is guarded then")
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

    fn project_folder(&self, workspace: &Path) -> Option<PathBuf> {
        let is_sign = |letter: char| !letter.is_ascii_alphanumeric();
        let name = workspace.to_string_lossy().replace(is_sign, "-");
        Some(home()?.join("projects").join(name))
    }

    fn keeps_directory(&self) -> bool {
        true
    }

    fn shell_rules(&self, workspace: &Path, read: ReadSettings) -> Result<Rules> {
        let started_in = self
            .started_in()
            .and_then(|start| start.canonicalize().ok());
        let start = started_in.as_deref().unwrap_or(workspace);
        let below = Some(start).filter(|start| *start != workspace);
        let mut all_settings = Vec::new();
        for file in self.settings_files(Some(workspace), below) {
            let value = read(&file)?;
            all_settings.push(Settings { file, value });
        }
        all_settings.extend(options::settings(start, read)?);
        Ok(permissions::read(&all_settings, start))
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
        if let Some(directory) = started_in {
            files.push(directory.join(SHARED_SETTINGS));
            files.push(directory.join(LOCAL_SETTINGS));
        }
        files.push(MANAGED_SETTINGS.into());
        files.extend(managed_drop_ins());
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
        let mut problems = hook.check_switches(&[
            Switch::DisablesHooks("/disableAllHooks"),
            Switch::DisablesHooks("/allowManagedHooksOnly"),
            Switch::DisablesHooks("/env/CLAUDE_CODE_SIMPLE"),
            Switch::DisablesHooks("/env/CLAUDE_CODE_SAFE_MODE"),
            Switch::EnablesSandbox("/sandbox/enabled"),
        ]);
        for name in HOOKLESS_MODES {
            if env::var_os(name).is_some_and(|value| value == "1" || value == "true") {
                problems.push(format!(
                    "the variable {name} makes the client skip the hook; unset it"
                ));
            }
        }
        if hook.entry["async"] == true || !hook.entry["if"].is_null() {
            problems.push("with `async` or `if`, the hook lets tools run unguarded; run `verisim install claude`".into());
        }
        if let Some(workspace) = hook.workspace {
            problems.extend(self.shell_rules(workspace, read)?.unusable);
        }
        Ok(problems)
    }
}

/// In the order in which the client reads them.
fn managed_drop_ins() -> Vec<PathBuf> {
    // The client runs as the same user, so it has no rules from a directory that cannot be listed.
    let mut files = paths::files_in(MANAGED_DROP_INS.as_ref(), "json").unwrap_or_default();
    files.retain(|file| {
        let name = file.file_name().unwrap_or_default();
        !name.as_encoded_bytes().starts_with(b".")
    });
    files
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
