//! Gemini CLI.

mod policies;

use std::env;
use std::ffi::OsString;
use std::fs;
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
use crate::rules::{Permission, Rules};
use crate::tool::{self, Reading, ShellCall, Tool};

const PROFILE: Profile = Profile {
    credentials: &[
        "~/.gemini/oauth_creds.json",
        "~/.gemini/gemini-credentials.json",
        "$GEMINI_CLI_HOME/.gemini/oauth_creds.json",
        "$GEMINI_CLI_HOME/.gemini/gemini-credentials.json",
        "$GOOGLE_APPLICATION_CREDENTIALS",
    ],
    variables: &[
        "GEMINI_*",
        "GOOGLE_API_KEY",
        "GOOGLE_APPLICATION_CREDENTIALS",
    ],
    hosts: &[
        "generativelanguage.googleapis.com:443",
        "cloudcode-pa.googleapis.com:443",
        "oauth2.googleapis.com:443",
    ],
    endpoint_variables: &["GOOGLE_GEMINI_BASE_URL"],
    own_files: &[
        "~/.gemini",
        "$GEMINI_CLI_HOME/.gemini",
        "%/gemini-*",
        WORKSPACE_SETTINGS,
    ],
    add_feedback,
};

const SHELL_TOOL: &str = "run_shell_command";
const TOOLS: &[Tool] = &[
    Tool::shell(SHELL_TOOL, run_shell_command),
    Tool::reading("read_file", read_file),
    Tool::reading("read_many_files", read_many_files),
    Tool::reading("grep_search", grep_search),
    Tool::reading("search_file_content", grep_search),
    Tool::writing("write_file", file_path, tool::whole_content),
    Tool::writing("replace", file_path, tool::one_replacement),
];

const WORKSPACE_SETTINGS: &str = ".gemini/settings.json";
const SYSTEM_SETTINGS: &str = "/etc/gemini-cli/settings.json";

/// The client has no setting for this, and runs the tool after most failures of a hook.
const OR_REFUSE: &str = " || { echo 'verisim: the hook failed' >&2; exit 2; }";

const CANNOT_ASK: &str = "\
One of the user's `ask_user` rules covers this command, or it is not valid bash. \
Nobody can be asked in this run, so have the user run it.";

const ONLY_LISTED: &str = "\
Gemini CLI is set to deny all commands but some, so it denies every rewritten one; take `run_shell_command(…)` out of \
`tools.allowed` and `tools.core`, and have its policies deny commands by name";

const PROMPT_FLAGS: [&str; 4] = ["-p", "--prompt", "-i", "--prompt-interactive"];

#[derive(Debug)]
pub(super) struct Gemini;

impl Client for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn profile(&self) -> &'static Profile {
        &PROFILE
    }

    fn event_name(&self, moment: Moment) -> &'static str {
        match moment {
            Moment::Start => "SessionStart",
            Moment::BeforeTool => "BeforeTool",
            Moment::AfterTool => "AfterTool",
            Moment::Stop => "AfterAgent",
        }
    }

    fn tools(&self) -> &'static [Tool] {
        TOOLS
    }

    fn started_in(&self) -> Option<PathBuf> {
        // It sets this for the sake of hooks that were written for Claude Code.
        paths::from_variable("CLAUDE_PROJECT_DIR")
    }

    fn scratch_directories(&self, _: &Path) -> Vec<PathBuf> {
        Vec::from_iter(home().map(|home| home.join("tmp")))
    }

    fn shell_rules(&self, workspace: &Path, read: ReadSettings) -> Result<Rules> {
        let mut settings = Vec::new();
        for file in self.settings_files(None, None) {
            settings.push(read(&file)?);
        }
        let start = self.started_in().unwrap_or(workspace.into());
        policies::read(&settings, &start, read)
    }

    fn deny(&self, reason: &str) -> Value {
        json!({"decision": "deny", "reason": reason})
    }

    fn run_instead(&self, event: &Event, command: &str, permission: Permission) -> Value {
        if permission == Permission::Ask && !is_interactive() {
            return self.deny(CANNOT_ASK);
        }
        let mut answer = json!({"hookSpecificOutput": {
            "hookEventName": self.event_name(Moment::BeforeTool),
            "tool_input": event.input_with("command", command),
        }});
        if permission == Permission::Ask {
            answer["decision"] = "ask".into();
        }
        answer
    }

    fn user_hooks_file(&self) -> Option<PathBuf> {
        Some(home()?.join("settings.json"))
    }

    fn workspace_hooks_file(&self, workspace: &Path) -> PathBuf {
        workspace.join(WORKSPACE_SETTINGS)
    }

    fn settings_files(&self, workspace: Option<&Path>, _: Option<&Path>) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.user_hooks_file());
        if let Some(workspace) = workspace {
            files.push(self.workspace_hooks_file(workspace));
        }
        files.push(SYSTEM_SETTINGS.into());
        files
    }

    fn hook_entry(&self, moment: Moment, command: &str, timeout: Duration) -> Value {
        let command = match moment {
            Moment::BeforeTool => format!("{command}{OR_REFUSE}"),
            _ => command.to_string(),
        };
        let milliseconds = timeout.as_secs() * 1000;
        json!({"type": "command", "command": command, "timeout": milliseconds})
    }

    fn hook_command<'a>(&self, entry: &'a Value) -> &'a str {
        whole_command(entry).trim_end_matches(OR_REFUSE)
    }

    fn fails_closed(&self, entry: &Value) -> bool {
        whole_command(entry).ends_with(OR_REFUSE)
    }

    fn problems(&self, hook: &InstalledHook<'_>, read: ReadSettings) -> Result<Vec<String>> {
        let mut problems = hook.check_switches(&[
            Switch::EnablesHooks("/hooksConfig/enabled"),
            Switch::EnablesHooks("/tools/enableHooks"),
            Switch::EnablesSandbox("/tools/sandbox"),
        ]);
        if admits_only_listed_commands(hook, read)? {
            problems.push(ONLY_LISTED.into());
        }
        if is_disabled(hook) {
            problems.push("the hook is disabled; enable it with `/hooks`".into());
        }
        if let Some(folder) = hook.workspace
            && !is_trusted(folder, hook, read)?
        {
            problems.push(format!(
                "Gemini CLI skips every hook in a folder that it does not trust, such as {folder:?}; \
                 start `gemini` there, and trust it with `/permissions`"
            ));
        }
        Ok(problems)
    }
}

fn add_feedback(arguments: &mut Vec<OsString>, text: &str) {
    profile::add_to_prompt(arguments, &PROMPT_FLAGS, text);
}

fn home() -> Option<PathBuf> {
    let parent = paths::from_variable("GEMINI_CLI_HOME").or_else(env::home_dir)?;
    Some(parent.join(".gemini"))
}

/// Whether the client can put a question. No event says so, and a hook's question ends a headless run without a word.
fn is_interactive() -> bool {
    let is_client = |word: &String| Path::new(word).file_stem() == Some("gemini".as_ref());
    let Some(client) =
        command_line::ancestors().find(|id| command_line::of(*id).iter().any(is_client))
    else {
        return false;
    };
    let is_terminal = |stream| {
        let device = fs::read_link(format!("/proc/{client}/fd/{stream}")).unwrap_or_default();
        let device = device.to_string_lossy();
        device.starts_with("/dev/pts/") || device.starts_with("/dev/tty")
    };
    let words = command_line::of(client);
    let has_prompt = |flag| !command_line::values(&words, flag).is_empty();
    is_terminal(0) && is_terminal(1) && !has_prompt("-p") && !has_prompt("--prompt")
}

fn whole_command(entry: &Value) -> &str {
    entry["command"].as_str().unwrap_or_default()
}

fn admits_only_listed_commands(hook: &InstalledHook<'_>, read: ReadSettings) -> Result<bool> {
    let settings: Vec<Value> = hook
        .settings
        .iter()
        .map(|settings| settings.value.clone())
        .collect();
    let names_a_command = |tool: &&str| {
        tool.strip_prefix(SHELL_TOOL)
            .is_some_and(|rest| rest.starts_with('('))
    };
    for settings in &settings {
        for list in ["allowed", "core"] {
            if policies::texts(&settings["tools"][list])
                .iter()
                .any(names_a_command)
            {
                return Ok(true);
            }
        }
    }
    let start = hook.workspace.unwrap_or(Path::new("/"));
    let rules = policies::read(&settings, start, read)?;
    Ok(rules.denies("verisim"))
}

/// `/hooks disable` lists a hook by its command, in a place that depends on the client's version.
fn is_disabled(hook: &InstalledHook<'_>) -> bool {
    for settings in hook.settings {
        for section in ["hooksConfig", "hooks"] {
            if let Value::Array(disabled) = &settings.value[section]["disabled"]
                && disabled.contains(&hook.entry["command"])
            {
                return true;
            }
        }
    }
    false
}

fn is_trusted(folder: &Path, hook: &InstalledHook<'_>, read: ReadSettings) -> Result<bool> {
    let is = |name, wanted| env::var(name).is_ok_and(|value| value == wanted);
    if is("GEMINI_RESTRICTED_MODE", "true") || is("GEMINI_CLI_TRUST_WORKSPACE", "false") {
        return Ok(false);
    }
    // A folder has no say in its own trust.
    let mut others = hook
        .settings
        .iter()
        .rev()
        .filter(|settings| settings.file != folder.join(WORKSPACE_SETTINGS));
    let feature =
        others.find_map(|settings| settings.value.pointer("/security/folderTrust/enabled"));
    if is("GEMINI_CLI_TRUST_WORKSPACE", "true") || feature == Some(&json!(false)) {
        return Ok(true);
    }

    let usual = home().map(|home| home.join("trustedFolders.json"));
    let Some(file) = paths::from_variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH").or(usual) else {
        return Ok(false);
    };
    let Value::Object(levels) = read(&file)? else {
        return Ok(false);
    };
    let is_about_folder = |(path, level): &(&String, &Value)| {
        let mut top = PathBuf::from(path);
        if *level == "TRUST_PARENT" {
            top.pop();
        }
        folder.starts_with(top.canonicalize().unwrap_or(top))
    };
    let nearest = levels
        .iter()
        .filter(is_about_folder)
        .max_by_key(|(path, _)| path.len());
    Ok(nearest.is_some_and(|(_, level)| level == "TRUST_FOLDER" || level == "TRUST_PARENT"))
}

fn resolve(text: &str, directory: &Path) -> Result<PathBuf> {
    let path = paths::resolve_with_home(text, directory)?;
    if would_respell(text, directory) {
        return Err(Error::new(format!(
            "Gemini CLI would take {text:.200?} for another path; \
             write it without `@`, `file://` and %-escapes, or use a command"
        )));
    }
    Ok(path)
}

/// The client decodes URLs, and drops a leading `@` unless a file has that name.
fn would_respell(text: &str, directory: &Path) -> bool {
    let top = text.split('/').next().unwrap_or_default();
    let drops_at_sign = top == "@" || (top.starts_with('@') && !directory.join(top).exists());
    let has_escape = text
        .as_bytes()
        .windows(3)
        .any(|bytes| bytes[0] == b'%' && bytes[1..].iter().all(u8::is_ascii_hexdigit));
    drops_at_sign || has_escape || text.starts_with("file://")
}

fn run_shell_command(event: &Event) -> Result<ShellCall<'_>> {
    // The event's own directory is always the workspace.
    let below = event.optional_text("dir_path")?.unwrap_or_default();
    Ok(ShellCall {
        script: event.text("command")?,
        directory: Some(event.cwd.join(below)),
    })
}

fn file_path(event: &Event) -> Result<PathBuf> {
    match event.first_text(&["file_path", "absolute_path"])? {
        Some(text) => resolve(text, &event.cwd),
        None => Err(Error::new("the tool's input has no text in `file_path`")),
    }
}

fn read_file(event: &Event) -> Result<Vec<Reading>> {
    Ok(vec![Reading::File(file_path(event)?)])
}

fn grep_search(event: &Event) -> Result<Vec<Reading>> {
    let names = if event.is_set("no_ignore") {
        Some("*")
    } else {
        event.first_text(&["include_pattern", "include"])?
    };
    let directory = event.first_text(&["dir_path", "path"])?.unwrap_or_default();
    Ok(vec![Reading::Search {
        directory: resolve(directory, &event.cwd)?,
        names: names.map(String::from),
    }])
}

fn read_many_files(event: &Event) -> Result<Vec<Reading>> {
    let mut readings = Vec::new();
    for field in ["include", "paths"] {
        let Some(Value::Array(globs)) = event.tool_input.get(field) else {
            continue;
        };
        for glob in globs {
            let Value::String(glob) = glob else {
                return Err(Error::new("a pattern is not text"));
            };
            readings.push(search_for(glob, &event.cwd)?);
        }
    }
    Ok(readings)
}

/// A search that starts where the glob's literal names end.
fn search_for(glob: &str, directory: &Path) -> Result<Reading> {
    let literal_bytes: usize = glob
        .split_inclusive('/')
        .take_while(|part| !part.contains(['*', '?', '[', '{', '(']))
        .map(str::len)
        .sum();
    let (literal, names) = glob.split_at(literal_bytes);
    let names = if names.is_empty() { "*" } else { names };
    Ok(Reading::Search {
        directory: resolve(literal, directory)?,
        names: Some(names.into()),
    })
}
