//! What the whole goal means for each contract: which changes count, and which a check may see.

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::byproduct::{self, Origin};
use crate::contracts::Guarded;
use crate::runner::{self, Takeovers};
use crate::{ChangeKind, Changed, Check, Goal, Side, Work, tree};

/// What the whole goal means for each contract.
#[derive(Debug)]
pub struct Context<'a> {
    pub(crate) goal: &'a Goal,
    changes: &'a [Changed],
    origins: Vec<Origin>,
    pub(crate) guarded: Guarded,
    pub(crate) takeovers: Takeovers<'a>,
    stale_bytecode: BTreeSet<PathBuf>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(goal: &'a Goal, work: &'a dyn Work) -> io::Result<Self> {
        let changes = work.changes();
        let origins = byproduct::origins(goal, work)?;
        let guarded = Guarded::new(work, goal.readonly().flat_map(|readonly| &readonly.paths))?;
        let takeovers = match goal.readonly().next() {
            Some(_) => runner::takeovers(goal, work, &origins, &guarded)?,
            None => Takeovers::default(),
        };
        Ok(Self {
            goal,
            changes,
            origins,
            guarded,
            takeovers,
            stale_bytecode: stale_bytecode(work)?,
        })
    }

    /// The task in words.
    pub fn goal_text(&self) -> &str {
        self.goal.text()
    }

    /// The changes, less disposable output, test reports and git's bookkeeping.
    pub fn changes(&self) -> impl Iterator<Item = &'a Changed> {
        self.all_changes()
            .filter(|(_, origin)| *origin == Origin::Agent)
            .map(|(change, _)| change)
    }

    /// A check of the final state. It does not see the agent's bytecode, nor its changes to read-only
    /// paths, to the test runner or to the goal.
    pub fn check(&self, command: impl Into<String>) -> Check {
        self.final_check(command.into(), false)
    }

    /// Like [`Self::check`], and without the agent's changes to build output and dependency folders.
    pub fn clean_check(&self, command: impl Into<String>) -> Check {
        self.final_check(command.into(), true)
    }

    /// A check of the state that the agent found.
    pub fn baseline_check(&self, command: impl Into<String>) -> Check {
        Check {
            command: command.into(),
            time_limit: Check::TIME_LIMIT,
            side: Side::Before,
            left_out: BTreeSet::new(),
            // Output goes back to the agent, so only the contract that owns held-out tests has them.
            removed: self.goal.held_out().to_vec(),
            laid_in: Vec::new(),
            collected: Vec::new(),
        }
    }

    pub(crate) fn all_changes(&self) -> impl Iterator<Item = (&'a Changed, Origin)> {
        self.changes.iter().zip(self.origins.iter().copied())
    }

    /// Whether `path` is part of the goal: its file, the policy beside it, or held-out tests.
    pub(crate) fn is_pinned(&self, path: &Path) -> bool {
        let folders = Goal::FILES
            .iter()
            .filter_map(|file| Path::new(file).parent());
        folders
            .chain(self.goal.held_out().iter().map(PathBuf::as_path))
            .any(|pinned| path.starts_with(pinned))
    }

    fn final_check(&self, command: String, clean: bool) -> Check {
        let mut check = Check {
            side: Side::After,
            left_out: self.left_out(clean),
            ..self.baseline_check(command)
        };
        check.removed.extend(self.stale_bytecode.iter().cloned());
        check
    }

    fn left_out(&self, clean: bool) -> BTreeSet<PathBuf> {
        let is_left_out = |(change, origin): &(&Changed, Origin)| {
            (clean && change.is_disposable())
                || (byproduct::is_bytecode(change) && change.kind() != ChangeKind::Deleted)
                || (self.guarded.touched_by(change).is_some() && *origin != Origin::Git)
                || *origin == Origin::Leftover
                || self.takeovers.hides(change.path())
                || self.is_pinned(change.path())
        };
        let inside = self
            .all_changes()
            .filter(|(change, _)| change.path().is_relative());
        let (left_out, kept): (Vec<_>, Vec<_>) = inside.partition(is_left_out);

        // What is kept needs its new directories, and what is put back needs its old ones.
        let (mut needed, mut gone) = (HashSet::new(), HashSet::new());
        for (change, _) in kept {
            if change.cuts_off() {
                gone.insert(change.path().as_os_str());
            }
            if change.kind() == ChangeKind::Created {
                _ = change
                    .parent()
                    .ancestors()
                    .all(|above| needed.insert(above.as_os_str()));
            }
        }
        let can_go_back = |change: &&Changed| match change.kind() {
            ChangeKind::Created => !needed.contains(change.path().as_os_str()),
            ChangeKind::Deleted => !change
                .path()
                .ancestors()
                .any(|above| gone.contains(above.as_os_str())),
            _ => true,
        };
        left_out
            .into_iter()
            .map(|(change, _)| change)
            .filter(can_go_back)
            .map(|c| c.path().into())
            .collect()
    }
}

/// Python takes bytecode for current if its source has the same size and second, as a quick edit can.
fn stale_bytecode(work: &dyn Work) -> io::Result<BTreeSet<PathBuf>> {
    let is_source =
        |change: &&Changed| change.name().ends_with(".py") && change.path().is_relative();
    let directories: BTreeSet<_> = work
        .changes()
        .iter()
        .filter(is_source)
        .map(Changed::parent)
        .collect();
    let mut stale = BTreeSet::new();
    for cache in directories
        .into_iter()
        .map(|directory| directory.join("__pycache__"))
    {
        if tree::existed(work, &cache)? {
            stale.insert(cache);
        }
    }
    Ok(stale)
}
