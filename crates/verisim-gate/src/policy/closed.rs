//! Closes the dot-files and application folders in home, but for those that are known to be harmless.
//!
//! Any tool may keep a login there, and no table can name them all.

use std::path::{Path, PathBuf};

use super::harmless::{HARMLESS, LOGINS, PLACE_VARIABLES, PROGRAM_PARTS, SETTINGS, TRANSCRIPTS};
use super::pattern::is_within;
use super::{Pattern, Policy, Zone, defaults};

/// The one application folder whose name has no dot.
const SNAP: &str = "snap";
/// The directories that a variable can move, each with its usual place in home.
const MOVABLE: [(&str, &str); 3] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

/// How much of a dot-file or an application folder commands may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Openness {
    /// All of it.
    Open,
    /// Something below it.
    Partly,
    /// Nothing.
    Closed,
}

impl Policy {
    /// Whether commands do not find `path`, since it is in home and may be another tool's login.
    pub fn closes(&self, path: &Path) -> bool {
        self.in_home(path)
            .is_some_and(|relative| self.openness(path, relative) == Openness::Closed)
    }

    /// Whether `path` is among the notes that an agent keeps for itself, in a folder that is closed for its transcripts.
    pub fn is_agents_memory(&self, path: &Path) -> bool {
        let Some(relative) = self.in_home(path) else {
            return false;
        };
        TRANSCRIPTS
            .iter()
            .filter_map(|folder| relative.strip_prefix(folder).ok())
            .any(|below| below.iter().nth(1) == Some("memory".as_ref()))
    }

    /// The openness of `path`, whose usual place in home is `usual`.
    pub fn openness(&self, path: &Path, usual: &Path) -> Openness {
        let text = usual.as_os_str().as_encoded_bytes();
        let is_a_tools = text.starts_with(b".") || usual.starts_with(SNAP);
        let is_workplace =
            matches!(self.zone(path).0, Zone::Inside) || self.is_temporary_in_home(path);
        let patterns = || {
            let lists = [&self.opened, &self.revealed, &self.sensitive, &self.caches];
            lists.into_iter().flatten()
        };
        if !is_a_tools || is_workplace || patterns().any(|pattern| pattern.covers(path)) {
            return Openness::Open;
        }
        if is_partly_harmless(text) {
            return Openness::Partly;
        }
        let is_login = LOGINS.iter().any(|login| covers(login, text));
        if !is_login && HARMLESS.iter().any(|harmless| covers(harmless, text)) {
            return Openness::Open;
        }

        let places = self
            .roots
            .iter()
            .chain(&self.sockets)
            .chain(&self.places.temporary);
        let mut places = places.chain([&self.places.workspace]);
        if self.sockets.iter().any(|socket| socket == path) {
            Openness::Open
        } else if patterns().any(|pattern| pattern.may_match_below(path))
            || places.any(|place| is_within(place, path))
        {
            Openness::Partly
        } else {
            Openness::Closed
        }
    }

    /// The application folders that a variable has moved, each with its usual place in home.
    pub fn moved_folders(&self) -> impl Iterator<Item = (&Path, &'static Path)> {
        MOVABLE.into_iter().filter_map(|(name, usual)| {
            let path = self.places.variable(name)?;
            let is_at_home = self.in_home(path) == Some(Path::new(usual));
            // A directory that holds the user's work is more than that.
            let is_wider = is_within(&self.places.workspace, path) || !self.is_below_root(path);
            (path.is_absolute() && !is_at_home && !is_wider).then_some((path, Path::new(usual)))
        })
    }

    /// Lets commands read `path`, unless it is hidden.
    pub fn open_for_reading(&mut self, path: PathBuf) {
        // The table knows such a folder better than a variable or a link that names it.
        let is_known = self
            .in_home(&path)
            .is_some_and(|relative| is_partly_harmless(relative.as_os_str().as_encoded_bytes()));
        if self.closes_any_of(&path) && !self.is_shared_in_home(&path) && !is_known {
            self.opened.push(Pattern::literal(path));
        }
    }

    /// Lets commands run the program or the programs at `path`, and opens no more of their tool's folder than they need.
    pub fn open_for_running(&mut self, path: &Path) {
        if !self.closes_any_of(path) {
            return;
        }
        let mut below: Vec<&Path> = path
            .ancestors()
            .take_while(|above| !self.is_shared_in_home(above))
            .collect();
        let Some(folder) = below.pop() else {
            return;
        };
        let parts = PROGRAM_PARTS.iter().map(|part| folder.join(part));
        self.opened.extend(parts.map(Pattern::literal));
        self.opened
            .push(Pattern::literal(below.pop().unwrap_or(folder).into()));
    }

    /// The toolchains, caches and settings that the user's variables name.
    pub fn places_in_variables(&self) -> Vec<PathBuf> {
        let values = PLACE_VARIABLES
            .iter()
            .filter_map(|name| self.places.variable(name));
        values.flat_map(std::env::split_paths).collect()
    }

    /// The settings in open folders that may have a token in them.
    pub fn settings_with_logins(&self) -> Vec<PathBuf> {
        let patterns = SETTINGS
            .iter()
            .flat_map(|text| defaults::expand(text, &self.places));
        patterns.map(|pattern| pattern.anchor().into()).collect()
    }

    /// Whether the user has said that commands may read `path` as it is.
    pub fn reveals(&self, path: &Path) -> bool {
        self.revealed.iter().any(|pattern| pattern.covers(path))
    }

    fn closes_any_of(&self, path: &Path) -> bool {
        self.in_home(path)
            .is_some_and(|relative| self.openness(path, relative) != Openness::Open)
    }

    fn is_temporary_in_home(&self, path: &Path) -> bool {
        let (zone, root) = self.zone(path);
        zone == Zone::Temporary && self.in_home(root).is_some()
    }
}

fn is_partly_harmless(directory: &[u8]) -> bool {
    let mut entries = HARMLESS.iter().chain(&LOGINS);
    entries.any(|entry| lies_below(entry, directory))
}

fn covers(entry: &str, path: &[u8]) -> bool {
    match entry.strip_suffix('*') {
        Some(start) => path.starts_with(start.as_bytes()),
        None => matches!(path.strip_prefix(entry.as_bytes()), Some([] | [b'/', ..])),
    }
}

fn lies_below(entry: &str, directory: &[u8]) -> bool {
    matches!(entry.as_bytes().strip_prefix(directory), Some([b'/', ..]))
}
