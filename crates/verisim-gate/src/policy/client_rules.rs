//! What the user has told an agent client about paths, and how much of that the sandbox and the gate enforce.
//!
//! People deny `node_modules` or a lock file to keep the agent's eyes and hands off it, and still expect `npm test` and
//! `npm install` to work. So what tools themselves need is left out here. The hook refuses a command that names it,
//! which is all that the client did.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Disposable, PathRule, Policy, Zone, defaults, secret_names};

const REPOSITORIES: [&str; 3] = [".git", ".hg", ".jj"];
/// Builds and tests read these, though they may be in version control.
const READ_BY_TOOLS: [&str; 2] = ["vendor", "coverage"];
const LOCK_FILE_ENDINGS: [&str; 5] = [".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum"];
const SYSTEM_DIRECTORIES: [&str; 9] = [
    "/bin", "/etc", "/lib", "/lib64", "/opt", "/run", "/sbin", "/usr", "/var",
];
/// The sandbox has its own.
const KERNEL_DIRECTORIES: [&str; 3] = ["/dev", "/proc", "/sys"];

/// The paths that an agent client's own settings close or open to its agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClientRules {
    /// Commands may not read these.
    pub unreadable: Vec<PathRule>,
    /// Commands may not change these.
    pub unwritable: Vec<PathRule>,
    /// The agent works in these too.
    pub directories: Vec<PathBuf>,
    /// The client's folders about this project or conversation. Those about others stay closed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_folders: Vec<PathBuf>,
}

impl Policy {
    /// Enforces what `rules` deny. Their directories are for the caller to [add](Policy::add_root).
    pub fn deny(&mut self, rules: &ClientRules) {
        for rule in &rules.unreadable {
            // A search for what would not be hidden is time lost at every command.
            let end = rule.literal_end().unwrap_or_default();
            if !is_repository(end) && !is_output_directory(end) && !is_lock_file(end) {
                self.unreadable.push(rule.clone());
            }
        }
        self.unwritable.extend_from_slice(&rules.unwritable);
    }

    /// The same policy without what was [denied](Policy::deny).
    pub fn without_denials(&self) -> Self {
        Self {
            unreadable: Vec::new(),
            unwritable: Vec::new(),
            ..self.clone()
        }
    }

    /// The client's rules against reading. They hide only files that exist, so a command may still make one.
    pub fn unreadable(&self) -> &[PathRule] {
        &self.unreadable
    }

    /// Whether `rule` has the sandbox hide `path`.
    pub fn conceals(&self, rule: &PathRule, path: &Path, is_directory: bool) -> bool {
        let holds_a_root = self.roots.iter().any(|root| root.starts_with(path));
        rule.matches(path)
            && !holds_a_root
            && !self.is_needed_by_every_command(path)
            && !self.is_read_by_tools(rule, path, is_directory)
    }

    /// Whether the search for what `rule` [conceals](Policy::conceals) enters `directory`.
    pub fn searches(&self, rule: &PathRule, directory: &Path) -> bool {
        if !rule.may_match_below(directory) || self.is_read_by_tools(rule, directory, true) {
            return false;
        }
        // No command can wait for a search of the whole disk, or of all the home directory.
        let is_boundless = rule.has_any_depth() && self.is_needed_by_every_command(&rule.anchor());
        if !is_boundless || self.zone(directory).0 == Zone::Inside {
            return true;
        }
        let mut tops = self
            .roots
            .iter()
            .chain(&self.places.home)
            .chain([&self.places.workspace]);
        tops.any(|top| top.starts_with(directory))
    }

    /// The client's rule that keeps `path` from changing.
    pub(crate) fn rule_against_changing(
        &self,
        path: &Path,
        is_directory: bool,
    ) -> Option<&PathRule> {
        let mut rules = self.unwritable.iter();
        rules.find(|rule| rule.covers(path) && !self.belongs_to_tools(rule, path, is_directory))
    }

    fn is_needed_by_every_command(&self, path: &Path) -> bool {
        let places = &self.places;
        let mut places = places
            .temporary
            .iter()
            .chain(&places.home)
            .chain([&places.workspace]);
        places.any(|place| place.starts_with(path))
            || SYSTEM_DIRECTORIES.iter().any(|system| path == *system)
    }

    fn is_read_by_tools(&self, rule: &PathRule, path: &Path, is_directory: bool) -> bool {
        let name = path.file_name().unwrap_or_default();
        let is_dependency = is_directory
            && !rule.leads_through(name)
            && READ_BY_TOOLS.iter().any(|known| name == *known);
        // It is in version control, where git would fail on it and `git show` would read it.
        let is_template = rule.literal_end().is_none() && secret_names::is_template(name);
        let is_kernels = self.zone(path).0 == Zone::Elsewhere
            && KERNEL_DIRECTORIES.iter().any(|top| path.starts_with(top));
        is_dependency
            || is_template
            || is_kernels
            || self.belongs_to_tools(rule, path, is_directory)
    }

    fn belongs_to_tools(&self, rule: &PathRule, path: &Path, is_directory: bool) -> bool {
        let relative = path.strip_prefix(self.zone(path).1).unwrap_or(path);
        if relative.iter().any(is_repository) {
            return true;
        }
        // A rule such as `dist/key.pem` means that very file.
        let is_singled_out =
            |name: &OsStr| rule.literal_end().is_some() && rule.leads_through(name);
        let mut directories = relative.iter();
        if !is_directory && let Some(file) = directories.next_back() {
            let is_swept_up = rule.literal_end().is_none() && is_output_file(file);
            if is_swept_up || is_lock_file(file) {
                return true;
            }
        }
        if self.is_cache(path) && !relative.iter().any(is_singled_out) {
            return true;
        }
        directories.any(|name| is_output_directory(name) && !is_singled_out(name))
    }
}

fn is_repository(name: &OsStr) -> bool {
    REPOSITORIES.iter().any(|known| name == *known)
}

fn is_output_directory(name: &OsStr) -> bool {
    let kind = defaults::disposable(name.as_ref(), true);
    matches!(kind, Disposable::Yes | Disposable::UnlessSource)
}

fn is_output_file(name: &OsStr) -> bool {
    name.as_encoded_bytes().ends_with(b".log")
        || defaults::disposable(name.as_ref(), false) != Disposable::No
}

fn is_lock_file(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    LOCK_FILE_ENDINGS
        .iter()
        .any(|ending| name.ends_with(ending.as_bytes()))
}
