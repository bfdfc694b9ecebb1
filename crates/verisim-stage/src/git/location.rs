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
        match view.read(&dot_git) {
            Some(pointer) => Self::at(view, &follow(directory, pointer.strip_prefix(b"gitdir:")?)),
            None => Self::at(view, &dot_git),
        }
    }

    /// The repository for which `directory` is a git directory.
    pub(crate) fn at(view: Outlook<'_>, directory: &Path) -> Option<Self> {
        if !view.exists(&directory.join("HEAD")) {
            return None;
        }
        let common = view
            .read(&directory.join("commondir"))
            .map_or(directory.into(), |text| follow(directory, &text));
        view.exists(&common.join("objects")).then(|| Self {
            own: directory.into(),
            common,
        })
    }
}

/// The shared git directory of the repository in which `workspace` lies, if that is outside `workspace`,
/// as for a linked work tree, a submodule, or a project within a larger repository.
pub fn outer_git_directory(workspace: &Path) -> Option<PathBuf> {
    let top = workspace
        .ancestors()
        .find(|directory| Outlook::REAL.exists(&directory.join(".git")))?;
    if top == workspace && Outlook::REAL.is_directory(&top.join(".git")) {
        return None;
    }
    let common = Location::of_work_tree(Outlook::REAL, top)?
        .common
        .canonicalize()
        .ok()?;
    (!common.starts_with(workspace)).then_some(common)
}

/// The path that a pointer file in `directory` names.
pub(crate) fn follow(directory: &Path, text: &[u8]) -> PathBuf {
    normalised(&directory.join(OsStr::from_bytes(text.trim_ascii())))
}
