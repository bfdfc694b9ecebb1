//! Finds commits, stashes and staged files that a change would put out of git's reach.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use verisim_gate::{Concern, path_text};

use super::git_files::{self, shown};
use crate::entry::{Entry, Side};
use crate::git::{self, Commit, Life, Location, ObjectId, Reach, Tip, TipKind, Version};
use crate::hasher::digest_of;
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::repositories::any_file_in;
use crate::inspect::revisions::{Repository, Revisions};

/// By default `git gc` deletes the objects older than this that nothing leads to.
const PRUNE_EXPIRY: Duration = Duration::from_secs(14 * 24 * 3600);
/// Where a git directory names its commits, apart from autostashes. Its settings say how, and for how long.
const TIP_PLACES: [&str; 7] = [
    "refs",
    "logs",
    "packed-refs",
    "reftable",
    "HEAD",
    "worktrees",
    "config",
];

pub(super) struct Check<'c, 'a> {
    inputs: &'c Inputs<'a>,
    repository: Repository<'a>,
    revisions: &'c Revisions<'c, 'a>,
    notes: &'c mut Notes,
}

impl<'c, 'a> Check<'c, 'a> {
    pub(super) fn new(
        inputs: &'c Inputs<'a>,
        location: &Location,
        revisions: &'c Revisions<'c, 'a>,
        notes: &'c mut Notes,
    ) -> Self {
        let repository = Repository {
            before: inputs.repositories.snapshot(location, Side::Before),
            after: inputs.repositories.snapshot(location, Side::After),
            work_tree: work_tree_of(inputs, location),
        };
        Self {
            inputs,
            repository,
            revisions,
            notes,
        }
    }

    /// Describes what the git directory loses when its `altered` files are rewritten or deleted.
    pub(super) fn first_loss(mut self, altered: &[&Entry]) -> Option<String> {
        if let Some(part) = git_files::first_loss(self.inputs, &self.repository, altered) {
            return Some(part);
        }
        let location = self.repository.before.location.clone();
        let touches = |name: &str| {
            let place = location.own.join(name);
            altered.iter().any(|entry| entry.path.starts_with(&place))
        };
        if touches("index") {
            self.check_hidden_in_index();
        }
        // The git directory of a linked work tree has an index, but its refs are the main one's business.
        if location.own == location.common
            && TIP_PLACES.into_iter().chain(git::AUTOSTASHES).any(touches)
            && let Some(commit) = self.lost_commit()
        {
            return Some(commit);
        }
        if touches("index") {
            return self.lost_staged_file();
        }
        None
    }

    /// Git cannot see what is hidden either, so it takes such files for deleted or emptied.
    fn check_hidden_in_index(&mut self) {
        let Some(top) = &self.repository.work_tree else {
            return;
        };
        for (path, _) in dropped_from_index(&self.repository) {
            let path = top.join(path);
            if self.inputs.policy.hides(&path) {
                let concern = Concern::HistoryLost("its entry in the index".into());
                self.notes.add_fact(&path, concern);
            }
        }
    }

    /// Describes the first commit with work of the user's that only a dropped tip led to.
    fn lost_commit(&mut self) -> Option<String> {
        let before = self.repository.before.clone();
        let after = self.repository.after.clone();
        if before.has_unreadable_refs() || after.has_unreadable_refs() {
            return Some("refs that cannot be read".into());
        }
        let packs = before.location.common.join("objects/pack");
        let repacks = self.inputs.change.subtree(&packs).len() > 1;

        // What git would have kept must stay where git will keep it. An expiring entry need only not go early.
        for reach in [Reach::Unexpired, Reach::All] {
            let mut settled: HashSet<ObjectId> = after.tip_ids(reach).collect();
            // Refs come first, since they are held to the stricter rule.
            for tip in before.tips().iter().rev() {
                if !tip.is_within(reach) || tip.kind == TipKind::Remote {
                    continue;
                }
                if settled.contains(&tip.id) || (repacks && self.is_collected(tip)) {
                    continue;
                }
                if let Some(id) = self.lost_behind(tip, reach, &mut settled) {
                    return Some(format!("{} at {}", tip.name, shown(id)));
                }
            }
        }
        None
    }

    /// The first commit with the user's work that `tip` led to, and that nothing within `reach` leads to afterwards.
    fn lost_behind(
        &mut self,
        tip: &Tip,
        reach: Reach,
        settled: &mut HashSet<ObjectId>,
    ) -> Option<ObjectId> {
        let mut pending = vec![tip.id];
        while let Some(id) = pending.pop() {
            if !settled.insert(id) {
                continue;
            }
            let Some(commit) = self.repository.before.commit(id) else {
                continue;
            };
            if self.repository.after.reaches(&commit, reach) {
                continue;
            }
            if self.loses_users_work(tip, &commit) {
                return Some(commit.id);
            }
            pending.extend(commit.parents);
        }
        None
    }

    /// On a ref the user's commit is work in itself. In a stash or a reflog, only the files in it are.
    fn loses_users_work(&mut self, tip: &Tip, commit: &Commit) -> bool {
        if tip.kind == TipKind::Ref && !self.is_own_commit(commit) {
            return true;
        }
        for version in self.repository.before.introduced_by(commit) {
            if self
                .revisions
                .is_lost(&version, &self.repository, self.notes)
            {
                return true;
            }
        }
        false
    }

    fn is_own_commit(&self, commit: &Commit) -> bool {
        match std::fs::read(self.repository.before.loose_path(commit.id)) {
            Ok(file) => !self.inputs.provenance.written(digest_of(&file)).is_empty(),
            Err(_) => false,
        }
    }

    /// Whether `git gc`, as the user has set it up, would have done the same to this reflog entry.
    fn is_collected(&self, tip: &Tip) -> bool {
        if tip.life != Life::Over {
            return false;
        }
        if self.repository.after.holder(tip.id).is_some() {
            return true;
        }
        let Some(file) = self.repository.before.holder(tip.id) else {
            return false;
        };
        let Ok(written) = file.metadata().and_then(|info| info.modified()) else {
            return false;
        };
        written.elapsed().is_ok_and(|age| age > PRUNE_EXPIRY)
    }

    fn lost_staged_file(&mut self) -> Option<String> {
        for (path, &blob) in dropped_from_index(&self.repository) {
            let previous = self.repository.before.at_head(path);
            // What is committed is the business of the refs.
            if previous == Some(blob) {
                continue;
            }
            let version = Version {
                path: path.clone(),
                blob,
                previous,
            };
            if self
                .revisions
                .is_lost(&version, &self.repository, self.notes)
            {
                return Some(format!("the staged version of {}", path_text(path)));
            }
        }
        None
    }
}

/// The workspace's own work tree if it uses this git directory, and otherwise the one around the directory.
fn work_tree_of(inputs: &Inputs<'_>, location: &Location) -> Option<PathBuf> {
    let any_file = any_file_in(inputs.policy.places().workspace());
    if let Some(own) = inputs.repositories.work_tree(&any_file, Side::Before)
        && (own.location == *location || own.location.common == location.own)
    {
        return Some(own.top.clone());
    }
    if !location.own.ends_with(".git") {
        return None;
    }
    Some(location.own.parent()?.into())
}

/// The files that the index no longer has in the same version.
fn dropped_from_index<'r>(
    repository: &'r Repository<'_>,
) -> impl Iterator<Item = (&'r PathBuf, &'r ObjectId)> {
    let after = repository.after.index();
    let before = repository.before.index();
    before
        .iter()
        .filter(|(path, blob)| after.get(*path) != Some(blob))
}
