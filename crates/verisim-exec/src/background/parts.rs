//! Says who answers for each change on a shared stage.
//!
//! A command answers for the paths that it has written, and for the rest of each [`Whole`] that it has changed a part
//! of. Older processes answer for all else.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use rustix::fs::AtFlags;
use verisim_stage::{Claims, Whole, Wholes};
use verisim_store::Doing;

use super::record;
use crate::error::Error;
use crate::stage::Stage;

/// In the stage's directory: the databases that background processes have written. A server may open its own for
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
}

impl Parts {
    /// The processes are frozen.
    pub(super) fn of(stage: &Stage, own: Claims, others: Claims) -> Result<Self, Error> {
        let changed = stage.changed_paths()?;
        let uppers: Vec<(PathBuf, OwnedFd)> = (stage.roots.iter().cloned())
            .zip(stage.upper_directories()?)
            .collect();
        let wholes = Wholes::new(move |path| path.exists() || is_staged(path, &uppers));
        let wholes_of = |claims: &Claims| {
            let claimed = changed.iter().filter(|path| claims.covers(path));
            claimed.map(|path| wholes.of(path)).collect()
        };
        Ok(Self {
            own_wholes: wholes_of(&own),
            other_wholes: wholes_of(&others),
            own,
            others,
            changed,
            wholes,
        })
    }

    pub(super) fn writer_of(&self, path: &Path) -> Writer {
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

    /// What a refresh must leave as it is.
    pub(super) fn unsettled(&self) -> Claims {
        let mut claims = self.others.clone();
        for path in self.changed_by(Writer::Other) {
            claims.add(path.clone());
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
        let is_unclaimed = |path: &&PathBuf| !self.own.covers(path) && !self.others.covers(path);
        let written = self.changed.iter().filter(is_unclaimed).chain(open);
        let theirs: HashSet<Whole> = written.map(|path| self.wholes.of(path)).collect();
        let is_shared = |path: &&PathBuf| match self.wholes.of(path) {
            // Half of a stopped checkout would be worse than a fetch that is taken back.
            Whole::Repository(_) => false,
            whole => theirs.contains(&whole) || databases.covers(whole.path()),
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
        wholes.retain(|whole| !known.covers(whole.path()) && whole.is_database());
        if wholes.is_empty() {
            return Ok(());
        }
        let paths: Vec<PathBuf> = wholes.iter().map(|whole| whole.path().into()).collect();
        Ok(record::append(&file, &paths).doing("write", &file)?)
    }
}

fn is_staged(path: &Path, uppers: &[(PathBuf, OwnedFd)]) -> bool {
    uppers.iter().any(|(root, upper)| {
        path.strip_prefix(root)
            .is_ok_and(|inner| rustix::fs::statat(upper, inner, AtFlags::SYMLINK_NOFOLLOW).is_ok())
    })
}
