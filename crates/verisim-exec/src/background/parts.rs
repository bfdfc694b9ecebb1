//! Says who answers for each change on a shared stage.
//!
//! A command answers for the paths that it has written, and for the rest of each [`Whole`] that it has changed a part
//! of. Older processes answer for all else.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, Stat};
use verisim_stage::{Claims, Whole, Wholes};
use verisim_store::Doing;

use super::record;
use crate::error::Error;
use crate::runner::Runner;
use crate::stage::Stage;

/// In the stage's directory: the SQLite databases that background processes have written. A server may open its own for
/// each request, and so hold nothing by which to know it.
const DATABASES: &str = "databases";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Writer {
    /// The command in question.
    Own,
    /// Another, which is still running.
    Other,
    Background,
}

pub(super) struct Parts {
    own: Claims,
    others: Claims,
    changed: Vec<PathBuf>,
    wholes: Wholes<'static>,
    own_wholes: HashSet<Whole>,
    other_wholes: HashSet<Whole>,
    older_wholes: HashSet<Whole>,
}

impl Parts {
    /// The processes are frozen.
    pub(super) fn of(
        runner: &Runner,
        stage: &Stage,
        mut own: Claims,
        mut others: Claims,
    ) -> Result<Self, Error> {
        let changed = stage.changed_paths(runner)?;
        let uppers: Vec<(PathBuf, OwnedFd)> = (stage.roots.iter().cloned())
            .zip(stage.upper_directories()?)
            .collect();
        for claims in [&mut own, &mut others] {
            add_other_names(claims, &changed, &uppers);
        }
        let wholes = Wholes::new(move |path| path.exists() || staged(path, &uppers).is_some());
        let wholes_of = |claims: &Claims| {
            let claimed = changed
                .iter()
                .filter(|path| claims.covers(path) && !is_git_index(path));
            claimed.map(|path| wholes.of(path)).collect()
        };
        let unclaimed = changed
            .iter()
            .filter(|path| !own.covers(path) && !others.covers(path));
        Ok(Self {
            own_wholes: wholes_of(&own),
            other_wholes: wholes_of(&others),
            older_wholes: unclaimed.map(|path| wholes.of(path)).collect(),
            own,
            others,
            changed,
            wholes,
        })
    }

    pub(super) fn writer_of(&self, path: &Path) -> Writer {
        // `git status` writes the index too, so that goes with whoever has done more to the repository.
        if is_git_index(path) && !self.own_wholes.contains(&self.wholes.of(path)) {
            if self.other_wholes.contains(&self.wholes.of(path)) {
                return Writer::Other;
            }
            if self.older_wholes.contains(&self.wholes.of(path)) {
                return Writer::Background;
            }
        }
        if self.own.covers(path) {
            return Writer::Own;
        }
        let is_others = self.others.covers(path);
        // The git that has made it is still at work.
        if is_others && path.extension().is_some_and(|ending| ending == "lock") {
            return Writer::Other;
        }
        let whole = self.wholes.of(path);
        if self.own_wholes.contains(&whole) {
            Writer::Own
        } else if is_others || self.other_wholes.contains(&whole) {
            Writer::Other
        } else {
            Writer::Background
        }
    }

    /// Whether the command has written this very path.
    pub(super) fn is_claimed(&self, path: &Path) -> bool {
        self.own.covers(path)
    }

    pub(super) fn changed_by(&self, writer: Writer) -> impl Iterator<Item = &PathBuf> {
        let changed = self.changed.iter();
        changed.filter(move |path| self.writer_of(path) == writer)
    }

    /// Leaves the older processes' changes to a database on the stage for as long as a program outside has it open.
    pub(super) fn wait_for_readers(&mut self) {
        let is_waiting = |whole: &&Whole| !self.own_wholes.contains(*whole) && whole.is_in_use();
        let waiting: Vec<Whole> = self
            .older_wholes
            .iter()
            .filter(is_waiting)
            .cloned()
            .collect();
        self.other_wholes.extend(waiting);
    }

    pub(super) fn has_others(&self) -> bool {
        !self.other_wholes.is_empty()
    }

    /// What a refresh must leave as it is.
    pub(super) fn unsettled(&self) -> Claims {
        let mut claims = self.others.clone();
        for path in self.changed_by(Writer::Other) {
            claims.add(path.clone());
        }
        for whole in &self.other_wholes {
            whole.files().into_iter().for_each(|file| claims.add(file));
        }
        claims
    }

    /// The command's changes that older processes have a hand in, and that cannot be taken back under them.
    /// Those processes have `open` files for writing.
    pub(super) fn shared(
        &self,
        stage: &Stage,
        open: &[PathBuf],
    ) -> Result<HashSet<PathBuf>, Error> {
        let databases = record::read(&stage.directory.join(DATABASES))?;
        let older = record::read_older(&stage.directory)?;
        let written = self
            .changed
            .iter()
            .filter(|path| older.covers(path) && !is_git_index(path));
        let theirs: HashSet<Whole> = written
            .chain(open)
            .map(|path| self.wholes.of(path))
            .collect();
        let is_shared = |path: &&PathBuf| {
            let whole = self.wholes.of(path);
            theirs.contains(&whole)
                || self.older_wholes.contains(&whole)
                || databases.covers(whole.path())
        };
        let own = self.changed_by(Writer::Own);
        Ok(own.filter(is_shared).cloned().collect())
    }

    /// Those of `open` that the command has written too, and that are no part of a database.
    pub(super) fn shared_plain_files(&self, open: &[PathBuf]) -> HashSet<PathBuf> {
        let is_plain = |path: &&PathBuf| {
            let whole = self.wholes.of(path);
            whole.path() == *path && !whole.is_database()
        };
        let own = open.iter().filter(|path| self.own.covers(path));
        own.filter(is_plain).cloned().collect()
    }

    /// Call it once the background processes' writes have committed.
    pub(super) fn remember_databases(&self, stage: &Stage) -> Result<(), Error> {
        let file = stage.directory.join(DATABASES);
        let known = record::read(&file)?;
        let written = self.changed_by(Writer::Background);
        let mut wholes: HashSet<Whole> = written.map(|path| self.wholes.of(path)).collect();
        wholes.retain(|whole| {
            matches!(whole, Whole::File(path) if !known.covers(path)) && whole.is_database()
        });
        if wholes.is_empty() {
            return Ok(());
        }
        let paths: Vec<PathBuf> = wholes.iter().map(|whole| whole.path().into()).collect();
        Ok(record::append(&file, &paths).doing("write", &file)?)
    }
}

fn is_git_index(path: &Path) -> bool {
    path.ends_with(".git/index") || path.ends_with(".git/index.lock")
}

/// A write through one name of a file changes the others.
fn add_other_names(claims: &mut Claims, changed: &[PathBuf], uppers: &[(PathBuf, OwnedFd)]) {
    let linked = |path: &PathBuf| {
        let info = staged(path, uppers)?;
        (info.st_nlink > 1 && FileType::from_raw_mode(info.st_mode).is_file())
            .then_some(info.st_ino)
    };
    let (claimed, rest): (Vec<_>, Vec<_>) = changed.iter().partition(|path| claims.covers(path));
    let inodes: HashSet<u64> = claimed.into_iter().filter_map(linked).collect();
    for path in rest.into_iter().filter(|_| !inodes.is_empty()) {
        if linked(path).is_some_and(|inode| inodes.contains(&inode)) {
            claims.add(path.clone());
        }
    }
}

fn staged(path: &Path, uppers: &[(PathBuf, OwnedFd)]) -> Option<Stat> {
    uppers.iter().find_map(|(root, upper)| {
        let inner = path.strip_prefix(root).ok()?;
        rustix::fs::statat(upper, inner, AtFlags::SYMLINK_NOFOLLOW).ok()
    })
}
