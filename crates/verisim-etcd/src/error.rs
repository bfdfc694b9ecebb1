//! Why the guard or a witness could not do its job.

use std::io;
use std::path::{Path, PathBuf};

use verisim_etcd_client as client;

/// Boxed, so that the client's types stay out of the public ones.
type Source = Box<dyn std::error::Error + Send + Sync>;

/// Why something could not be done. It never means that a change is safe, or that evidence is good.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its fields")]
pub enum Error {
    #[error("cannot use {path:?}: {cause}")]
    Config { path: PathBuf, cause: String },
    #[error(
        "no quorum of etcd answered ({source}); check its members and the endpoints, then try again"
    )]
    Unavailable { source: Source },
    #[error(
        "etcd refused ({source}); check the user, its permissions and `limits` in the configuration"
    )]
    Refused { source: Source },
    #[error("{cause}")]
    Invalid {
        cause: String,
        source: Option<Source>,
    },
    #[error("too much at once: {cause}; split it into smaller parts")]
    TooLarge { cause: String },
    #[error(
        "the key \"{key}\" was changed after change {id}; undo the later change first, or mend it by hand"
    )]
    ChangedSince { id: String, key: String },
    #[error(
        "the witness has no checkpoint under the name {name:?}; check the name, or publish one"
    )]
    Unwitnessed { name: String },
    #[error("cannot use {path:?}: {source}; check that it is yours and that its disk has room")]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Evidence(#[from] verisim_evidence::Error),
}

impl Error {
    /// Whether a log is altered, rolled back or forked, rather than the check unable to run.
    pub fn is_bad_evidence(&self) -> bool {
        matches!(self, Self::Evidence(error) if error.is_bad_evidence())
    }

    pub(crate) fn invalid(cause: impl Into<String>) -> Self {
        Self::Invalid {
            cause: cause.into(),
            source: None,
        }
    }

    pub(crate) fn invalid_because(cause: impl Into<String>, source: impl Into<Source>) -> Self {
        Self::Invalid {
            cause: cause.into(),
            source: Some(source.into()),
        }
    }

    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |source| Self::Io {
            path: path.to_owned(),
            source,
        }
    }

    /// No `From`, which would make the client's type public.
    pub(crate) fn etcd(error: client::Error) -> Self {
        if error.is_compacted() {
            let cause = "etcd compacted its history during the read; try again";
            return Self::invalid_because(cause, error);
        }
        match error {
            client::Error::Settings(_) => Self::invalid_because(error.to_string(), error),
            client::Error::Refused(_) => Self::Refused {
                source: error.into(),
            },
            client::Error::Unavailable(_) | client::Error::Unknown(_) => Self::Unavailable {
                source: error.into(),
            },
            client::Error::Oversized => Self::TooLarge {
                cause: error.to_string(),
            },
        }
    }
}

/// Names of tasks and hosts become parts of keys and paths.
pub(crate) fn check_name(what: &str, name: &str) -> Result<(), Error> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if (1..=253).contains(&name.len()) && name.chars().all(is_plain) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{name:.80?} cannot name a {what}; use 1 to 253 letters, digits, `.`, `_` and `-`"
    )))
}
