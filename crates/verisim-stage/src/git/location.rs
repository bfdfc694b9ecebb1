//! Finds the git directories of a repository.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use verisim_gate::normalised;

use crate::view::Outlook;

/// Where a repository keeps what belongs to one work tree, and what all its work trees share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub(crate) own: PathBuf,
    pub(crate) common: PathBuf,
}

impl Location {
    /// The repository whose work tree has `directory` as its top.
    pub(crate) fn of_work_tree(view: Outlook<'_>, directory: &Path) -> Option<Self> {
        let dot_git = directory.join(".git");
        if !view.exists(&dot_git) {
            return None;
        }
        if view.is_directory(&dot_git) {
            return Self::at(view, &dot_git);
        }
        let target = match view.kind(&dot_git).ok()?? {
            (_, Some(link)) => resolved(&directory.join(link)),
            (_, None) => dot_git,
        };
        let Some(pointer) = view.read(&target) else {
            return Self::at(view, &target);
        };
        let named = follow(directory, pointer.strip_prefix(b"gitdir:")?);
        Self::at(view, &resolved(&named))
    }

    /// The repository for which `directory` is a git directory.
    pub(crate) fn at(view: Outlook<'_>, directory: &Path) -> Option<Self> {
        if !view.exists(&directory.join("HEAD")) {
            return None;
        }
        let common = match view.read(&directory.join("commondir")) {
            Some(text) => resolved(&follow(directory, &text)),
            None => directory.into(),
        };
        if !view.exists(&common.join("objects")) {
            return None;
        }
        Some(Self {
            own: directory.into(),
            common,
        })
    }
}

/// The path that a pointer file in `directory` names.
pub(crate) fn follow(directory: &Path, text: &[u8]) -> PathBuf {
    normalised(&directory.join(OsStr::from_bytes(text.trim_ascii())))
}

/// `path` with its links followed, if it exists. A change knows each file by that name only.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| normalised(path))
}
