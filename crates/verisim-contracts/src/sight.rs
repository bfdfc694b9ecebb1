//! Which of the work's changes a check sees.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::byproduct::{self, Origin};
use crate::install::{Installs, Trial};
use crate::orphans::Orphans;
use crate::runner::Reach;
use crate::{ChangeKind, Changed, Check, Context, Side, Work, tree};

/// Whose source, and whose tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Round {
    /// The user's source and tests.
    Baseline,
    /// The agent's source, and the user's tests.
    Original,
    /// The agent's source and tests.
    Whole,
    /// The user's source, and the agent's tests.
    TestsAlone,
}

/// What a check sees of build output, dependency folders and ignored files.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Output {
    /// The user's alone.
    Users,
    /// Also the dependencies that whoever verifies a checkout has installed.
    #[default]
    Borrowed,
    /// The agent's too.
    Agents,
}

/// What every check needs besides the changes.
#[derive(Debug)]
pub(crate) struct Sight {
    /// The files that the checks' own scripts write.
    written: BTreeSet<PathBuf>,
    /// Stamps and bytecode that would pass for current.
    stale: BTreeSet<PathBuf>,
    /// What the user has built from sources that the work deletes.
    orphans: Orphans,
    installs: Installs,
    install_trial: OnceCell<Trial>,
}

impl Sight {
    pub(crate) fn of(work: &dyn Work, reach: &Reach) -> io::Result<Self> {
        let mut stale = stale_bytecode(work)?;
        for path in &reach.written {
            let content = work.read(Side::Before, path, 1)?;
            if content.is_some_and(|content| content.is_empty()) {
                stale.insert(path.clone());
            }
        }
        Ok(Self {
            written: reach.written.clone(),
            stale,
            orphans: Orphans::find(work)?,
            installs: Installs::find(work, reach)?,
            install_trial: OnceCell::new(),
        })
    }
}

impl Context<'_> {
    pub(crate) fn check_in(&self, round: Round, output: Output, command: &str) -> Check {
        let installs = match round {
            Round::Baseline | Round::TestsAlone => &self.sight.installs.for_old_source,
            _ if output == Output::Agents => "",
            _ => &self.sight.installs.for_new_source,
        };
        let mut check = Check {
            command: format!("{installs}{command}"),
            time_limit: Check::TIME_LIMIT,
            side: Side::Before,
            left_out: BTreeSet::new(),
            // Output goes back to the agent, so only the contract that owns held-out tests has them.
            removed: self.goal.held_out().to_vec(),
            written: self.material.texts_in(round),
            laid_in: Vec::new(),
            collected: Vec::new(),
        };
        check.removed.extend(self.sight.stale.iter().cloned());
        if round != Round::Baseline {
            check.side = Side::After;
            check.left_out = self.left_out(round, output);
        }
        if matches!(round, Round::Original | Round::Whole) && output != Output::Agents {
            self.sight.orphans.keep_from(&mut check);
        }
        check
    }

    /// The first file that the work has made for this machine alone, unless it is a cache.
    pub(crate) fn first_unshared(&self) -> Option<&Path> {
        let is_unshared = |change: &&Changed| {
            change.stays_here()
                && change.path().is_relative()
                && !(change.is_directory() || byproduct::is_bytecode(change))
                && !self.goal.reports().any(|r| r.names_report(change.path()))
        };
        let mut changes = self.all_changes().map(|(change, _)| change);
        changes.find(is_unshared).map(Changed::path)
    }

    fn is_hidden(&self, change: &Changed, origin: Origin, round: Round, output: Output) -> bool {
        let path = change.path();
        if self.material.dependencies.contains(path) {
            return round != Round::Whole;
        }
        if self.material.withheld.contains(path) {
            return round == Round::Original;
        }
        if change.is_borrowed() {
            return output == Output::Users;
        }
        let is_new_bytecode =
            byproduct::is_bytecode(change) && change.kind() != ChangeKind::Deleted;
        if is_new_bytecode || self.takeovers.hides(path) || self.is_pinned(path) {
            return true;
        }
        match origin {
            Origin::Git => false,
            Origin::Leftover => true,
            _ if round == Round::TestsAlone || self.guarded.touched_by(change).is_some() => true,
            _ => {
                let is_own_output = change.stays_here() || self.sight.written.contains(path);
                is_own_output && output != Output::Agents
            }
        }
    }

    /// Installs what the changed manifests ask for, once for all contracts.
    pub(crate) fn install_trial(
        &self,
        work: &dyn Work,
        time_limit: Duration,
    ) -> io::Result<&Trial> {
        if let Some(trial) = self.sight.install_trial.get() {
            return Ok(trial);
        }
        let trial = self.sight.installs.try_manifests(work, self, time_limit)?;
        Ok(self.sight.install_trial.get_or_init(|| trial))
    }

    fn left_out(&self, round: Round, output: Output) -> BTreeSet<PathBuf> {
        let inside = self
            .all_changes()
            .filter(|(change, _)| change.path().is_relative());
        let (left_out, kept): (Vec<_>, Vec<_>) =
            inside.partition(|(change, origin)| self.is_hidden(change, *origin, round, output));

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
