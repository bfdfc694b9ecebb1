//! Finds commits, stashes and staged files that a change would put out of git's reach.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use verisim_gate::{Concern, Digest, Origin, path_text};

use super::earlier_files::EarlierFiles;
use super::inputs::Inputs;
use super::notes::Notes;
use super::repositories::any_file_in;
use super::revisions::{Repository, Revisions};
use crate::entry::{Entry, Side};
use crate::git::{self, Commit, Location, ObjectId, Tip, TipKind, Version};
use crate::hasher::digest_of;

/// By default `git gc` drops reflog entries older than the first, and objects older than the second.
const REFLOG_EXPIRY: Duration = Duration::from_secs(30 * 24 * 3600);
const PRUNE_EXPIRY: Duration = Duration::from_secs(14 * 24 * 3600);
/// Where a git directory names its commits, apart from autostashes.
const TIP_PLACES: [&str; 5] = ["refs", "logs", "packed-refs", "HEAD", "worktrees"];
const SHOWN_ID_DIGITS: usize = 10;

pub(super) fn check(inputs: &Inputs<'_>, earlier_files: &EarlierFiles, notes: &mut Notes) {
    let mut check = Check {
        inputs,
        revisions: Revisions::new(inputs, earlier_files),
        notes,
    };
    for directory in &inputs.touched_git_directories {
        let Some(location) = Location::at(inputs.view(Side::Before), directory) else {
            continue;
        };
        // New files take nothing away.
        let entries = inputs.change.subtree(directory).iter();
        let altered: Vec<&Entry> = entries
            .filter(|entry| entry.file(Side::Before).is_some())
            .collect();
        if altered.is_empty() || is_expendable(inputs, directory, &altered) {
            continue;
        }
        if let Some(what) = check.first_loss(&location, &altered) {
            check.notes.add_fact(directory, Concern::HistoryLost(what));
        }
    }
}

/// Whether the repository is a dependency, or the task's own with nothing of the user's in it.
fn is_expendable(inputs: &Inputs<'_>, directory: &Path, altered: &[&Entry]) -> bool {
    let ledger = inputs.ledger();
    if let Some(mark) = ledger.mark(directory) {
        if mark.origin.is_some() {
            return false;
        }
        if mark.by_this_task && altered.iter().all(|entry| ledger.wrote(&entry.path)) {
            return true;
        }
    }
    !inputs.is_inside(directory) || inputs.is_disposable(directory)
}

struct Check<'c, 'a> {
    inputs: &'c Inputs<'a>,
    revisions: Revisions<'c, 'a>,
    notes: &'c mut Notes,
}

impl Check<'_, '_> {
    /// Describes what a git directory loses when its `altered` files are rewritten or deleted.
    fn first_loss(&mut self, location: &Location, altered: &[&Entry]) -> Option<String> {
        let repositories = &self.inputs.repositories;
        let before = repositories.snapshot(location, Side::Before);
        // The git directory of a linked work tree has an index, but neither objects nor shared refs.
        let is_main = location.own == location.common;

        if is_main && Location::at(self.inputs.view(Side::After), &location.own).is_none() {
            let is_empty = before.tips().is_empty() && !location.common.join("reftable").exists();
            if is_empty || self.follow_moved_repository(altered) {
                return None;
            }
            return Some("the whole repository".into());
        }
        for entry in altered {
            if let Some(part) = broken_part(self.inputs, location, entry) {
                return Some(part.into());
            }
        }

        let repository = Repository {
            before,
            after: repositories.snapshot(location, Side::After),
            work_tree: work_tree_of(self.inputs, location),
        };
        let touches = |name: &str| {
            let place = location.own.join(name);
            altered.iter().any(|entry| entry.path.starts_with(&place))
        };
        if touches("index") {
            self.check_hidden_in_index(&repository);
        }
        if is_main
            && touches("objects")
            && let Some(object) = lost_object(&repository, altered)
        {
            return Some(format!(
                "object {}",
                object.to_hex_with_len(SHOWN_ID_DIGITS)
            ));
        }
        if is_main
            && TIP_PLACES.into_iter().chain(git::AUTOSTASHES).any(touches)
            && let Some(commit) = self.lost_commit(&repository)
        {
            return Some(commit);
        }
        if touches("index") {
            return self.lost_staged_file(&repository);
        }
        None
    }

    /// Whether every file of a repository turns up elsewhere. If so it stays the user's there.
    fn follow_moved_repository(&mut self, altered: &[&Entry]) -> bool {
        let entries = self.inputs.change.effect_entries();
        let created: Vec<&Entry> = entries.filter(|entry| entry.before.is_none()).collect();
        let new_contents: HashSet<Digest> = created
            .iter()
            .filter_map(|entry| entry.digest(Side::After))
            .collect();
        let is_moved = altered
            .iter()
            .all(|entry| match entry.digest(Side::Before) {
                Some(digest) => new_contents.contains(&digest),
                None => false,
            });
        if !is_moved {
            return false;
        }
        for entry in created {
            if entry.is_directory(Side::After)
                && self.inputs.repositories.is_git_directory(&entry.path)
            {
                self.notes
                    .origins
                    .insert(entry.path.clone(), Origin::default());
            }
        }
        true
    }

    /// Git cannot see what is hidden either, so it takes such files for deleted or emptied.
    fn check_hidden_in_index(&mut self, repository: &Repository<'_>) {
        let Some(top) = &repository.work_tree else {
            return;
        };
        for (path, _) in dropped_from_index(repository) {
            let path = top.join(path);
            if self.inputs.policy.hides(&path) {
                let concern = Concern::HistoryLost("its entry in the index".into());
                self.notes.add_fact(&path, concern);
            }
        }
    }

    /// Describes the first commit with work of the user's that only a dropped tip led to.
    fn lost_commit(&mut self, repository: &Repository<'_>) -> Option<String> {
        let Repository { before, after, .. } = repository;
        let remaining: HashSet<ObjectId> = after.tips().iter().map(|tip| tip.id).collect();
        let packs = before.location.common.join("objects/pack");
        let repacks = self.inputs.change.subtree(&packs).len() > 1;

        let mut visited = HashSet::new();
        // Refs come first, since they are held to the stricter rule.
        for tip in before.tips().iter().rev() {
            if remaining.contains(&tip.id) || tip.kind == TipKind::Remote {
                continue;
            }
            if repacks && has_expired(tip, repository) {
                continue;
            }
            let mut pending = vec![tip.id];
            while let Some(id) = pending.pop() {
                if !visited.insert(id) {
                    continue;
                }
                let Some(commit) = before.commit(id) else {
                    continue;
                };
                if after.reaches(&commit) {
                    continue;
                }
                if self.loses_users_work(tip, &commit, repository) {
                    let name = tip.name.trim_start_matches("logs/");
                    let id = commit.id.to_hex_with_len(SHOWN_ID_DIGITS);
                    return Some(format!("{name} at {id}"));
                }
                pending.extend(commit.parents);
            }
        }
        None
    }

    /// On a ref the user's commit is work in itself. In a stash or a reflog, only the files in it are.
    fn loses_users_work(
        &mut self,
        tip: &Tip,
        commit: &Commit,
        repository: &Repository<'_>,
    ) -> bool {
        if tip.kind == TipKind::Ref && !self.is_own_commit(commit, repository) {
            return true;
        }
        for version in repository.before.introduced_by(commit) {
            if self.revisions.is_lost(&version, repository, self.notes) {
                return true;
            }
        }
        false
    }

    fn is_own_commit(&self, commit: &Commit, repository: &Repository<'_>) -> bool {
        match std::fs::read(repository.before.loose_path(commit.id)) {
            Ok(file) => !self.inputs.provenance.written(digest_of(&file)).is_empty(),
            Err(_) => false,
        }
    }

    fn lost_staged_file(&mut self, repository: &Repository<'_>) -> Option<String> {
        for (path, &blob) in dropped_from_index(repository) {
            let previous = repository.before.at_head(path);
            // What is committed is the business of the refs.
            if previous == Some(blob) {
                continue;
            }
            let version = Version {
                path: path.clone(),
                blob,
                previous,
            };
            if self.revisions.is_lost(&version, repository, self.notes) {
                return Some(format!("the staged version of {}", path_text(path)));
            }
        }
        None
    }
}

/// Without these files git no longer knows the repository, its format or its remotes.
fn broken_part(inputs: &Inputs<'_>, location: &Location, entry: &Entry) -> Option<&'static str> {
    let breaks = |is_sound: fn(&[u8]) -> bool| {
        let is_sound_on = |side| {
            let text = inputs.view(side).read(&entry.path);
            text.is_some_and(|text| is_sound(&text))
        };
        is_sound_on(Side::Before) && !is_sound_on(Side::After)
    };
    if entry.path == location.common.join("HEAD") && breaks(git::is_head) {
        return Some("the current branch");
    }
    if entry.path == location.common.join("config") && breaks(has_format) {
        return Some("the repository's settings and remotes");
    }
    None
}

/// Git writes this into every repository's settings, so a file without it has been written over.
fn has_format(text: &[u8]) -> bool {
    let settings = git::config::parse(text).unwrap_or_default();
    settings
        .iter()
        .any(|(name, _)| name == "core.repositoryformatversion")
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

/// An object that goes, though a remaining tip or index still needs it.
fn lost_object(repository: &Repository<'_>, altered: &[&Entry]) -> Option<ObjectId> {
    let Repository { before, after, .. } = repository;
    let objects = before.location.common.join("objects");
    let mut missing = Vec::new();
    for entry in altered {
        let keeps_content = entry.digest(Side::Before) == entry.digest(Side::After);
        if keeps_content || !entry.path.starts_with(&objects) {
            continue;
        }
        // Git never rewrites these files, so one that was is taken to be broken.
        let is_broken = entry.after.is_some();
        for id in before.held_by(&entry.path) {
            let is_gone = after.holder(id).is_none();
            if is_gone || (is_broken && before.holder(id).as_ref() == Some(&entry.path)) {
                missing.push(id);
            }
        }
    }
    if missing.is_empty() {
        return None;
    }
    let needed = before.reachable_from(after.tips().iter().map(|tip| tip.id).collect());
    missing
        .into_iter()
        .find(|id| needed.contains(id) || after.indexed().contains(id))
}

/// Whether `git gc`, left to its defaults, would have done the same to this reflog entry.
fn has_expired(tip: &Tip, repository: &Repository<'_>) -> bool {
    let TipKind::Reflog(negated_seconds) = tip.kind else {
        return false;
    };
    let since_1970 = Duration::from_secs(negated_seconds.unsigned_abs());
    let logged = SystemTime::UNIX_EPOCH.checked_add(since_1970);
    if !is_older_than(REFLOG_EXPIRY, logged) {
        return false;
    }
    if repository.after.holder(tip.id).is_some() {
        return true;
    }
    let Some(file) = repository.before.holder(tip.id) else {
        return false;
    };
    let written = file.metadata().and_then(|info| info.modified());
    is_older_than(PRUNE_EXPIRY, written.ok())
}

fn is_older_than(age: Duration, time: Option<SystemTime>) -> bool {
    let Some(time) = time else {
        return false;
    };
    time.elapsed().is_ok_and(|elapsed| elapsed > age)
}
