//! Finds the real secrets that a change commits to git, or puts into a tracked file.
//!
//! One is real if a secret file of the user's has it, or if it is a vendor's token. What an agent makes up is neither.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::path::Path;

use memchr::memmem;
use verisim_gate::Concern;
use verisim_secret::{Known, PLACEHOLDER_START, SEARCHED_BYTES_MAX, Sort, as_utf8, secrets_in};

use super::inputs::Inputs;
use super::notes::Notes;
use crate::entry::{Entry, Side};
use crate::git::{Commit, Location, ObjectId, Reach, Snapshot, TipKind};
use crate::hasher::digest_of;

/// So many of one change's new commits are searched.
const COMMITS_MAX: usize = 1000;

struct Search<'a, 'b> {
    inputs: &'a Inputs<'b>,
    known: OnceCell<Known>,
}

pub(super) fn check(inputs: &Inputs<'_>, notes: &mut Notes) {
    let search = Search {
        inputs,
        known: OnceCell::new(),
    };
    for entry in inputs.change.effect_entries() {
        if let Some(source) = search.in_tracked_file(entry) {
            notes.add_fact(&entry.path, Concern::SecretInGit(source));
        }
    }
    for moved in &inputs.change.header.moved_tokens {
        if inputs.change.entry(&moved.0).is_some() {
            notes.add_fact(&moved.0, Concern::TokenMoved);
        }
    }
    for directory in &inputs.touched_repositories {
        if inputs.is_inside(directory)
            && let Some(location) = Location::at(inputs.view(Side::After), directory)
            && location.own == location.common
        {
            search.in_new_commits(&location, notes);
        }
    }
}

impl Search<'_, '_> {
    fn in_tracked_file(&self, entry: &Entry) -> Option<String> {
        let (inputs, path) = (self.inputs, &entry.path);
        let is_edit = entry.file(Side::Before).is_some()
            && entry.digest(Side::Before) != entry.digest(Side::After);
        if !is_edit
            || entry.size(Side::After) > SEARCHED_BYTES_MAX as u64
            || !inputs.is_safe_place(path)
        {
            return None;
        }
        let file = inputs.files.get(entry);
        let new = file.small_bytes(Side::After)?;
        let mut found = self.real_secrets(path, new);
        if found.is_empty() {
            return None;
        }
        drop_those_in(
            &mut found,
            file.small_bytes(Side::Before).unwrap_or_default(),
        );

        let tracked = inputs.repositories.of(path, Side::After)?;
        let git = &tracked.git;
        let saved = git.index().get(&tracked.path)?;
        drop_those_in(
            &mut found,
            &git.blob(*saved)
                .filter(|saved| saved != new)
                .unwrap_or_default(),
        );
        // A checkout brings what git has already, and a filter may keep git from seeing the content at all.
        let blob = git.blob_id(new, new.len() as u64)?;
        let conversion = inputs.repositories.conversion(path, Side::After);
        if git.holder(blob).is_some() || conversion.is_encrypted() {
            return None;
        }
        found.pop().map(|(_, source)| source)
    }

    fn in_new_commits(&self, location: &Location, notes: &mut Notes) {
        let repositories = &self.inputs.repositories;
        let (before, after) = (
            repositories.snapshot(location, Side::Before),
            repositories.snapshot(location, Side::After),
        );
        let top = location.common.parent().unwrap_or(&location.common);
        let mut searched = HashSet::new();
        let mut older = None;
        for commit in self.new_commits(&before, &after) {
            if let Some(source) = self.in_message(&commit, &after) {
                notes.add_fact(&location.common, Concern::SecretInGit(source));
            }
            for version in after.introduced_by(&commit) {
                let path = top.join(&version.path);
                let Some(content) = searched
                    .insert(version.blob)
                    .then(|| after.blob(version.blob))
                    .flatten()
                else {
                    continue;
                };
                let mut found = self.real_secrets(&path, &content);
                found.extend(self.users_own(&path, &content));
                found.extend(self.placeholder(&path, &content));
                if found.is_empty() {
                    continue;
                }
                for parent in commit.parents.iter().filter_map(|id| after.commit(*id)) {
                    let earlier = after
                        .in_commit(&parent, &version.path)
                        .and_then(|blob| after.blob(blob));
                    drop_those_in(&mut found, &earlier.unwrap_or_default());
                }
                // A rebase or a rename brings nothing new.
                if let Some((_, source)) = found.pop() {
                    let older = older
                        .get_or_insert_with(|| before.reachable_from(before.tip_ids(Reach::Refs)));
                    if !older.contains(version.blob) {
                        notes.add_fact(&path, Concern::SecretInGit(source));
                    }
                }
            }
        }
    }

    fn in_message(&self, commit: &Commit, git: &Snapshot<'_>) -> Option<String> {
        let text = git.commit_text(commit.id)?;
        let known = self.known.get_or_init(|| self.read_known());
        let (_, source) = known.within(&text).next()?;
        Some(format!("from {source}, in a commit's message"))
    }

    /// Those that the change makes on a branch or a tag. What it fetches is in a pack, or on a remote's branch.
    fn new_commits(&self, before: &Snapshot<'_>, after: &Snapshot<'_>) -> Vec<Commit> {
        let is_loose = |id: ObjectId| self.inputs.change.entry(&after.loose_path(id)).is_some();
        let objects = self
            .inputs
            .change
            .subtree(&after.location.common.join("objects"));
        if objects.is_empty() {
            return Vec::new();
        }
        let fetched = after
            .tips()
            .iter()
            .filter(|tip| tip.kind == TipKind::Remote);
        let mut seen: HashSet<ObjectId> = fetched.map(|tip| tip.id).collect();
        let own = after
            .tips()
            .iter()
            .filter(|tip| tip.kind == TipKind::Ref && is_shared_ref(&tip.name));
        // A `git gc` in the same command packs what was just made. A new repository's packs are a clone's.
        let may_be_packed = !before.tips().is_empty() && !self.has_fetched(after);
        let mut pending: Vec<ObjectId> = own.map(|tip| tip.id).collect();
        let mut commits = Vec::new();
        while let Some(id) = pending.pop()
            && commits.len() < COMMITS_MAX
        {
            if seen.insert(id)
                && (may_be_packed || is_loose(id))
                && before.holder(id).is_none()
                && let Some(commit) = after.commit(id)
            {
                pending.extend(&commit.parents);
                commits.push(commit);
            }
        }
        commits
    }

    fn has_fetched(&self, git: &Snapshot<'_>) -> bool {
        let record = git.location.own.join("FETCH_HEAD");
        self.inputs.change.entry(&record).is_some()
    }

    /// The stand-in that commands see for a token in the real file at `path`. In git it would break the file for everybody.
    fn placeholder(&self, path: &Path, content: &[u8]) -> Option<(String, String)> {
        let has_one = |text: &[u8]| memmem::find(text, PLACEHOLDER_START.as_bytes()).is_some();
        let real = has_one(content).then(|| self.users_content(path))??;
        let is_masked = !has_one(&real) && !secrets_in(&real, Sort::Login).is_empty();
        is_masked.then(|| (PLACEHOLDER_START.into(), "as its placeholder".into()))
    }

    /// Each with where it is from.
    fn real_secrets(&self, path: &Path, content: &[u8]) -> Vec<(String, String)> {
        let text = as_utf8(content);
        let known = self.known.get_or_init(|| self.read_known());
        let copied = known
            .within(&text)
            .map(|(value, source)| (value.into(), format!("from {source}")));
        // In a manual, nothing counts but a vendor's token.
        let sort = self.inputs.policy.sort_of(path).max(Sort::Manual);
        let tokens = secrets_in(&text, sort)
            .into_iter()
            .map(|value| (value, "a token".into()));
        tokens.chain(copied).collect()
    }

    /// The secrets in `content` that the user has put into the real file at `path`.
    fn users_own(&self, path: &Path, content: &[u8]) -> Vec<(String, String)> {
        let mut secrets = secrets_in(content, self.inputs.policy.sort_of(path));
        if secrets.is_empty() {
            return Vec::new();
        }
        let real = self.users_content(path).unwrap_or_default();
        secrets.retain(|secret| memmem::find(&as_utf8(&real), secret.as_bytes()).is_some());
        let source = format!("from {}", self.inputs.policy.show(path));
        secrets
            .into_iter()
            .map(|secret| (secret, source.clone()))
            .collect()
    }

    fn read_known(&self) -> Known {
        let Inputs {
            change,
            policy,
            repositories,
            ..
        } = self.inputs;
        let mut known = Known::default();
        for path in &change.run.secret_files {
            // What git has is no news to it.
            let is_saved = repositories
                .of(path, Side::Before)
                .is_some_and(|tracked| tracked.at_head().is_some());
            if !is_saved && let Some(content) = self.users_content(path) {
                known.add_file(
                    &policy.show(path),
                    &content,
                    policy.sort_of(path).min(Sort::Text),
                );
            }
        }
        known
    }

    /// That of the real file, unless an agent has written all of it.
    fn users_content(&self, path: &Path) -> Option<Vec<u8>> {
        let content = self
            .inputs
            .view(Side::Before)
            .read_start(path, SEARCHED_BYTES_MAX as u64)
            .ok()??;
        let (provenance, digest) = (self.inputs.provenance, digest_of(&content));
        let mark = provenance
            .mark_at(path, digest)
            .or_else(|| provenance.mark_of_another_task(path, digest));
        let is_agents = mark.is_some_and(|mark| mark.origin.is_none_or(|origin| origin.is_agents));
        (!is_agents).then_some(content)
    }
}

fn drop_those_in(found: &mut Vec<(String, String)>, content: &[u8]) {
    let text = as_utf8(content);
    found.retain(|(value, _)| memmem::find(&text, value.as_bytes()).is_none());
}

/// Whether a push would take it along. Jujutsu's and other tools' own refs stay here.
fn is_shared_ref(name: &str) -> bool {
    name.starts_with("refs/heads/") || name.starts_with("refs/tags/") || name.ends_with("HEAD")
}
