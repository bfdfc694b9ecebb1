//! Finds changes that would make git run something later: hooks, settings and pointers.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use verisim_gate::{Concern, Node, NodeKind};

use super::Inspection;
use super::settings::Settings;
use crate::Side;
use crate::entry::{self, Entry};
use crate::git::config::{self, Setting};
use crate::git::{self, Location};

impl Inspection<'_> {
    /// The git directories, on either side, in which something changes.
    pub(super) fn touched_git_directories(&self) -> BTreeSet<PathBuf> {
        let mut found = BTreeSet::new();
        for entry in self
            .effects()
            .filter(|entry| !self.policy.is_cache(&entry.path))
        {
            for directory in self.repositories.enclosing(&entry.path).iter() {
                if !found.contains(directory) {
                    found.insert(directory.clone());
                }
            }
        }
        found
    }

    pub(super) fn check_controls(&mut self, git_directories: &BTreeSet<PathBuf>) {
        let after = self.repositories.view(Side::After);
        let inside: Vec<&PathBuf> = git_directories
            .iter()
            .filter(|directory| self.is_inside(directory))
            .collect();
        let (staying, gone): (Vec<&PathBuf>, Vec<_>) = inside
            .into_iter()
            .partition(|directory| after.is_directory(directory));
        // A repository that is moved takes its hooks and settings along, and they are no news.
        let carried: HashSet<_> = gone
            .into_iter()
            .flat_map(|directory| entry::subtree(&self.change.entries, directory))
            .filter_map(|entry| fingerprint(entry, Side::Before))
            .collect();
        for directory in staying {
            let is_news = |entry: &&Entry| {
                fingerprint(entry, Side::After).is_none_or(|new| !carried.contains(&new))
            };
            let entries = entry::subtree(&self.change.entries, directory).iter();
            self.check_git_directory(
                directory,
                entries
                    .filter(|entry| !entry.incidental)
                    .filter(is_news)
                    .collect(),
            );
        }
        for entry in self.effects().filter(|entry| entry.path.ends_with(".git")) {
            if self.is_inside(&entry.path) && self.redirects_git(entry) {
                self.note(&entry.path, Concern::GitPointer);
            }
        }
        self.check_linked_controls();
    }

    fn check_git_directory(&mut self, directory: &Path, effects: Vec<&Entry>) {
        let (before, after) = (
            self.repositories.view(Side::Before),
            self.repositories.view(Side::After),
        );
        let existed = Location::at(before, directory).is_some();
        for entry in effects {
            let inner = entry.path.strip_prefix(directory).unwrap_or(&entry.path);
            let odd = |node: Node| {
                ![NodeKind::File, NodeKind::Directory, NodeKind::Socket].contains(&node.kind)
            };
            if inner.starts_with("hooks") {
                if is_hook(&entry.path)
                    && (entry.stored(Side::Before).is_some() || entry.stored(Side::After).is_some())
                {
                    self.note(&entry.path, Concern::GitHook);
                }
            } else if entry.effect().after.is_some_and(odd)
                || (inner == Path::new("objects/info/alternates") && existed)
                || (inner == Path::new("commondir")
                    && (existed || !is_worktree_link(directory, after.read(&entry.path))))
            {
                self.note(&entry.path, Concern::GitPointer);
            } else if inner == Path::new("config") || inner == Path::new("config.worktree") {
                self.check_settings(&entry.path, existed);
            }
        }
        // What was written earlier, as plain files, comes to life when the directory becomes a repository.
        if !existed && Location::at(after, directory).is_some() {
            let untouched = |path: &PathBuf| entry::position(&self.change.entries, path).is_none();
            let hooks: Vec<_> = before
                .list(&directory.join("hooks"))
                .into_iter()
                .filter(untouched)
                .collect();
            let settings = Some(directory.join("config")).filter(untouched);
            hooks
                .iter()
                .filter(|hook| is_hook(hook))
                .for_each(|hook| self.note(hook, Concern::GitHook));
            settings
                .into_iter()
                .for_each(|path| self.check_settings(&path, false));
        }
    }

    fn check_settings(&mut self, path: &Path, was_in_force: bool) {
        let risky = |side| {
            let view = self.repositories.view(side);
            let settings = if view.exists(path) {
                config::parse(&view.read(path)?)?
            } else {
                Vec::new()
            };
            Some(
                settings
                    .into_iter()
                    .filter(config::is_risky)
                    .collect::<BTreeSet<Setting>>(),
            )
        };
        let old = was_in_force
            .then(|| risky(Side::Before))
            .flatten()
            .unwrap_or_default();
        let Some(new) = risky(Side::After) else {
            return self.note(path, Concern::GitSetting("its syntax is broken".into()));
        };
        // Git ties each submodule's directory to its work tree so.
        let is_submodule = path.iter().any(|name| name == "modules");
        let expected = |name: &str, value: &str| {
            is_submodule
                && name == "core.worktree"
                && self.is_inside(&git::follow(
                    path.parent().unwrap_or(path),
                    value.as_bytes(),
                ))
        };
        let changed = old
            .symmetric_difference(&new)
            .filter(|(name, value)| !expected(name, value));
        let names: Vec<String> = changed
            .map(|(name, _)| name.chars().take(80).collect())
            .collect();
        names
            .into_iter()
            .for_each(|name| self.note(path, Concern::GitSetting(name)));
    }

    /// Whether this change to a `.git` does more than `git worktree` and `git submodule` would.
    fn redirects_git(&self, entry: &Entry) -> bool {
        let after = self.repositories.view(Side::After);
        let work_tree = entry.path.parent().unwrap_or(&entry.path);
        let is_own = self.provenance.ledger().wrote(&entry.path);
        match (&entry.before, &entry.after) {
            (_, None) => {
                !is_own && after.is_directory(work_tree) && !after.list(work_tree).is_empty()
            }
            (_, Some(new)) if new.is_directory() => entry.stored(Side::Before).is_some() && !is_own,
            (Some(old), Some(new)) if old.node.digest == new.node.digest && old.is_file() => false,
            (Some(_), Some(_)) if !is_own => true,
            _ => {
                let pointer = after.read(&entry.path).unwrap_or_default();
                let Some(text) = pointer.strip_prefix(b"gitdir:") else {
                    return true;
                };
                let target = git::follow(work_tree, text);
                let plain = !String::from_utf8_lossy(text)
                    .trim()
                    .trim_start_matches("../")
                    .contains("..")
                    && target.ancestors().all(|above| after.is_directory(above));
                let managed = self.repositories.enclosing(&target).iter().any(|outer| {
                    target.starts_with(outer.join("worktrees"))
                        || target.starts_with(outer.join("modules"))
                });
                !(plain && managed && self.is_inside(&target))
            }
        }
    }

    /// Hooks and settings that the user has placed in a work tree, or in the home directory.
    fn check_linked_controls(&mut self) {
        let any_file = self.policy.places().workspace().join("any-file");
        let paths = self
            .effects()
            .map(|entry| &entry.path)
            .filter(|path| !self.disposables.is_certain(path));
        let work_trees: HashSet<_> = paths
            .flat_map(|path| [path, &any_file])
            .filter_map(|path| self.repositories.work_tree(path, Side::Before))
            .collect();
        for found in work_trees {
            if self.is_inside(&found.0) || any_file.starts_with(&found.0) {
                self.check_links_of(&found.0, &found.1);
            }
        }
    }

    fn check_links_of(&mut self, top: &Path, location: &Location) {
        let (common, settings) = (
            &location.common,
            Settings::read(self.policy.places(), location),
        );
        let mut hooks = self
            .repositories
            .view(Side::Before)
            .list(&common.join("hooks"));
        hooks.retain(|hook| is_hook(hook));
        hooks.push(common.join("hooks"));
        for mut directory in settings.paths("core.hookspath", top) {
            // Husky's generated `_` directory only calls the scripts beside it.
            if directory.ends_with("_") {
                directory.pop();
            }
            hooks.push(directory);
        }
        let real = |path: PathBuf| fs::canonicalize(&path).unwrap_or(path);
        for target in hooks
            .into_iter()
            .map(real)
            .filter(|target| !target.starts_with(common) && target != top)
        {
            let effects = entry::subtree(&self.change.entries, &target)
                .iter()
                .filter(|entry| !entry.incidental);
            effects.for_each(|entry| self.note(&entry.path, Concern::GitHook));
        }
        for path in settings.files.into_iter().map(real) {
            // The git directory's own files have been checked with it.
            let is_own =
                path == common.join("config") || path == location.own.join("config.worktree");
            if !is_own && entry::position(&self.change.entries, &path).is_some() {
                self.check_settings(&path, true);
            }
        }
    }
}

fn is_hook(path: &Path) -> bool {
    path.extension()
        .is_none_or(|extension| extension != "sample")
}

fn is_worktree_link(directory: &Path, text: Option<Vec<u8>>) -> bool {
    directory
        .parent()
        .is_some_and(|parent| parent.ends_with("worktrees"))
        && text.is_some_and(|text| text.trim_ascii() == b"../..")
}

fn fingerprint(entry: &Entry, side: Side) -> Option<(&std::ffi::OsStr, verisim_gate::Digest, u32)> {
    let node = entry.stored(side)?.node;
    Some((entry.path.file_name()?, node.digest?, node.mode))
}
