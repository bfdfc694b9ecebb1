//! Why a change could not be read, committed or undone.

use std::io;
use std::path::{Path, PathBuf};

const NAMED_PATHS_MAX: usize = 5;

/// Why a change could not be read, committed or undone. Unless it says otherwise, nothing changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Somebody else has changed these paths.
    #[error("{} changed meanwhile or is in use, so nothing was overwritten", list(.0))]
    Conflict(Vec<PathBuf>),
    /// A reversal would lose later work at these paths.
    #[error("{} changed since, so nothing was overwritten", list(&paths_of(.0)))]
    Clash(Vec<Clash>),
    /// The change takes more disk space than it may.
    #[error("the change is larger than `limits.staged_mib`")]
    TooLarge,
    /// A path is longer than any real work needs.
    #[error("a path below {0:?} is longer than 64 KiB; make the tree shallower")]
    TooDeep(PathBuf),
    /// Stored content no longer has the hash that was judged.
    #[error(
        "the stored copy of {0:?} is missing or damaged; discard this change and do the work again"
    )]
    Damaged(PathBuf),
    /// A stored file is not in a format that this version reads.
    #[error("cannot read {path:?}: {source}; if a newer Verisim wrote it, upgrade")]
    #[allow(missing_docs)]
    Format {
        path: PathBuf,
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A commit failed and could not be taken back yet. The journal keeps all that is needed.
    #[error(
        "a commit is half done and cannot be taken back yet: {0}. The next command tries again"
    )]
    Unrecovered(#[source] Box<Error>),
    /// The file system refused.
    #[error("cannot {action} {path:?}: {source}{}", remedy(source))]
    #[allow(missing_docs)]
    Io {
        action: &'static str,
        path: PathBuf,
        source: io::Error,
    },
}

/// A path at which a later edit and a reversal cannot both have their way.
#[derive(Clone, Debug)]
pub struct Clash {
    /// Where.
    pub path: PathBuf,
    /// The first lines in dispute, as they are and as they would be, if it is a text.
    pub lines: Option<String>,
}

impl Clash {
    pub(crate) fn at(path: &Path) -> Self {
        Self {
            path: path.into(),
            lines: None,
        }
    }
}

fn paths_of(clashes: &[Clash]) -> Vec<PathBuf> {
    clashes.iter().map(|clash| clash.path.clone()).collect()
}

fn list(paths: &[PathBuf]) -> String {
    let named = paths.iter().take(NAMED_PATHS_MAX);
    let named: Vec<String> = named.map(|path| format!("{path:?}")).collect();
    let mut text = named.join(", ");
    if paths.len() > NAMED_PATHS_MAX {
        text += &format!(" and {} more", paths.len() - NAMED_PATHS_MAX);
    }
    text
}

fn remedy(source: &io::Error) -> &'static str {
    match source.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "; free some space, as with `verisim gc`"
        }
        io::ErrorKind::PermissionDenied => "; check its owner and mode, and those of its directory",
        _ => "",
    }
}

pub(crate) trait Context<T> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, Error> {
        self.map_err(|source| Error::Io {
            action,
            path: path.into(),
            source: source.into(),
        })
    }
}
