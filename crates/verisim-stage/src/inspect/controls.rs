//! Finds changes that would make git run something later: hooks, settings and pointers.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use verisim_gate::{Concern, Digest, NodeKind};

use super::inputs::Inputs;
use super::notes::Notes;
use super::repositories::{WorkTree, any_file_in};
use super::settings::Settings;
use crate::entry::{Entry, Side};
use crate::git::config::{self, Setting};
use crate::git::{self, Location};
use crate::view::Outlook;

const SHOWN_NAME_CHARS_MAX: usize = 80;

pub(super) fn check(inputs: &Inputs<'_>, notes: &mut Notes) {
    let mut check = Check {
        inputs,
        before: inputs.view(Side::Before),
        after: inputs.view(Side::After),
        notes,
    };
    check.git_directories();
    check.pointer_files();
    check.linked_hooks_and_settings();
}

struct Check<'c, 'a> {
    inputs: &'c Inputs<'a>,
    before: Outlook<'a>,
    after: Outlook<'a>,
    notes: &'c mut Notes,
}

/// Whether git read a directory, or a file of settings, before the change.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Earlier {
    InForce,
    NotInForce,
}

/// By these a file is recognised in another directory.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    name: &'a OsStr,
    digest: Digest,
    mode: u32,
}

impl Check<'_, '_> {
    fn git_directories(&mut self) {
        let inputs = self.inputs;
        let mut staying = Vec::new();
        // A repository that is moved takes its hooks and settings along, and they are no news.
        let mut moved_files = HashSet::new();
        for directory in &inputs.touched_git_directories {
            if !inputs.is_inside(directory) {
                continue;
            }
            if self.after.is_directory(directory) {
                staying.push(directory);
                continue;
            }
            for entry in inputs.change.subtree(directory) {
                moved_files.extend(Identity::of(entry, Side::Before));
            }
        }

        for directory in staying {
            let earlier = match Location::at(self.before, directory) {
                Some(_) => Earlier::InForce,
                None => Earlier::NotInForce,
            };
            for entry in inputs.change.subtree(directory) {
                let identity = Identity::of(entry, Side::After);
                let is_moved = identity.is_some_and(|identity| moved_files.contains(&identity));
                if !entry.incidental && !is_moved {
                    self.entry_of_git_directory(entry, directory, earlier);
                }
            }
            if earlier == Earlier::NotInForce && Location::at(self.after, directory).is_some() {
                self.files_that_come_into_force(directory);
            }
        }
    }

    fn entry_of_git_directory(&mut self, entry: &Entry, directory: &Path, earlier: Earlier) {
        let inner = entry.path.strip_prefix(directory).unwrap_or(&entry.path);
        if inner.starts_with("hooks") {
            let is_file =
                entry.stored(Side::Before).is_some() || entry.stored(Side::After).is_some();
            if is_file && is_hook(&entry.path) {
                self.notes.add_fact(&entry.path, Concern::GitHook);
            }
        } else if self.leads_elsewhere(entry, directory, inner, earlier) {
            self.notes.add_fact(&entry.path, Concern::GitPointer);
        } else if inner == Path::new("config") || inner == Path::new("config.worktree") {
            self.settings_file(&entry.path, earlier);
        }
    }

    /// Whether `entry`, which is at `inner` in a git directory, would lead git out of that.
    fn leads_elsewhere(
        &self,
        entry: &Entry,
        directory: &Path,
        inner: &Path,
        earlier: Earlier,
    ) -> bool {
        let plain_kinds = [NodeKind::File, NodeKind::Directory, NodeKind::Socket];
        if let Some(after) = &entry.after
            && !plain_kinds.contains(&after.node.kind)
        {
            return true;
        }
        if inner == Path::new("objects/info/alternates") {
            return earlier == Earlier::InForce;
        }
        if inner != Path::new("commondir") {
            return false;
        }
        if earlier == Earlier::InForce {
            return true;
        }
        // `git worktree add` writes just this.
        let is_in_worktrees = directory
            .parent()
            .is_some_and(|parent| parent.ends_with("worktrees"));
        let text = self.after.read(&entry.path).unwrap_or_default();
        !(is_in_worktrees && text.trim_ascii() == b"../..")
    }

    /// What was written earlier, as plain files, takes effect when `directory` becomes a repository.
    fn files_that_come_into_force(&mut self, directory: &Path) {
        let change = self.inputs.change;
        for hook in self.before.list(&directory.join("hooks")) {
            if change.entry(&hook).is_none() && is_hook(&hook) {
                self.notes.add_fact(&hook, Concern::GitHook);
            }
        }
        let settings = directory.join("config");
        if change.entry(&settings).is_none() {
            self.settings_file(&settings, Earlier::NotInForce);
        }
    }

    fn settings_file(&mut self, path: &Path, earlier: Earlier) {
        let old = match earlier {
            Earlier::InForce => risky_settings(self.before, path).unwrap_or_default(),
            Earlier::NotInForce => BTreeSet::new(),
        };
        let Some(new) = risky_settings(self.after, path) else {
            let concern = Concern::GitSetting("its syntax is broken".into());
            self.notes.add_fact(path, concern);
            return;
        };
        for (name, value) in old.symmetric_difference(&new) {
            if !self.ties_submodule_to_work_tree(path, name, value) {
                let shown = name.chars().take(SHOWN_NAME_CHARS_MAX).collect();
                self.notes.add_fact(path, Concern::GitSetting(shown));
            }
        }
    }

    /// Git itself sets this in the directory of each submodule.
    fn ties_submodule_to_work_tree(&self, file: &Path, name: &str, value: &str) -> bool {
        if name != "core.worktree" || !file.iter().any(|part| part == "modules") {
            return false;
        }
        let work_tree = git::follow(file.parent().unwrap_or(file), value.as_bytes());
        self.inputs.is_inside(&work_tree)
    }

    fn pointer_files(&mut self) {
        for entry in self.inputs.change.effect_entries() {
            if entry.path.ends_with(".git")
                && self.inputs.is_inside(&entry.path)
                && self.redirects_git(entry)
            {
                self.notes.add_fact(&entry.path, Concern::GitPointer);
            }
        }
    }

    /// Whether this change to a `.git` does more than `git worktree` and `git submodule` would.
    fn redirects_git(&self, entry: &Entry) -> bool {
        let work_tree = entry.path.parent().unwrap_or(&entry.path);
        let is_own = self.inputs.ledger().wrote(&entry.path);
        let Some(new) = &entry.after else {
            // The files that stay would fall to a repository further out.
            return !is_own
                && self.after.is_directory(work_tree)
                && !self.after.list(work_tree).is_empty();
        };
        if new.is_directory() {
            return !is_own && entry.stored(Side::Before).is_some();
        }
        if let Some(old) = &entry.before {
            if old.is_file() && old.node.digest == new.node.digest {
                return false;
            }
            if !is_own {
                return true;
            }
        }
        !self.points_to_managed_directory(&entry.path, work_tree)
    }

    /// Whether `pointer` plainly names a directory that git keeps for a work tree or a submodule of the workspace.
    fn points_to_managed_directory(&self, pointer: &Path, work_tree: &Path) -> bool {
        let content = self.after.read(pointer).unwrap_or_default();
        let Some(mut text) = content.strip_prefix(b"gitdir:").map(<[u8]>::trim_ascii) else {
            return false;
        };
        let target = git::follow(work_tree, text);

        // After a link, `..` leads elsewhere than it seems to.
        while let Some(rest) = text.strip_prefix(b"../") {
            text = rest;
        }
        if text.windows(2).any(|pair| pair == b"..") {
            return false;
        }
        if !target
            .ancestors()
            .all(|above| self.after.is_directory(above))
        {
            return false;
        }
        let is_managed = self
            .inputs
            .repositories
            .enclosing(&target)
            .iter()
            .any(|outer| {
                target.starts_with(outer.join("worktrees"))
                    || target.starts_with(outer.join("modules"))
            });
        is_managed && self.inputs.is_inside(&target)
    }

    /// Hooks and settings that the user has placed in a work tree, or in the home directory.
    fn linked_hooks_and_settings(&mut self) {
        let inputs = self.inputs;
        let mut work_trees = HashSet::new();
        let mut may_touch_any = false;
        for entry in inputs.change.effect_entries() {
            if !inputs.disposables.is_certain(&entry.path) {
                may_touch_any = true;
                work_trees.extend(inputs.repositories.work_tree(&entry.path, Side::Before));
            }
        }
        if !may_touch_any {
            return;
        }
        // Those of the workspace's own repository may lie anywhere.
        let any_file = any_file_in(inputs.policy.places().workspace());
        work_trees.extend(inputs.repositories.work_tree(&any_file, Side::Before));

        for work_tree in work_trees {
            if inputs.is_inside(&work_tree.top) || any_file.starts_with(&work_tree.top) {
                let settings = Settings::read(inputs.policy.places(), &work_tree.location);
                self.linked_hooks(&work_tree, &settings);
                self.linked_settings(&work_tree.location, settings);
            }
        }
    }

    fn linked_hooks(&mut self, work_tree: &WorkTree, settings: &Settings<'_>) {
        let common = &work_tree.location.common;
        let mut hooks = self.before.list(&common.join("hooks"));
        hooks.retain(|hook| is_hook(hook));
        hooks.push(common.join("hooks"));
        for mut directory in settings.paths("core.hookspath", &work_tree.top) {
            // Husky's generated `_` directory only calls the scripts beside it.
            if directory.ends_with("_") {
                directory.pop();
            }
            hooks.push(directory);
        }

        for target in hooks.into_iter().map(resolved) {
            if target.starts_with(common) || target == work_tree.top {
                continue;
            }
            for entry in self.inputs.change.subtree(&target) {
                if !entry.incidental {
                    self.notes.add_fact(&entry.path, Concern::GitHook);
                }
            }
        }
    }

    fn linked_settings(&mut self, location: &Location, settings: Settings<'_>) {
        // The git directory's own files have been checked with it.
        let own = [
            location.common.join("config"),
            location.own.join("config.worktree"),
        ];
        for path in settings.files.into_iter().map(resolved) {
            if !own.contains(&path) && self.inputs.change.entry(&path).is_some() {
                self.settings_file(&path, Earlier::InForce);
            }
        }
    }
}

impl<'a> Identity<'a> {
    fn of(entry: &'a Entry, side: Side) -> Option<Self> {
        let node = entry.stored(side)?.node;
        Some(Self {
            name: entry.path.file_name()?,
            digest: node.digest?,
            mode: node.mode,
        })
    }
}

/// The settings at `path` that run a program or read another file. `None` if the file cannot be understood.
fn risky_settings(view: Outlook<'_>, path: &Path) -> Option<BTreeSet<Setting>> {
    if !view.exists(path) {
        return Some(BTreeSet::new());
    }
    let settings = config::parse(&view.read(path)?)?;
    Some(settings.into_iter().filter(config::is_risky).collect())
}

fn is_hook(path: &Path) -> bool {
    path.extension() != Some("sample".as_ref())
}

/// `path` with its links followed, if it exists.
fn resolved(path: PathBuf) -> PathBuf {
    fs::canonicalize(&path).unwrap_or(path)
}
