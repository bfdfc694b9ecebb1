//! A change to real files, as the gate knows it.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Something that the gate can judge.
pub trait Change {
    /// Every path that differs afterwards.
    fn effects(&self) -> impl Iterator<Item = FileEffect<'_>>;

    /// What reading the contents and git has shown about those effects.
    fn facts(&self) -> &[Fact];
}

/// What becomes of one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileEffect<'a> {
    /// Absolute, with no symbolic link above its last name.
    pub path: &'a Path,
    /// What is there now.
    pub before: Option<Node>,
    /// What would be there.
    pub after: Option<Node>,
}

/// One entry of a file system.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    /// Its type.
    pub kind: NodeKind,
    /// Its permission bits.
    pub mode: u32,
    /// The length of a file's content or a link's target; otherwise 0.
    pub size: u64,
    /// The hash of the same, if it could be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

/// The type of a [`Node`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum NodeKind {
    File,
    Directory,
    Symlink,
    Fifo,
    Socket,
    Device,
}

/// A SHA-256 hash, shown in hexadecimal.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] [u8; 32]);

impl Digest {
    /// The raw hash.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl From<[u8; 32]> for Digest {
    fn from(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Something true of one path of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fact {
    /// The absolute path.
    pub path: PathBuf,
    /// What is true of it.
    pub concern: Concern,
}

/// What a [`Fact`] says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Concern {
    /// The only copy of some of the user's work would go.
    WorkLost,
    /// A file of the user's that git cannot restore would be damaged, as described.
    Damaged(String),
    /// The only copy of a credential of the user's would go, as described.
    CredentialLost(String),
    /// The database would lose the user's rows in this table.
    TableLost(String),
    /// This git directory would lose what is described, which exists nowhere else.
    HistoryLost(String),
    /// What is described leaves the file. That may be meant, so it commits, and the user is told.
    MayBeLost(String),
    /// It is just what a well-known tool needs, as from `git lfs install`, or a new work tree's copy of settings.
    KnownSetUp,
    /// A secret would be committed to git, or gets into a file that git tracks. It says where that is from.
    SecretInGit(String),
    /// A token that commands see masked would go to another host or file.
    TokenMoved,
    /// A git hook changes.
    GitHook,
    /// This setting changes, which makes git run a program or read another file.
    GitSetting(String),
    /// Git would be led to another directory.
    GitPointer,
    /// An agent client would run something from this skill, command or agent, with no tool call.
    RunByClient,
    /// One of the user's files is deleted, which counts against the budget even if git has it.
    Deletion,
}
