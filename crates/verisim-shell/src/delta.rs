//! What a step did, or is believed to do.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::FileType;

/// Bash keeps these up to date itself, so they are no part of a delta.
const TRANSIENT: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

/// A step's success, effects, contacts and changes to the shell. The default succeeds and changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Delta {
    failed: bool,
    effects: Vec<Effect>,
    contacts: BTreeSet<String>,
    directory: Option<PathBuf>,
    variables: BTreeMap<OsString, Option<OsString>>,
}

/// What becomes of one path, which is absolute and has no link above its last name.
///
/// Equality ignores the link target and the mode, which only help to follow later steps.
#[derive(Clone, Debug)]
#[must_use]
pub struct Effect {
    path: PathBuf,
    kind: EffectKind,
    from: Option<PathBuf>,
    file_type: FileType,
    target: Option<PathBuf>,
    mode: Option<u32>,
}

/// The kind of an [`Effect`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum EffectKind {
    /// The path is new.
    Create,
    /// Its content or its type changes.
    Modify,
    /// It goes.
    Delete,
    /// It gets what was at [another path](Effect::from), which goes.
    Move,
    /// Only its mode, time, attributes or number of names changes.
    Metadata,
}

impl Delta {
    /// A step that succeeds or fails, and changes nothing.
    pub fn new(success: bool) -> Self {
        Self {
            failed: !success,
            ..Self::default()
        }
    }

    /// Adds effects. Each compares the state before the step with that after it, so their order is of no account.
    pub fn with_effects(mut self, effects: impl IntoIterator<Item = Effect>) -> Self {
        self.effects.extend(effects);
        self.effects.sort_by(|a, b| a.key().cmp(&b.key()));
        self.effects.dedup();
        self
    }

    /// Adds a host that is contacted.
    pub fn with_contact(mut self, host: impl Into<String>) -> Self {
        self.contacts.insert(host.into());
        self
    }

    /// Sets the new working directory. Leave it out where that stays the same.
    pub fn with_directory(self, directory: impl Into<PathBuf>) -> Self {
        Self {
            directory: Some(directory.into()),
            ..self
        }
    }

    /// Adds an exported variable that changes, or with `None`, goes. `PWD` and its like are ignored.
    pub fn with_variable(mut self, name: impl Into<OsString>, value: Option<OsString>) -> Self {
        let name = name.into();
        if !TRANSIENT.iter().any(|transient| name == *transient) {
            self.variables.insert(name, value);
        }
        self
    }

    /// Whether the step's exit status is 0.
    pub fn success(&self) -> bool {
        !self.failed
    }

    /// The effects, sorted by path.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// The hosts contacted.
    pub fn contacts(&self) -> impl Iterator<Item = &str> {
        self.contacts.iter().map(String::as_str)
    }

    /// The new working directory.
    pub fn directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    /// The exported variables that change.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, Option<&OsStr>)> {
        self.variables
            .iter()
            .map(|(name, value)| (name.as_os_str(), value.as_deref()))
    }
}

impl Effect {
    /// An effect on `path`, whose type afterwards, or before a deletion, is `file_type`.
    pub fn new(kind: EffectKind, path: impl Into<PathBuf>, file_type: FileType) -> Self {
        Self {
            path: path.into(),
            kind,
            from: None,
            file_type,
            target: None,
            mode: None,
        }
    }

    /// A move. A directory takes along all in it that has no effect of its own.
    pub fn moved(from: impl Into<PathBuf>, to: impl Into<PathBuf>, file_type: FileType) -> Self {
        Self {
            from: Some(from.into()),
            ..Self::new(EffectKind::Move, to, file_type)
        }
    }

    /// Sets a new link's target. Without it, no later step that follows the link is cleared.
    pub fn with_target(self, target: impl Into<PathBuf>) -> Self {
        Self {
            target: Some(target.into()),
            ..self
        }
    }

    /// Sets the permission bits afterwards. Without them, no later `cd` or glob in this directory is cleared.
    pub fn with_mode(self, mode: u32) -> Self {
        Self {
            mode: Some(mode),
            ..self
        }
    }

    /// What happens.
    pub fn kind(&self) -> EffectKind {
        self.kind
    }

    /// Where it happens.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// For a move, where the content was.
    pub fn from(&self) -> Option<&Path> {
        self.from.as_deref()
    }

    /// What is at the path afterwards, or for a deletion, what was.
    pub fn file_type(&self) -> FileType {
        self.file_type
    }

    /// A new link's target, if known.
    pub fn target(&self) -> Option<&Path> {
        self.target.as_deref()
    }

    /// The permission bits afterwards, if known.
    pub fn mode(&self) -> Option<u32> {
        self.mode
    }

    fn key(&self) -> (&Path, EffectKind, Option<&Path>, FileType) {
        (&self.path, self.kind, self.from(), self.file_type)
    }
}

impl PartialEq for Effect {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Effect {}
