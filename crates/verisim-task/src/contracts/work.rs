//! Recorded work as contracts see it, whether it is still staged or already in the tree.

use std::cell::Cell;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use verisim_contracts::{ChangeKind, Changed, Check, Entry, Ran, Side, Work};
use verisim_gate::{Change, FileEffect, NodeKind, Zone};
use verisim_stage::{Outlook, Provenance, Staged};

use crate::store::{Database, TaskState};
use crate::{Effect, Error, Signals, Workspace};

/// What tools leave that is built from no source.
const BOOKKEEPING: [&str; 5] = [
    ".coverage",
    ".git",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
];

pub(super) struct Recorded<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) task: &'a TaskState,
    /// Leads from the real tree to the other side.
    pub(super) change: &'a Staged,
    pub(super) real: Side,
    /// Directories of a tool's output that the work has added, and that `change` does not list.
    pub(super) unlisted: Vec<PathBuf>,
    /// New directories without files, which git would not keep. They are no change, and no check sees them.
    pub(super) empty: Vec<PathBuf>,
    pub(super) signals: Option<&'a Signals>,
    /// Once a check is interrupted, no other starts.
    pub(super) interrupted: Cell<bool>,
    changes: Vec<Changed>,
}

impl<'a> Recorded<'a> {
    pub(super) fn new(
        workspace: &'a Workspace,
        task: &'a TaskState,
        change: &'a Staged,
        real: Side,
    ) -> Result<Self, Error> {
        let database = Database::open(&workspace.state)?;
        let memory = database.recall(&task.life, change, workspace.policy())?;
        Ok(Self::with_provenance(
            workspace, task, change, real, &memory,
        ))
    }

    pub(super) fn with_provenance(
        workspace: &'a Workspace,
        task: &'a TaskState,
        change: &'a Staged,
        real: Side,
        provenance: &dyn Provenance,
    ) -> Self {
        let (unlisted, empty, signals, interrupted, changes) = Default::default();
        let mut work = Self {
            workspace,
            task,
            change,
            real,
            unlisted,
            empty,
            signals,
            interrupted,
            changes,
        };
        let policy = workspace.policy();
        let (is_output, is_ignored) = (
            change.output_test(policy, provenance),
            change.untracked_ignore_test(policy, provenance),
        );
        // Against a base, all that was there before is committed source.
        let is_source = |effect: &FileEffect<'_>| {
            provenance.ignore_files().is_some() && effect.before.is_some()
        };
        let describe = |effect: FileEffect<'_>| {
            let is_directory = effect
                .before
                .iter()
                .chain(&effect.after)
                .all(|node| node.kind == NodeKind::Directory);
            let is_disposable = match policy.zone(effect.path).0 {
                Zone::Inside => !is_source(&effect) && is_output(effect.path, is_directory),
                // Those that do not merely lead to a cache are the gate's to hold.
                zone => is_directory || zone == Zone::Temporary || policy.is_cache(effect.path),
            };
            let path = effect
                .path
                .strip_prefix(workspace.root())
                .unwrap_or(effect.path);
            let may_be_ignored =
                path.is_relative() && !(is_directory || is_disposable || is_source(&effect));
            let changed = Changed::new(path, kind_of(&effect))
                .directory(is_directory)
                .disposable(is_disposable);
            changed.ignored(may_be_ignored && is_ignored(effect.path))
        };
        work.changes = work
            .file_effects()
            .filter(|effect| !change.only_touches(effect.path))
            .map(describe)
            .collect();
        work
    }

    /// Files that differ only in their time, but for build output, whose times say what is up to date. If there
    /// is new output, it may have been built from another version of a source, so those keep their times too.
    pub(super) fn touched(
        workspace: &Workspace,
        task: &TaskState,
        change: &Staged,
    ) -> Result<Vec<PathBuf>, Error> {
        let (policy, database) = (workspace.policy(), Database::open(&workspace.state)?);
        let memory = database.recall(&task.life, change, policy)?;
        let is_output = change.output_test(policy, &memory);
        let paths = change
            .effects()
            .map(|effect| effect.path)
            .filter(|path| change.only_touches(path));
        let is_inside = |path: &Path| policy.zone(path).0 == Zone::Inside;
        let is_file =
            |effect: &FileEffect<'_>| effect.after.is_some_and(|node| node.kind == NodeKind::File);
        let is_ignored = change.untracked_ignore_test(policy, &memory);
        let is_built = |path: &Path| {
            let is_bookkeeping = path
                .iter()
                .any(|name| BOOKKEEPING.iter().any(|known| name == *known));
            is_inside(path) && !is_bookkeeping && (is_output(path, false) || is_ignored(path))
        };
        let mut written = change.effects().filter(is_file).map(|effect| effect.path);
        let has_built = written.any(|path| !change.only_touches(path) && is_built(path));
        let keeps_time = |path: &Path| {
            is_output(path, false) || (has_built && path.iter().all(|name| name != ".git"))
        };
        let is_work =
            |path: &&Path| policy.is_protected(path) || (is_inside(path) && !keeps_time(path));
        Ok(paths.filter(is_work).map(Into::into).collect())
    }

    pub(super) fn drop_empty_directories(&mut self) {
        let files = self.changes.iter().filter(|change| !change.is_directory());
        let filled: HashSet<PathBuf> = files
            .flat_map(|change| change.path().ancestors())
            .map(Into::into)
            .collect();
        let is_empty = |change: &mut Changed| {
            change.kind() == ChangeKind::Created && !filled.contains(change.path())
        };
        self.empty = self
            .changes
            .extract_if(.., is_empty)
            .map(|change| change.path().into())
            .collect();
    }

    /// Adds what a git commit has changed, where the working tree does not show it.
    pub(super) fn add_committed(&mut self, mut committed: Vec<Changed>) {
        let shown: HashSet<_> = self.changes.iter().map(Changed::path).collect();
        committed.retain(|change| !shown.contains(change.path()));
        self.changes.extend(committed);
    }

    pub(super) fn add_unlisted(&mut self, directories: Vec<PathBuf>) {
        let describe = |path| {
            Changed::new(path, ChangeKind::Created)
                .directory(true)
                .disposable(true)
        };
        self.changes.extend(directories.iter().map(describe));
        self.changes.sort_by(|a, b| a.path().cmp(b.path()));
        self.unlisted = directories;
    }

    pub(super) fn file_effects(&self) -> impl Iterator<Item = FileEffect<'a>> + use<'a> {
        let is_reversed = self.real == Side::After;
        self.change.effects().map(move |effect| match is_reversed {
            true => FileEffect {
                before: effect.after,
                after: effect.before,
                ..effect
            },
            false => effect,
        })
    }

    /// As a commit would sign them.
    pub(super) fn effects(&self) -> Vec<Effect> {
        let policy = self.workspace.policy();
        match self.real {
            Side::Before => self
                .change
                .listed()
                .map(|one| Effect::new(&one.effect, one.from, policy))
                .collect(),
            Side::After => self
                .file_effects()
                .map(|effect| Effect::new(&effect, None, policy))
                .collect(),
        }
    }

    pub(super) fn outlook(&self, side: Side) -> Outlook<'a> {
        Outlook::new(self.change, self.side_of_change(side))
    }

    pub(super) fn side_of_change(&self, side: Side) -> verisim_stage::Side {
        if side == self.real {
            verisim_stage::Side::Before
        } else {
            verisim_stage::Side::After
        }
    }

    pub(super) fn absolute(&self, path: &Path) -> PathBuf {
        self.workspace.root().join(path).components().collect()
    }
}

fn kind_of(effect: &FileEffect<'_>) -> ChangeKind {
    match (effect.before, effect.after) {
        (None, _) => ChangeKind::Created,
        (_, None) => ChangeKind::Deleted,
        // Content that could not be hashed may be anything.
        (Some(old), Some(new))
            if (old.kind, old.digest) == (new.kind, new.digest)
                && (new.digest.is_some() || new.size == 0) =>
        {
            ChangeKind::Metadata
        }
        _ => ChangeKind::Modified,
    }
}

impl Work for Recorded<'_> {
    fn changes(&self) -> &[Changed] {
        &self.changes
    }

    fn entry(&self, side: Side, path: &Path) -> io::Result<Option<Entry>> {
        Ok(self
            .outlook(side)
            .kind(&self.absolute(path))?
            .map(|found| match found {
                (_, Some(target)) => Entry::Link(target),
                (NodeKind::Directory, _) => Entry::Directory,
                _ => Entry::File,
            }))
    }

    fn list(&self, side: Side, directory: &Path) -> io::Result<Vec<PathBuf>> {
        if self.entry(side, directory)? != Some(Entry::Directory) {
            return Ok(Vec::new());
        }
        let paths = self.outlook(side).list(&self.absolute(directory));
        Ok(paths
            .iter()
            .filter_map(|path| Some(path.file_name()?.into()))
            .collect())
    }

    fn read(&self, side: Side, path: &Path, bytes_max: usize) -> io::Result<Option<Vec<u8>>> {
        self.outlook(side)
            .read_start(&self.absolute(path), bytes_max as u64)
    }

    fn check(&self, check: &Check) -> io::Result<Ran> {
        self.run_check(check).map_err(io::Error::other)
    }
}
