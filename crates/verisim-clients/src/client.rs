//! Everything in which one agent client differs from another.

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};

use crate::error::Result;
use crate::event::{Event, Moment};
use crate::installed::InstalledHook;
use crate::profile::Profile;
use crate::rules::{Permission, Rules};
use crate::tool::Tool;

/// Reads a settings file: TOML if its name says so, and otherwise JSON. One that is missing is empty.
pub(crate) type ReadSettings = fn(&Path) -> Result<Value>;

/// Whether a client asks the user before a command that the gate will judge. The enum is closed, so that each case is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prompts {
    /// It does, unless the hook is [installed otherwise](crate::Program::without_prompts).
    Optional,
    /// It does not.
    Never,
    /// It does, and the hook cannot spare that and still apply the user's own rules.
    Always,
}

/// An agent client. A method has a default where the known clients agree, or where most have nothing to say.
pub(crate) trait Client: Debug + Sync {
    /// The name of its program, by which the user chooses it.
    fn name(&self) -> &'static str;

    /// What its makers call it.
    fn title(&self) -> &'static str;

    /// What it needs under `verisim record`.
    fn profile(&self) -> &'static Profile;

    /// Whether it asks before a rewritten command.
    fn prompts(&self) -> Prompts {
        Prompts::Always
    }

    /// What the user must know of it once the hooks are in, and no setting can mend.
    fn caveat(&self) -> Option<&'static str> {
        None
    }

    // Its events.

    /// Reads what it sends to a hook.
    fn read_event(&self, text: &str) -> serde_json::Result<Event> {
        serde_json::from_str(text)
    }

    /// Its name for the event that it sends at `moment`.
    fn event_name(&self, moment: Moment) -> &'static str;

    /// The tools that must be judged before they run.
    fn tools(&self) -> &'static [Tool];

    /// The directory in which it was started, if it tells its hooks.
    fn started_in(&self) -> Option<PathBuf> {
        None
    }

    /// The directories in which it has the agent keep plans, memories and scratch files. They are not judged.
    /// Where their names vary, the one that holds `path` is enough.
    fn scratch_directories(&self, _path: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Where it keeps what all conversations in `workspace` share, if that is not with this one's transcript.
    fn project_folder(&self, _workspace: &Path) -> Option<PathBuf> {
        None
    }

    /// Whether a shell call starts where the last one that succeeded has ended.
    fn keeps_directory(&self) -> bool {
        false
    }

    /// Whether it takes `apply_patch` for a shell command, though no shell has one.
    fn has_patch_command(&self) -> bool {
        false
    }

    /// The user's rules for shell commands, which the client can no longer apply once a command is rewritten.
    fn shell_rules(&self, _workspace: &Path, _read: ReadSettings) -> Result<Rules> {
        Ok(Rules::default())
    }

    // Its answers.

    /// Lets it go on as it meant to.
    fn proceed(&self) -> Value {
        json!({})
    }

    /// Keeps the tool from running, and tells the agent why.
    fn deny(&self, reason: &str) -> Value;

    /// Has it run `command` in place of the shell call in `event`.
    fn run_instead(&self, event: &Event, command: &str, permission: Permission) -> Value;

    /// Adds a remark to the result of a tool that has run. Unlike an answer before the tool, it can permit nothing.
    fn tell_agent(&self, remark: &str) -> Value {
        json!({"hookSpecificOutput": {
            "hookEventName": self.event_name(Moment::AfterTool),
            "additionalContext": remark,
        }})
    }

    /// Keeps the agent from stopping, and tells it why.
    fn send_back(&self, reason: &str) -> Value {
        json!({"decision": "block", "reason": reason})
    }

    /// Lets the agent stop, and shows the user a message.
    fn tell_user(&self, message: &str) -> Value {
        json!({"systemMessage": message})
    }

    // Its settings.

    /// The file for the hooks of all the user's workspaces. `None` if there is no home directory.
    fn user_hooks_file(&self) -> Option<PathBuf>;

    /// The file for the hooks of one workspace.
    fn workspace_hooks_file(&self, workspace: &Path) -> PathBuf;

    /// Every file in which it looks for hooks, the weakest first. `started_in` is a directory other than the
    /// workspace's top.
    fn settings_files(&self, workspace: Option<&Path>, started_in: Option<&Path>) -> Vec<PathBuf>;

    /// The entry in its settings that has it run `command` at `moment`. Before a tool, the entry must make it refuse
    /// the tool if the command fails.
    fn hook_entry(&self, moment: Moment, command: &str, timeout: Duration) -> Value;

    /// An entry's command, without what [`Client::hook_entry`] adds to it.
    fn hook_command<'a>(&self, entry: &'a Value) -> &'a str {
        entry["command"].as_str().unwrap_or_default()
    }

    /// Whether it refuses the tool if the hook of this entry fails.
    fn fails_closed(&self, entry: &Value) -> bool;

    /// What else would make it skip our hook, or keep our sandbox from starting, each with its remedy.
    fn problems(&self, hook: &InstalledHook<'_>, read: ReadSettings) -> Result<Vec<String>>;
}
