//! What a task keeps between commands. Every command reads it, so it is a small file, not a database.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rusqlite::types::{FromSql, FromSqlResult, ValueRef};
use serde::{Deserialize, Serialize};

use crate::bytes::Bytes;
use crate::error::{Doing, Error};
use crate::files::{new_id, now};

const FILE: &str = "task.json";
const FORMAT_VERSION: u64 = 1;

/// Tells a task from an earlier one of the same name.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TaskId(String);

/// One task, as its file has it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    version: u64,
    /// Its id.
    #[serde(rename = "life")]
    pub id: TaskId,
    /// Its workspace.
    pub workspace: Bytes,
    /// Its name, unless it is the workspace's unnamed one.
    pub name: Option<String>,
    /// The steps that it has taken.
    pub steps: u64,
    /// In seconds since 1970.
    pub last_used: i64,
    /// Where its last script ended.
    pub directory: Option<Bytes>,
    /// Variables that it has exported, or with `None`, unset.
    pub variables: Vec<(Bytes, Option<Bytes>)>,
}

/// A task's file, locked.
#[derive(Debug)]
pub struct TaskFile {
    path: PathBuf,
    file: File,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

impl TaskId {
    /// For a query, since `ToSql` differs among the versions of rusqlite that a host may choose.
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// The task after which one of [these files](crate::Store::files_of_tasks) is named.
    pub fn of_file(path: &Path) -> Self {
        Self(
            path.file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
        )
    }
}

impl Task {
    /// A task that has done nothing yet.
    pub fn new(workspace: &Path, name: Option<&str>) -> Result<Self, Error> {
        Ok(Self::with_id(TaskId(new_id()?), workspace, name))
    }

    /// The task of this id, which may have ended, with no steps and nothing that its shell carries.
    pub fn with_id(id: TaskId, workspace: &Path, name: Option<&str>) -> Self {
        Self {
            version: FORMAT_VERSION,
            id,
            workspace: workspace.into(),
            name: name.map(Into::into),
            steps: 0,
            last_used: now(),
            directory: None,
            variables: Vec::new(),
        }
    }

    /// The same task, less the directory and variables that it carries.
    #[must_use]
    pub fn without_shell(self) -> Self {
        Self {
            directory: None,
            variables: Vec::new(),
            ..self
        }
    }

    /// Whether it has not been used for longer than `limit`.
    pub fn is_idle_for(&self, limit: Duration) -> bool {
        u64::try_from(now() - self.last_used).is_ok_and(|idle| idle > limit.as_secs())
    }
}

impl TaskFile {
    /// Waits for the file in the task's `directory`, and makes both if need be.
    pub fn lock(directory: &Path) -> Result<Self, Error> {
        let path = directory.join(FILE);
        loop {
            let file = open_or_create(directory, &path).doing("open", &path)?;
            file.lock().doing("lock", &path)?;
            // The task may have been ended while we waited.
            if file.metadata().doing("read", &path)?.nlink() > 0 {
                return Ok(Self { path, file });
            }
        }
    }

    /// `None` if the task has not begun.
    pub fn read(&mut self) -> Result<Option<Task>, Error> {
        let mut text = Vec::new();
        self.file.read_to_end(&mut text).doing("read", &self.path)?;
        if text.is_empty() {
            return Ok(None);
        }
        if let Ok(task) = serde_json::from_slice::<Task>(&text)
            && task.version == FORMAT_VERSION
        {
            return Ok(Some(task));
        }
        match serde_json::from_slice::<Versioned>(&text) {
            Ok(Versioned { version }) if version > FORMAT_VERSION => {
                Err(Error::newer(&self.path, version))
            }
            _ => Err(Error::Damaged {
                path: self.path.clone(),
                remedy: "start afresh with `verisim end`",
            }),
        }
    }

    /// Stores `task`, as used just now.
    pub fn write(&self, task: &mut Task) -> Result<(), Error> {
        task.last_used = now();
        self.overwrite(task).doing("write", &self.path)
    }

    /// Ends the task.
    pub fn remove(self) -> Result<(), Error> {
        fs::remove_file(&self.path).doing("remove", &self.path)?;
        if let Some(directory) = self.path.parent() {
            let _ = fs::remove_file(directory.join(crate::presence::FILE));
            // It stays if a stage is still in it.
            let _ = fs::remove_dir(directory);
        }
        Ok(())
    }

    /// One write over the old text, padded with spaces. Renaming or truncating would make ext4 flush it.
    fn overwrite(&self, task: &Task) -> io::Result<()> {
        let mut text = serde_json::to_vec(task)?;
        let old_length = self.file.metadata()?.len() as usize;
        text.resize(text.len().max(old_length), b' ');
        self.file.write_all_at(&text, 0)
    }
}

pub(crate) fn open_or_create(directory: &Path, path: &Path) -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create(true).truncate(false);
    if let Ok(file) = options.open(path) {
        return Ok(file);
    }
    fs::create_dir_all(directory)?;
    options.open(path)
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromSql for TaskId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        String::column_result(value).map(Self)
    }
}
