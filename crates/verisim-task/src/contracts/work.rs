//! Recorded work as contracts see it, whether it is still staged or already in the tree.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use verisim_contracts::{ChangeKind, Changed, Saved, Side};
use verisim_gate::{Change, FileEffect, NodeKind, Policy, Zone};
use verisim_sandbox::Signals;
use verisim_stage::{Outlook, Provenance, SavedFiles, Staged, saved_between};
use verisim_store::Task;

use super::base::IgnoreRules;
use crate::context::Context;
use crate::effect::Effect;
use crate::error::Error;

/// What tools leave that is built from no source.
const BOOKKEEPING: [&str; 5] = [
    ".coverage",
    ".git",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
];

/// Where in their caches tools keep the packages that builds read.
const FETCHED_SOURCES: [&str; 4] = [
    "/registry/src/",
    "/git/checkouts/",
    "/pkg/mod/",
    "/.m2/repository/",
];
const IGNORE_FILE_BYTES_MAX: u64 = 1 << 20;

pub(crate) struct Recorded<'a> {
    pub(super) context: &'a Context,
    /// Extended to where its paths lead now.
    pub(crate) policy: Policy,
    pub(super) task: &'a Task,
    /// Leads from the real tree to the other side.
    pub(super) change: &'a Staged,
    pub(super) real: Side,
    pub(super) changes: Vec<Changed>,
    pub(super) saved: Vec<Saved>,
    pub(super) committed: Vec<Saved>,
    pub(super) committed_as_in_tree: Vec<PathBuf>,
    /// Directories of a tool's output that the work has added, and that `change` does not list.
    pub(super) unlisted: Vec<PathBuf>,
    /// New directories without files, which git would not keep. They are no change, and no check sees them.
    pub(super) empty: Vec<PathBuf>,
    pub(crate) signals: Option<Signals>,
    /// Once a check is interrupted, no other starts.
    pub(super) interrupted: Cell<bool>,
}

impl<'a> Recorded<'a> {
    /// Work of which the `real` side is in the tree.
    pub(crate) fn new(
        context: &'a Context,
        task: &'a Task,
        change: &'a Staged,
        real: Side,
    ) -> Result<Self, Error> {
        let database = context.store().database()?;
        let memory = database.recall(&task.id, change, context.policy())?;
        let mut work = Self::with_provenance(context, task, change, real, &memory)?;
        work.add_saved(saved_by(change, real, context.root()));
        Ok(work)
    }

    pub(super) fn with_provenance(
        context: &'a Context,
        task: &'a Task,
        change: &'a Staged,
        real: Side,
        provenance: &dyn Provenance,
    ) -> Result<Self, Error> {
        let mut work = Self {
            context,
            policy: context.current_policy()?,
            task,
            change,
            real,
            changes: Vec::new(),
            saved: Vec::new(),
            committed: Vec::new(),
            committed_as_in_tree: Vec::new(),
            unlisted: Vec::new(),
            empty: Vec::new(),
            signals: None,
            interrupted: Cell::new(false),
        };
        work.changes = work.describe(provenance);
        Ok(work)
    }

    /// Files that differ only in their time, but for build output, whose times say what is up to date. If there
    /// is new output, it may have been built from another version of a source, so those keep their times too.
    pub(crate) fn merely_touched(&self) -> Result<Vec<PathBuf>, Error> {
        let Self { policy, change, .. } = self;
        let database = self.context.store().database()?;
        let memory = database.recall(&self.task.id, change, policy)?;
        let is_output = change.output_test(policy, &memory);
        let is_ignored = change.untracked_ignore_test(policy, &memory);
        let is_inside = |path: &Path| policy.zone(path).0 == Zone::Inside;
        let is_built = |effect: FileEffect<'_>| {
            let FileEffect { path, after, .. } = effect;
            let is_written =
                after.is_some_and(|node| node.kind == NodeKind::File) && !change.only_touches(path);
            let is_bookkeeping = path
                .iter()
                .any(|name| BOOKKEEPING.iter().any(|known| name == *known));
            is_written
                && is_inside(path)
                && !is_bookkeeping
                && (is_output(path, false) || is_ignored(path))
        };
        let has_built = change.effects().any(is_built);
        let keeps_time = |path: &Path| {
            is_output(path, false) || (has_built && path.iter().all(|name| name != ".git"))
        };

        let paths = change.effects().map(|effect| effect.path);
        Ok(paths
            .filter(|path| change.only_touches(path))
            .filter(|path| policy.is_protected(path) || (is_inside(path) && !keeps_time(path)))
            .map(Into::into)
            .collect())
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
        let empty = self.changes.extract_if(.., is_empty);
        self.empty = empty.map(|change| change.path().into()).collect();
    }

    pub(super) fn add_saved(&mut self, files: SavedFiles) {
        // What is added by force reaches a colleague, whatever the ignore rules say.
        let added = files
            .anywhere
            .iter()
            .filter(|(_, content)| content.is_some());
        let added: HashSet<&Path> = added.map(|(path, _)| path.as_path()).collect();
        for change in self
            .changes
            .iter_mut()
            .filter(|change| added.contains(change.path()))
        {
            *change = change.clone().local(false);
        }
        let saved = |(path, content)| Saved { path, content };
        self.saved.extend(files.anywhere.into_iter().map(saved));
        self.committed.extend(files.at_head.into_iter().map(saved));
        self.committed_as_in_tree.extend(files.at_head_as_in_tree);
    }

    /// Whether the unlisted `directory` holds dependencies.
    pub(super) fn borrows(&self, directory: &Path) -> bool {
        directory.ends_with("node_modules")
            || directory.ends_with("vendor")
            || self.absolute(directory).join("pyvenv.cfg").exists()
    }

    pub(super) fn add_unlisted(&mut self, directories: Vec<PathBuf>) {
        for path in &directories {
            let change = Changed::new(path, ChangeKind::Created)
                .directory(true)
                .disposable(true);
            self.changes.push(change.borrowed(self.borrows(path)));
        }
        self.changes.sort_by(|a, b| a.path().cmp(b.path()));
        self.unlisted = directories;
    }

    /// As a commit would sign them.
    pub(crate) fn effects(&self) -> Vec<Effect> {
        match self.real {
            Side::Before => Effect::list(self.change, &self.policy),
            Side::After => self
                .file_effects()
                .map(|effect| Effect::new(&effect, None, &self.policy))
                .collect(),
        }
    }

    pub(crate) fn absolute(&self, path: &Path) -> PathBuf {
        self.context.root().join(path).components().collect()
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

    /// From before the work to after it, whichever is real.
    fn file_effects(&self) -> impl Iterator<Item = FileEffect<'a>> + use<'a> {
        let real = self.real;
        self.change.effects().map(move |effect| match real {
            Side::Before => effect,
            Side::After => FileEffect {
                before: effect.after,
                after: effect.before,
                ..effect
            },
        })
    }

    fn changed_ignore_files(&self) -> HashMap<PathBuf, Vec<u8>> {
        let after = self.outlook(Side::After);
        let paths = self.change.effects().map(|effect| effect.path);
        let rules = paths
            .filter(|path| path.ends_with(".gitignore") || path.ends_with(".git/info/exclude"));
        let read = |path: &Path| {
            Some((
                path.into(),
                after.read_start(path, IGNORE_FILE_BYTES_MAX).ok()??,
            ))
        };
        rules.filter_map(read).collect()
    }

    fn describe(&self, provenance: &dyn Provenance) -> Vec<Changed> {
        let Self { policy, change, .. } = self;
        let is_output = change.output_test(policy, provenance);
        let is_ignored = change.untracked_ignore_test(policy, provenance);
        let is_against_base = provenance.ignore_files().is_some();
        let new_rules = IgnoreRules::new(self.changed_ignore_files());
        let is_newly_ignored = change.untracked_ignore_test(policy, &new_rules);
        // An enclosing repository may ignore the whole workspace, which then has nothing to do with it.
        let is_shared = !is_ignored(self.context.root());
        let mut changes = Vec::new();
        for effect in self
            .file_effects()
            .filter(|effect| !change.only_touches(effect.path))
        {
            // Against a base, all that was there before is committed source.
            let is_source = is_against_base && effect.before.is_some();
            let is_directory = effect
                .before
                .iter()
                .chain(&effect.after)
                .all(|node| node.kind == NodeKind::Directory);
            let is_disposable = match policy.zone(effect.path).0 {
                Zone::Inside => !is_source && is_output(effect.path, is_directory),
                // Those that do not merely lead to a cache are the gate's to hold.
                zone => is_directory || zone == Zone::Temporary || policy.is_cache(effect.path),
            };
            let path = effect
                .path
                .strip_prefix(self.context.root())
                .unwrap_or(effect.path);
            let may_be_ignored =
                path.is_relative() && !(is_directory || is_disposable || is_source);
            let was_ignored = may_be_ignored && is_ignored(effect.path);
            let is_hidden_by_work =
                may_be_ignored && effect.before.is_none() && is_newly_ignored(effect.path);
            let changed = Changed::new(path, kind_of(&effect))
                .directory(is_directory)
                .disposable(is_disposable)
                .ignored(was_ignored)
                .local(is_shared && (was_ignored || is_hidden_by_work));
            changes.push(changed);
        }
        changes
    }
}

/// What `change`, of which the `real` side is in the tree, has saved in git.
pub(super) fn saved_by(change: &Staged, real: Side, root: &Path) -> SavedFiles {
    if !change.effects().any(|effect| is_gits(effect.path)) {
        return SavedFiles::default();
    }
    let here = Outlook::new(change, verisim_stage::Side::Before);
    let there = Outlook::new(change, verisim_stage::Side::After);
    match real {
        Side::Before => saved_between(here, there, root),
        Side::After => saved_between(there, here, root),
    }
}

pub(super) fn is_gits(path: &Path) -> bool {
    path.iter().any(|name| name == ".git")
}

/// Whether `path` belongs to a package that a tool has fetched into its cache, and would fetch again.
pub(super) fn is_fetched_source(path: &Path, policy: &Policy) -> bool {
    let text = path.to_string_lossy();
    FETCHED_SOURCES.iter().any(|place| text.contains(place))
        && !text.contains("/pkg/mod/cache/")
        && policy.is_cache(path)
}

fn kind_of(effect: &FileEffect<'_>) -> ChangeKind {
    let (Some(old), Some(new)) = (effect.before, effect.after) else {
        return if effect.before.is_none() {
            ChangeKind::Created
        } else {
            ChangeKind::Deleted
        };
    };
    // Content that could not be hashed may be anything.
    let is_content_known = new.digest.is_some() || new.size == 0;
    if is_content_known && (old.kind, old.digest) == (new.kind, new.digest) {
        ChangeKind::Metadata
    } else {
        ChangeKind::Modified
    }
}
