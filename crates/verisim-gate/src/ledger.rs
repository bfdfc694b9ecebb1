//! What the gate remembers of a task.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A task's spending, and who wrote the files that a change touches.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    steps: u64,
    deleted_files: u64,
    marks: HashMap<PathBuf, Mark>,
    adopted: HashSet<PathBuf>,
}

/// What is known about one version of one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// Whether this task wrote that version, and not an earlier or parallel one.
    pub by_this_task: bool,
    /// The user's content that it was made from. Without one it is the writer's own.
    pub origin: Option<Origin>,
}

/// The user's content, as it was when a task first edited or moved it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// Its git object id. While git can restore that, nothing of the user's is at stake.
    pub blob: Option<String>,
    /// Hashes of some of its lines, to tell it from what the task has added since.
    pub sample: Vec<u32>,
    /// For a database, how many rows each of its tables had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tables: Option<BTreeMap<String, u64>>,
    /// The columns that the task has added to the user's tables.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_columns: Vec<String>,
    /// Whether all that git lacks of it was written by earlier tasks, and no person has touched it since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_agents: bool,
}

impl Origin {
    /// Content that is no database.
    pub fn new(blob: Option<String>, sample: Vec<u32>) -> Self {
        Self {
            blob,
            sample,
            ..Self::default()
        }
    }
}

impl Ledger {
    /// A ledger with this much spent.
    pub fn new(steps: u64, deleted_files: u64) -> Self {
        Self {
            steps,
            deleted_files,
            ..Self::default()
        }
    }

    /// Notes what is known about the version of `path` that is on disk now.
    pub fn remember(&mut self, path: PathBuf, mark: Mark) {
        self.marks.insert(path, mark);
    }

    /// Lets this task treat as its own the scratch file that another has left at `path`.
    pub fn adopt(&mut self, path: PathBuf) {
        let mark = Mark {
            by_this_task: true,
            origin: None,
        };
        self.marks.insert(path.clone(), mark);
        self.adopted.insert(path);
    }

    /// Whether `path` is this task's only by a guess.
    pub fn has_adopted(&self, path: &Path) -> bool {
        self.adopted.contains(path)
    }

    /// What is known about the version of `path` that is on disk now.
    pub fn mark(&self, path: &Path) -> Option<&Mark> {
        self.marks.get(path)
    }

    /// Whether this task wrote what is at `path` now.
    pub fn wrote(&self, path: &Path) -> bool {
        self.mark(path).is_some_and(|mark| mark.by_this_task)
    }

    pub(crate) fn steps(&self) -> u64 {
        self.steps
    }

    pub(crate) fn deleted_files(&self) -> u64 {
        self.deleted_files
    }
}
