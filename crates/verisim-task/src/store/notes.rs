//! Files that only grow, which running commands follow at the cost of one `read`.
//!
//! A task's notes say what it was granted and which secrets it has read. A workspace's say what was granted
//! for good, and where secrets have been moved to.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use verisim_gate::Digest;

use super::Bytes;
use crate::error::Doing;
use crate::{Error, ErrorKind};

const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Note {
    Grant {
        hosts: String,
        trusted: bool,
    },
    Revoke {
        hosts: String,
    },
    Read(Reading),
    /// A move has given this name a secret that the task has read, or one that it has not.
    Holds {
        file: String,
        is_read: bool,
    },
    Reopen,
    /// A commit has made this path sensitive: by its name, or by giving it a secret's `content`.
    Secret {
        path: Bytes,
        content: Option<Digest>,
    },
    NoSecret {
        path: Bytes,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub(crate) file: String,
    pub(crate) command: String,
}

#[derive(Serialize, Deserialize)]
struct Line<T> {
    version: u32,
    note: T,
}

pub(crate) struct Notes {
    path: PathBuf,
    file: Option<File>,
    /// Read, and not yet ended by a line break.
    partial: Vec<u8>,
}

impl Notes {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            partial: Vec::new(),
        }
    }

    /// What has been added since the last call.
    pub(crate) fn news(&mut self) -> Result<Vec<Note>, Error> {
        let file = match self.file.take().map_or_else(|| File::open(&self.path), Ok) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            file => self.file.insert(file.doing("open", &self.path)?),
        };
        // Reading a file itself to its end would also ask for its size and position.
        file.take(u64::MAX)
            .read_to_end(&mut self.partial)
            .doing("read", &self.path)?;
        let end = self
            .partial
            .iter()
            .rposition(|&byte| byte == b'\n')
            .map_or(0, |at| at + 1);
        let lines: Vec<u8> = self.partial.drain(..end).collect();
        // A line that is no JSON was torn by a full disk, and its writer has failed.
        let whole = lines
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok());
        let understand = |line: Line<serde_json::Value>| {
            serde_json::from_value(line.note)
                .ok()
                .filter(|_| line.version == FORMAT_VERSION)
                .ok_or_else(|| {
                    Error::new(
                        ErrorKind::Storage,
                        format!("{:?} was written by a newer Verisim; upgrade", self.path),
                    )
                })
        };
        whole.map(understand).collect()
    }

    /// Until the result is dropped, nobody else gets it.
    pub(crate) fn lock(&self) -> Result<File, Error> {
        self.open_to_add()
            .and_then(|file| file.lock().map(|()| file))
            .doing("lock", &self.path)
    }

    /// The notes are durable when this returns.
    pub(crate) fn add(&self, notes: &[Note]) -> Result<(), Error> {
        let add = || {
            // The first line break ends any line that was torn.
            let mut text = vec![b'\n'];
            for note in notes {
                serde_json::to_writer(
                    &mut text,
                    &Line {
                        version: FORMAT_VERSION,
                        note,
                    },
                )?;
                text.push(b'\n');
            }
            let mut file = self.open_to_add()?;
            file.write_all(&text).and_then(|()| file.sync_data())
        };
        if notes.is_empty() {
            Ok(())
        } else {
            add().doing("write", &self.path)
        }
    }

    fn open_to_add(&self) -> io::Result<File> {
        File::options().create(true).append(true).open(&self.path)
    }
}
