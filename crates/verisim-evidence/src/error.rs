//! Why an operation failed, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Fault, PublicKey};

/// Why the log could not do what was asked. No error loses or alters an event.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    #[error(transparent)]
    Fault(Fault),
    #[error("cannot use {path}: {cause}; check that it is yours and that its disk has room")]
    Io { path: PathBuf, cause: io::Error },
    #[error(
        "cannot use the evidence log {path}: {cause}; check that it is yours and that its disk has room"
    )]
    Database { path: PathBuf, cause: String },
    #[error(
        "another process has kept the evidence log {path} locked for a minute; resume or end it"
    )]
    Busy { path: PathBuf },
    #[error(
        "{path} is damaged: {cause}; restore its directory from a backup, or move the directory aside to \
         start a new log"
    )]
    Corrupt { path: PathBuf, cause: String },
    #[error(
        "{path} has format version {version}, which is newer than this program; upgrade Verisim"
    )]
    NewerFormat { path: PathBuf, version: i64 },
    #[error(
        "the key {path} is missing or damaged; restore it from a backup, or move its directory aside to \
         start a new log"
    )]
    MissingKey { path: PathBuf },
    #[error("the signer of key {key} failed: {cause}; repair it and try again")]
    Signer { key: PublicKey, cause: io::Error },
    #[error(
        "the log is signed by key {expected}, not {given}; use that key, or rotate from it first"
    )]
    WrongSigner {
        expected: PublicKey,
        given: PublicKey,
    },
    #[error("the system gave no random bytes for a new key; allow the getrandom system call")]
    NoRandomness,
    #[error("cannot record this event: {cause}")]
    Unrecordable { cause: String },
    #[error(
        "event {index} does not have the expected shape: {cause}; a newer Verisim may have written it"
    )]
    Predicate { index: u64, cause: String },
    #[error("there is no event {index} in a log of {size}; events count from 0")]
    NoSuchEvent { index: u64, size: u64 },
    #[error("cannot read the {what}: {cause}")]
    Input { what: &'static str, cause: String },
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    #[error("cannot run a thread: {0}; raise the limit on processes, or ask for fewer threads")]
    Thread(io::Error),
}

impl Error {
    /// Whether the evidence itself is altered or damaged, rather than the check unable to run.
    pub fn is_bad_evidence(&self) -> bool {
        matches!(self, Self::Fault(_) | Self::Corrupt { .. })
    }

    pub(crate) fn input(what: &'static str, cause: impl ToString) -> Self {
        Self::Input {
            what,
            cause: cause.to_string(),
        }
    }

    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io {
            path: path.to_owned(),
            cause,
        }
    }

    pub(crate) fn unrecordable(cause: impl ToString) -> Self {
        Self::Unrecordable {
            cause: cause.to_string(),
        }
    }
}
