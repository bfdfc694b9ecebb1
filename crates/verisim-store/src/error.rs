//! Why the state could not be used.

use std::io;
use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// Why the state could not be read or written. The message gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file system refused.
    #[error("cannot {action} {path:?}: {source}; {}", remedy(source))]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// What it was tried on.
        path: PathBuf,
        /// The system's answer.
        source: io::Error,
    },
    /// SQLite refused.
    #[error(
        "cannot use the ledger: {0}; check the free space, or have `verisim doctor` rebuild it"
    )]
    Ledger(#[from] rusqlite::Error),
    /// SQLite refused.
    #[error(
        "cannot use archive.db in the state directory: {0}; check the free space, or have `verisim doctor` repair it"
    )]
    Archive(#[source] rusqlite::Error),
    /// A stored change cannot be read or written.
    #[error(transparent)]
    Change(#[from] verisim_stage::Error),
    /// The signed log refused.
    #[error(transparent)]
    Log(#[from] verisim_evidence::Error),
    /// A later release wrote this, and this one would misread it.
    #[error(
        "{path:?} was written by {writer} in format version {version}, which is newer than Verisim {} can read; \
         upgrade, or set VERISIM_HOME to another directory",
        env!("CARGO_PKG_VERSION")
    )]
    Newer {
        /// The file that says so.
        path: PathBuf,
        /// The release, as far as the file names it.
        writer: String,
        /// The file's version.
        version: u64,
    },
    /// A file is not what Verisim wrote.
    #[error("{path:?} is damaged; {remedy}")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What the user can do.
        remedy: &'static str,
    },
    /// The directory that was chosen cannot hold the state.
    #[error("{0}")]
    Misplaced(String),
    /// The directory is not the user's.
    #[error(
        "the state directory {0:?} belongs to another user; set VERISIM_HOME to one of your own"
    )]
    Foreign(PathBuf),
    /// Ids cannot be made.
    #[error("the kernel gives no random numbers; allow the getrandom system call")]
    NoRandomness,
}

impl Error {
    /// Whether the ledger or the archive is not a sound database.
    pub fn is_damage(&self) -> bool {
        let (Self::Ledger(error) | Self::Archive(error)) = self else {
            return false;
        };
        matches!(
            error.sqlite_error_code(),
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
        )
    }

    /// For a file that has a version and does not name its writer.
    pub(crate) fn newer(path: &Path, version: u64) -> Self {
        Self::Newer {
            path: path.into(),
            writer: "a later Verisim".into(),
            version,
        }
    }
}

/// Says what was being done to which path when the system refused.
pub trait Doing<T> {
    /// `action` is a verb, such as `write`.
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io {
            action,
            path: path.into(),
            source: source.into(),
        })
    }
}

fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::ReadOnlyFilesystem => {
            "Verisim does not run inside itself; elsewhere, set VERISIM_HOME to a writable directory"
        }
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space",
        _ => "check that path and its permissions",
    }
}
