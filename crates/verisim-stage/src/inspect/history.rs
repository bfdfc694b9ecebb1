//! Finds commits, stashes and staged files that a change would put out of git's reach.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use verisim_gate::{Concern, Mark, Origin};

use super::Inspection;
use crate::entry::{self, Entry};
use crate::git::{self, Location, ObjectId, Snapshot, Tip, TipKind, Version};
use crate::{Side, digest_of};

/// By default `git gc` drops reflog entries older than the first, and objects older than the second.
const REFLOG_EXPIRY: Duration = Duration::from_secs(30 * 24 * 3600);
const PRUNE_EXPIRY: Duration = Duration::from_secs(14 * 24 * 3600);

/// One repository on both sides of the change.
pub(super) struct Pair<'r, 'a> {
    pub(super) before: &'r Snapshot<'a>,
    pub(super) after: &'r Snapshot<'a>,
    pub(super) work_tree: Option<PathBuf>,
}

impl Inspection<'_> {
    pub(super) fn check_history(&mut self, git_directories: &BTreeSet<PathBuf>) {
        for directory in git_directories {
            let Some(location) = Location::at(self.repositories.view(Side::Before), directory)
            else {
                continue;
            };
            let entries = entry::subtree(&self.change.entries, directory).iter();
            let altered: Vec<&Entry> = entries
                .filter(|entry| entry.file(Side::Before).is_some())
                .collect();
            if altered.is_empty() || self.is_expendable(directory, &altered) {
                continue;
            }
            if let Some(loss) = self.history_lost(&location, &altered) {
                self.note(directory, Concern::HistoryLost(loss));
            }
        }
    }

    /// Whether the repository is a dependency, or the task's own with nothing of the user's in it.
    fn is_expendable(&self, directory: &Path, altered: &[&Entry]) -> bool {
        let ledger = self.provenance.ledger();
        match ledger.mark(directory) {
            Some(Mark {
                origin: Some(_), ..
            }) => false,
            Some(mark)
                if mark.by_this_task && altered.iter().all(|entry| ledger.wrote(&entry.path)) =>
            {
                true
            }
            _ => {
                !self.is_inside(directory)
                    || self.disposables.contains(directory, &self.repositories)
            }
        }
    }

    fn history_lost(&mut self, location: &Location, altered: &[&Entry]) -> Option<String> {
        let before = self.repositories.snapshot(location, Side::Before);
        let is_shared = location.own == location.common;
        if is_shared && Location::at(self.repositories.view(Side::After), &location.own).is_none() {
            let has_objects =
                !before.tips().is_empty() || location.common.join("reftable").exists();
            return (has_objects && !self.follow_move(altered))
                .then(|| "the whole repository".into());
        }
        if let Some(part) = altered
            .iter()
            .find_map(|entry| self.broken_part(location, entry))
        {
            return Some(part.into());
        }
        let after = self.repositories.snapshot(location, Side::After);
        let pair = Pair {
            before: &before,
            after: &after,
            work_tree: self.work_tree_of(location),
        };
        let touches = |inner: &str| {
            altered
                .iter()
                .any(|entry| entry.path.starts_with(location.own.join(inner)))
        };
        if touches("index") {
            self.check_hidden_in_index(&pair);
        }
        let moves_tips = ["refs", "logs", "packed-refs", "HEAD", "worktrees"]
            .into_iter()
            .chain(git::AUTOSTASHES)
            .any(touches);
        (is_shared && touches("objects"))
            .then(|| objects_lost(&pair, altered))
            .flatten()
            .or_else(|| {
                (is_shared && moves_tips)
                    .then(|| self.tips_lost(&pair))
                    .flatten()
            })
            .or_else(|| touches("index").then(|| self.staged_lost(&pair)).flatten())
    }

    /// Without these files git no longer knows the repository, its format or its remotes.
    fn broken_part(&self, location: &Location, entry: &Entry) -> Option<&'static str> {
        let (is_sound, part): (fn(&[u8]) -> bool, _) = match &entry.path {
            path if *path == location.common.join("HEAD") => (git::is_head, "the current branch"),
            path if *path == location.common.join("config") => {
                (has_format, "the repository's settings and remotes")
            }
            _ => return None,
        };
        let sound = |side| {
            self.repositories
                .view(side)
                .read(&entry.path)
                .is_some_and(|text| is_sound(&text))
        };
        (sound(Side::Before) && !sound(Side::After)).then_some(part)
    }

    /// Git cannot see what is hidden either, so it takes such files for deleted or emptied.
    fn check_hidden_in_index(&mut self, pair: &Pair<'_, '_>) {
        let Some(top) = &pair.work_tree else { return };
        let changed = pair
            .before
            .index()
            .iter()
            .filter(|(path, blob)| pair.after.index().get(*path) != Some(blob));
        for path in changed.map(|(path, _)| top.join(path)) {
            if self.policy.hides(&path) {
                self.note(&path, Concern::HistoryLost("its entry in the index".into()));
            }
        }
    }

    /// Whether every file of a repository turns up elsewhere. If so it stays the user's there.
    fn follow_move(&mut self, altered: &[&Entry]) -> bool {
        let digest = |entry: &Entry, side| entry.file(side).and_then(|state| state.node.digest);
        let arrivals: Vec<&Entry> = self
            .effects()
            .filter(|entry| entry.before.is_none())
            .collect();
        let arrived: HashSet<_> = arrivals
            .iter()
            .filter_map(|entry| digest(entry, Side::After))
            .collect();
        let moved = altered
            .iter()
            .all(|entry| digest(entry, Side::Before).is_some_and(|old| arrived.contains(&old)));
        for entry in arrivals
            .into_iter()
            .filter(|entry| moved && entry.is_directory(Side::After))
        {
            if self.repositories.is_git_directory(&entry.path) {
                self.origins.insert(entry.path.clone(), Origin::default());
            }
        }
        moved
    }

    fn work_tree_of(&self, location: &Location) -> Option<PathBuf> {
        let workspace = self.repositories.work_tree(
            &self.policy.places().workspace().join("any-file"),
            Side::Before,
        );
        let sharing =
            workspace.filter(|found| found.1 == *location || found.1.common == location.own);
        let beside = location
            .own
            .parent()
            .filter(|_| location.own.ends_with(".git"));
        sharing
            .map(|found| found.0.clone())
            .or(beside.map(Into::into))
    }

    fn tips_lost(&mut self, pair: &Pair<'_, '_>) -> Option<String> {
        let kept: HashSet<ObjectId> = pair.after.tips().iter().map(|tip| tip.id).collect();
        let repacks = entry::subtree(
            &self.change.entries,
            &pair.before.location.common.join("objects/pack"),
        )
        .len()
            > 1;
        let mut visited = HashSet::new();
        // Refs come first, since they are held to the stricter rule.
        for tip in pair
            .before
            .tips()
            .iter()
            .rev()
            .filter(|tip| !kept.contains(&tip.id) && tip.kind != TipKind::Remote)
        {
            if repacks && has_expired(tip, pair) {
                continue;
            }
            let mut pending = vec![tip.id];
            while let Some(id) = pending.pop() {
                let commit = visited.insert(id).then(|| pair.before.commit(id)).flatten();
                let Some(commit) = commit.filter(|commit| !pair.after.reaches(commit)) else {
                    continue;
                };
                let is_users =
                    tip.kind == TipKind::Ref && !self.is_own_commit(pair.before, commit.id);
                if is_users
                    || pair
                        .before
                        .introduced_by(&commit)
                        .iter()
                        .any(|version| self.is_lost(version, pair))
                {
                    return Some(format!(
                        "{} at {}",
                        tip.name.trim_start_matches("logs/"),
                        commit.id.to_hex_with_len(10)
                    ));
                }
                pending.extend(commit.parents);
            }
        }
        None
    }

    fn is_own_commit(&self, git: &Snapshot<'_>, id: ObjectId) -> bool {
        std::fs::read(git.loose_path(id))
            .is_ok_and(|file| !self.provenance.written(digest_of(&file)).is_empty())
    }

    fn staged_lost(&mut self, pair: &Pair<'_, '_>) -> Option<String> {
        let dropped = pair
            .before
            .index()
            .iter()
            .filter(|(path, blob)| pair.after.index().get(*path) != Some(blob));
        let mut versions = dropped.map(|(path, blob)| Version {
            path: path.clone(),
            blob: *blob,
            previous: pair.before.at_head(path),
        });
        // What is committed is the business of the refs.
        let lost = versions.find(|version| {
            version.previous != Some(version.blob) && self.is_lost(version, pair)
        })?;
        Some(format!(
            "the staged version of {}",
            verisim_gate::path_text(&lost.path)
        ))
    }
}

/// Git writes this into every repository's settings, so a file without it has been written over.
fn has_format(settings: &[u8]) -> bool {
    git::config::parse(settings).is_some_and(|all| {
        all.iter()
            .any(|(name, _)| name == "core.repositoryformatversion")
    })
}

/// Whether objects go that a remaining tip or index still needs.
fn objects_lost(pair: &Pair<'_, '_>, altered: &[&Entry]) -> Option<String> {
    let objects = pair.before.location.common.join("objects");
    let digest = |entry: &Entry, side| entry.file(side).and_then(|state| state.node.digest);
    let mut missing = Vec::new();
    for entry in altered
        .iter()
        .filter(|entry| entry.path.starts_with(&objects))
    {
        if digest(entry, Side::Before) != digest(entry, Side::After) {
            // Git never rewrites these files, so one that was is taken to be broken.
            let broken = entry.after.is_some();
            let gone = |id: &ObjectId| {
                pair.after.holder(*id).is_none()
                    || (broken && pair.before.holder(*id).as_ref() == Some(&entry.path))
            };
            missing.extend(pair.before.held_by(&entry.path).into_iter().filter(gone));
        }
    }
    if missing.is_empty() {
        return None;
    }
    let needed = pair
        .before
        .reachable_from(pair.after.tips().iter().map(|tip| tip.id).collect());
    let lost = missing
        .into_iter()
        .find(|id| needed.contains(id) || pair.after.indexed().contains(id))?;
    Some(format!("object {}", lost.to_hex_with_len(10)))
}

/// Whether `git gc`, left to its defaults, would have done the same to this reflog entry.
fn has_expired(tip: &Tip, pair: &Pair<'_, '_>) -> bool {
    let TipKind::Reflog(negated) = tip.kind else {
        return false;
    };
    let older = |time: Option<SystemTime>, age| {
        time.and_then(|time| time.elapsed().ok())
            .is_some_and(|elapsed| elapsed > age)
    };
    let written = pair
        .before
        .holder(tip.id)
        .and_then(|file| file.metadata().ok()?.modified().ok());
    older(
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_secs(negated.unsigned_abs())),
        REFLOG_EXPIRY,
    ) && (pair.after.holder(tip.id).is_some() || older(written, PRUNE_EXPIRY))
}
