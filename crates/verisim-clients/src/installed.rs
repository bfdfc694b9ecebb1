//! Our hook as it was found in a client's settings, for the client to find fault with.

use std::path::{Path, PathBuf};

use serde_json::Value;

const SKIPS_HOOK: &str = "makes the client skip the hook";
const NESTS_SANDBOX: &str = "starts the client's own sandbox, in which Verisim's cannot start";

/// The hook that runs before a tool.
#[derive(Debug)]
pub(crate) struct InstalledHook<'a> {
    pub(crate) workspace: Option<&'a Path>,
    /// All of the client's settings, the weakest first.
    pub(crate) settings: &'a [Settings],
    /// The file that holds the hook.
    pub(crate) file: &'a Path,
    /// The index of its group among the event's.
    pub(crate) group: usize,
    /// Its index in that group.
    pub(crate) index: usize,
    /// The group's pattern for the names of tools.
    pub(crate) matcher: &'a str,
    pub(crate) entry: &'a Value,
}

/// The content of one settings file.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) file: PathBuf,
    pub(crate) value: Value,
}

/// A setting that can defeat the hook, by its JSON pointer.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Switch {
    DisablesHooks(&'static str),
    EnablesHooks(&'static str),
    EnablesSandbox(&'static str),
}

impl InstalledHook<'_> {
    /// A problem for each of these switches that stands the wrong way.
    pub(crate) fn check_switches(&self, switches: &[Switch]) -> Vec<String> {
        let mut problems = Vec::new();
        for switch in switches {
            let (pointer, harmful_state, harm) = match *switch {
                Switch::DisablesHooks(pointer) => (pointer, true, SKIPS_HOOK),
                Switch::EnablesHooks(pointer) => (pointer, false, SKIPS_HOOK),
                Switch::EnablesSandbox(pointer) => (pointer, true, NESTS_SANDBOX),
            };
            let Some((value, file)) = self.strongest(pointer) else {
                continue;
            };
            let is_on = *value != false && !value.is_null() && value != "" && value != "0";
            if is_on == harmful_state {
                let name = pointer.trim_start_matches('/').replace('/', ".");
                problems.push(format!("`{name}` in {file:?} {harm}; remove it"));
            }
        }
        problems
    }

    /// The value of a setting that counts, and the file that sets it.
    fn strongest(&self, pointer: &str) -> Option<(&Value, &Path)> {
        for settings in self.settings.iter().rev() {
            if let Some(value) = settings.value.pointer(pointer) {
                return Some((value, &settings.file));
            }
        }
        None
    }
}
