//! Files that only grow, which running commands follow at the cost of one `read`.
//!
//! A task's notes say what it was granted and which secrets it has read. A workspace's say what was granted
//! for good, and where secrets have been moved to.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use verisim_gate::Digest;

use crate::bytes::Bytes;
use crate::error::{Doing, Error};

const FORMAT_VERSION: u64 = 1;

/// One thing that has happened.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Note {
    /// A person has granted `hosts`, if `trusted` even after a secret is read.
    Grant { hosts: String, trusted: bool },
    /// A person has granted `hosts` for reading. It is no field of `Grant`, which earlier releases would overlook.
    GrantReadOnly { hosts: String },
    /// A person has taken a grant back.
    Revoke { hosts: String },
    /// The task has read a secret.
    Read(SecretRead),
    /// The search `id` has opened a secret. That counts as a read unless the search is cleared.
    Search { id: String, read: SecretRead },
    /// Nothing that the search `id` has given depends on a secret.
    SearchCleared { id: String },
    /// A move has given this name a secret that the task has read, or one that it has not.
    Holds { file: String, is_read: bool },
    /// The task has asked for this host, which is not granted.
    Refused { host: String },
    /// A person has decided on one of the task's changes, as the `text` says.
    Decided { text: String },
    /// Something about a push, in the workspace's notes of those.
    Push(PushNote),
    /// A person has reopened the network.
    Reopen,
    /// A commit has made this path sensitive: by its name, or by giving it a secret's `content`.
    Secret {
        path: Bytes,
        content: Option<Digest>,
    },
    /// A commit has made this path ordinary again.
    NoSecret { path: Bytes },
}

/// One thing that has happened to a push.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum PushNote {
    /// An agent has sent `tip` to a `reference`. The `foreign` commits, with their history, are not its own.
    Sent {
        remote: String,
        reference: String,
        tip: String,
        foreign: Vec<String>,
    },
    /// The push `id`, which would do what the `text` says, was refused.
    Refused { id: String, text: String },
    /// A person has granted it.
    Granted { id: String },
    /// That grant is used up.
    Used { id: String },
}

/// The reading of a sensitive file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SecretRead {
    /// The file, as users see it.
    pub file: String,
    /// The start of the command that read it.
    pub command: String,
}

#[derive(Serialize, Deserialize)]
struct Line<T> {
    version: u64,
    note: T,
}

/// One file of notes, and how far it has been read.
#[derive(Debug)]
pub struct Notes {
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
    pub fn news(&mut self) -> Result<Vec<Note>, Error> {
        let file = match &mut self.file {
            Some(file) => file,
            unopened => match File::open(&self.path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
                file => unopened.insert(file.doing("open", &self.path)?),
            },
        };
        // Reading a file itself to its end would also ask for its size and position.
        file.take(u64::MAX)
            .read_to_end(&mut self.partial)
            .doing("read", &self.path)?;
        let Some(last_break) = self.partial.iter().rposition(|&byte| byte == b'\n') else {
            return Ok(Vec::new());
        };
        let lines: Vec<u8> = self.partial.drain(..=last_break).collect();

        let mut notes = Vec::new();
        for line in lines.split(|&byte| byte == b'\n') {
            // A line that is no JSON was torn by a full disk, and its writer has failed.
            let Ok(line) = serde_json::from_slice::<Line<serde_json::Value>>(line) else {
                continue;
            };
            match serde_json::from_value(line.note) {
                Ok(note) if line.version == FORMAT_VERSION => notes.push(note),
                _ => return Err(Error::newer(&self.path, line.version)),
            }
        }
        Ok(notes)
    }

    /// All of the notes, which are then gone.
    pub fn take(mut self) -> Result<Vec<Note>, Error> {
        let notes = self.news()?;
        if self.file.is_some() {
            self.remove()?;
        }
        Ok(notes)
    }

    /// Until the result is dropped, nobody else gets it.
    pub fn lock(&self) -> Result<File, Error> {
        let file = self.open_to_add().doing("open", &self.path)?;
        file.lock().doing("lock", &self.path)?;
        Ok(file)
    }

    /// Adds `notes`, which are durable when this returns.
    pub fn add(&self, notes: &[Note]) -> Result<(), Error> {
        if notes.is_empty() {
            return Ok(());
        }
        self.append(notes).doing("write", &self.path)
    }

    pub(crate) fn remove(self) -> Result<(), Error> {
        std::fs::remove_file(&self.path).doing("remove", &self.path)
    }

    fn append(&self, notes: &[Note]) -> io::Result<()> {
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
        file.write_all(&text)?;
        file.sync_data()
    }

    fn open_to_add(&self) -> io::Result<File> {
        File::options().create(true).append(true).open(&self.path)
    }
}
