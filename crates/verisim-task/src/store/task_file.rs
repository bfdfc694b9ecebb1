//! What a task keeps between commands. Every command reads it, so it is a small file, not a database.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{new_id, now};
use crate::error::Doing;
use crate::{Error, ErrorKind};

const FILE: &str = "task.json";
const FORMAT_VERSION: u32 = 1;

/// Bytes that need not be UTF-8.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Bytes(#[serde(with = "hex")] pub(crate) Vec<u8>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TaskState {
    version: u32,
    /// Tells this task from an earlier one of the same name.
    pub(crate) life: String,
    pub(crate) workspace: Bytes,
    pub(crate) name: Option<String>,
    pub(crate) steps: u64,
    /// Seconds since 1970.
    pub(crate) last_used: i64,
    pub(crate) directory: Option<Bytes>,
    /// Variables that the task has exported, or with `None`, unset.
    pub(crate) variables: Vec<(Bytes, Option<Bytes>)>,
}

/// The file, locked.
pub(crate) struct TaskFile {
    path: PathBuf,
    file: File,
}

impl TaskState {
    pub(crate) fn new(workspace: &Path, name: Option<&str>) -> Result<Self, Error> {
        Ok(Self {
            version: FORMAT_VERSION,
            life: new_id()?,
            workspace: workspace.as_os_str().to_owned().into(),
            name: name.map(Into::into),
            steps: 0,
            last_used: now(),
            directory: None,
            variables: Vec::new(),
        })
    }

    /// The same task for a command that neither takes nor leaves its directory and variables.
    pub(crate) fn without_shell(self) -> Self {
        Self {
            directory: None,
            variables: Vec::new(),
            name: None,
            ..self
        }
    }

    pub(crate) fn is_idle_for(&self, limit: std::time::Duration) -> bool {
        u64::try_from(now() - self.last_used).is_ok_and(|idle| idle > limit.as_secs())
    }
}

impl TaskFile {
    pub(crate) fn lock(directory: &Path) -> Result<Self, Error> {
        let path = directory.join(FILE);
        let open = || {
            File::options()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .open(&path)
        };
        loop {
            let file = open()
                .or_else(|_| fs::create_dir_all(directory).and_then(|()| open()))
                .doing("open", &path)?;
            // The task may have been ended while we waited.
            if file
                .lock()
                .and_then(|()| file.metadata())
                .doing("lock", &path)?
                .nlink()
                > 0
            {
                return Ok(Self { path, file });
            }
        }
    }

    /// `None` if the task has not begun.
    pub(crate) fn read(&mut self) -> Result<Option<TaskState>, Error> {
        let mut text = Vec::new();
        self.file.read_to_end(&mut text).doing("read", &self.path)?;
        match serde_json::from_slice::<TaskState>(&text) {
            Ok(state) if state.version == FORMAT_VERSION => Ok(Some(state)),
            _ if text.is_empty() => Ok(None),
            _ => Err(Error::new(
                ErrorKind::Storage,
                format!(
                    "{:?} is damaged or from a newer Verisim; upgrade, or start afresh with `verisim end`",
                    self.path
                ),
            )),
        }
    }

    /// One write over the old text, padded with spaces. Renaming or truncating would make ext4 flush it.
    pub(crate) fn write(&self, state: &TaskState) -> Result<(), Error> {
        let write = || {
            let mut text = serde_json::to_vec(state)?;
            text.resize(text.len().max(self.file.metadata()?.len() as usize), b' ');
            self.file.write_all_at(&text, 0)
        };
        write().doing("write", &self.path)
    }

    pub(crate) fn remove(self) -> Result<(), Error> {
        fs::remove_file(&self.path).doing("remove", &self.path)?;
        // It stays if a stage is still in it.
        let _ = self.path.parent().map(fs::remove_dir);
        Ok(())
    }
}

impl Bytes {
    pub(crate) fn to_path(&self) -> PathBuf {
        OsString::from(self).into()
    }
}

impl From<&Path> for Bytes {
    fn from(path: &Path) -> Self {
        path.as_os_str().to_owned().into()
    }
}

impl From<OsString> for Bytes {
    fn from(text: OsString) -> Self {
        Self(text.into_vec())
    }
}

impl From<&Bytes> for OsString {
    fn from(bytes: &Bytes) -> Self {
        Self::from_vec(bytes.0.clone())
    }
}
