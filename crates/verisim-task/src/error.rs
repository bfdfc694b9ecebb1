//! Why Verisim could not do its job.

use std::fmt;
use std::io;
use std::path::Path;

/// Verisim could not do its job, and changed nothing. The message gives the cause and the remedy.
///
/// A change that the gate stops is no error; see [`Outcome`](crate::Outcome).
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A policy file cannot be used.
    Policy,
    /// There is no goal, or it cannot be used.
    Goal,
    /// The directory cannot serve as a workspace, or an argument is unusable.
    Input,
    /// The kernel refused to build the sandbox, or the sandbox was killed.
    Sandbox,
    /// Somebody else has changed a path that the change touches.
    Conflict,
    /// There is no such change, or it is not in a state that allows this.
    Unavailable,
    /// A file or database could not be read or written.
    Storage,
    /// A planner could not be reached, or had no usable plan.
    Planner,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Converts the errors of the crates below without `From`, which would put their types in our interface.
pub(crate) trait Lift<T> {
    fn lift(self) -> Result<T, Error>;
}

impl<T> Lift<T> for Result<T, verisim_sandbox::Error> {
    fn lift(self) -> Result<T, Error> {
        self.map_err(|error| match error {
            verisim_sandbox::Error::NulByte => Error::new(ErrorKind::Input, error),
            _ => Error::new(ErrorKind::Sandbox, error),
        })
    }
}

impl<T> Lift<T> for Result<T, verisim_stage::Error> {
    fn lift(self) -> Result<T, Error> {
        self.map_err(|error| match error {
            verisim_stage::Error::Conflict(_) => Error::new(ErrorKind::Conflict, error),
            _ => Error::new(ErrorKind::Storage, error),
        })
    }
}

impl<T> Lift<T> for Result<T, verisim_evidence::Error> {
    fn lift(self) -> Result<T, Error> {
        self.map_err(|error| Error::new(ErrorKind::Storage, error))
    }
}

impl<T> Lift<T> for Result<T, rusqlite::Error> {
    fn lift(self) -> Result<T, Error> {
        self.map_err(|error| {
            let remedy =
                "check the free space, or restore ledger.db in the state directory from a backup";
            Error::new(
                ErrorKind::Storage,
                format!("cannot use the ledger: {error}; {remedy}"),
            )
        })
    }
}

pub(crate) trait Doing<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &str, path: &Path) -> Result<T, Error> {
        self.map_err(|error| {
            let error = error.into();
            let remedy = match error.kind() {
                io::ErrorKind::ReadOnlyFilesystem => {
                    "Verisim does not run inside itself; elsewhere, set VERISIM_HOME to a writable directory"
                }
                io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space",
                _ => "check that path and its permissions",
            };
            Error::new(ErrorKind::Storage, format!("cannot {action} {path:?}: {error}; {remedy}"))
        })
    }
}
