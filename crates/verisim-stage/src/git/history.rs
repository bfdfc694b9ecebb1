//! What a real repository has saved, for those who look for secrets in it.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::location::Location;
use super::snapshot::Snapshot;
use super::tips::Reach;
use crate::view::Outlook;

/// Those nearest to the branches, the reflogs and the stash are searched.
const COMMITS_MAX: usize = 2000;
const VERSIONS_READ_MAX: usize = 5000;

/// The versions of files in a repository's commits and index.
pub struct History(Snapshot<'static>);

impl History {
    /// That of the git directory `directory`.
    pub fn at(directory: &Path) -> Option<Self> {
        let location = Location::at(Outlook::REAL, directory)?;
        Some(Self(Snapshot::open(Outlook::REAL, location)))
    }

    /// That of the work tree whose top is `top`.
    pub fn of_work_tree(top: &Path) -> Option<Self> {
        let location = Location::of_work_tree(Outlook::REAL, top)?;
        Some(Self(Snapshot::open(Outlook::REAL, location)))
    }

    /// The first path that `is_wanted`, and had a content that `matches`.
    pub fn find(
        &self,
        is_wanted: impl Fn(&Path) -> bool,
        matches: impl Fn(&Path, &[u8]) -> bool,
    ) -> Option<PathBuf> {
        let git = &self.0;
        let mut read = HashSet::new();
        let mut is_match = |path: &Path, blob| {
            is_wanted(path)
                && read.len() < VERSIONS_READ_MAX
                && read.insert(blob)
                && git
                    .blob(blob)
                    .is_some_and(|content| matches(path, &content))
        };
        if let Some((path, _)) = git
            .index()
            .iter()
            .find(|(path, blob)| is_match(path, **blob))
        {
            return Some(path.clone());
        }
        let mut pending: VecDeque<_> = git.tip_ids(Reach::All).collect();
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop_front() {
            let Some(commit) = seen.insert(id).then(|| git.commit(id)).flatten() else {
                continue;
            };
            // Where the search ends, all files count, whichever commit brought them.
            let is_last = seen.len() >= COMMITS_MAX;
            let versions = if is_last {
                git.files_of(&commit)
            } else {
                git.introduced_by(&commit)
            };
            let found = versions
                .into_iter()
                .find(|version| is_match(&version.path, version.blob));
            if is_last || found.is_some() {
                return found.map(|version| version.path);
            }
            pending.extend(commit.parents);
        }
        None
    }
}

impl std::fmt::Debug for History {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("History").finish_non_exhaustive()
    }
}

/// The file with the settings of the repository whose work tree is at `top`.
pub fn git_settings_file(top: &Path) -> Option<PathBuf> {
    Some(
        Location::of_work_tree(Outlook::REAL, top)?
            .common
            .join("config"),
    )
}

/// What the index of the work tree at `top` has for the file `relative`.
pub fn indexed_content(top: &Path, relative: &Path) -> Option<Vec<u8>> {
    let History(git) = History::of_work_tree(top)?;
    git.blob(*git.index().get(relative)?)
}
