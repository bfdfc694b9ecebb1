//! The names of the directories in which version control keeps a repository, and of what it keeps there.

use std::ffi::OsStr;
use std::path::Path;

/// A system of version control.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum System {
    Git,
    Mercurial,
    Jujutsu,
}

/// What each system rewrites in its ordinary work. A final `*` matches the rest of a name.
#[rustfmt::skip]
const GIT_BOOKKEEPING: &[&str] = &[
    "objects", "refs", "logs", "reftable", "packed-refs", "index*", "sharedindex.*", "info/refs", "HEAD", "ORIG_HEAD",
    "FETCH_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "AUTO_MERGE", "MERGE_*", "BISECT_*", "NOTES_*",
    "COMMIT_EDITMSG", "TAG_EDITMSG", "SQUASH_MSG", "rebase-*", "sequencer", "rr-cache", "shallow", "gc.*", "commondir",
    "gitdir", "locked", "lfs", "fsmonitor--daemon*",
];
#[rustfmt::skip]
const MERCURIAL_BOOKKEEPING: &[&str] = &[
    "store", "cache", "wcache", "dirstate*", "undo.*", "journal.*", "last-message.txt", "branch", "bookmarks*", "merge",
    "rebasestate", "graftstate", "histedit-*", "updatestate", "updatemergestate", "bisect.state", "shelved",
    "shelve-backup", "shelvedstate", "unshelverebasestate", "blackbox.log*", "namejournal", "fsmonitor.state",
    "logexchange", "wlock", "requires", "00changelog.i",
];
#[rustfmt::skip]
const JUJUTSU_BOOKKEEPING: &[&str] = &[
    "working_copy", "repo/index", "repo/op_heads", "repo/op_store", "repo/store", "repo/workspace_store",
];

impl System {
    pub(crate) const ALL: [Self; 3] = [Self::Git, Self::Mercurial, Self::Jujutsu];

    /// The system that calls its directory `name`.
    pub(crate) fn by_name(name: &OsStr) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|system| name == system.directory_name())
    }

    /// The system of a repository's directory. Git's may have any name.
    pub(crate) fn of(directory: &Path) -> Self {
        directory
            .file_name()
            .and_then(Self::by_name)
            .unwrap_or(Self::Git)
    }

    pub(crate) fn directory_name(self) -> &'static str {
        match self {
            Self::Git => ".git",
            Self::Mercurial => ".hg",
            Self::Jujutsu => ".jj",
        }
    }

    /// Whether `inner`, a path within the system's directory, is the system's own to rewrite.
    pub(crate) fn is_bookkeeping(self, inner: &Path) -> bool {
        let names = match self {
            Self::Git => GIT_BOOKKEEPING,
            Self::Mercurial => MERCURIAL_BOOKKEEPING,
            Self::Jujutsu => JUJUTSU_BOOKKEEPING,
        };
        names.iter().any(|name| match name.strip_suffix('*') {
            Some(start) => inner
                .as_os_str()
                .as_encoded_bytes()
                .starts_with(start.as_bytes()),
            None => inner.starts_with(name),
        })
    }
}
