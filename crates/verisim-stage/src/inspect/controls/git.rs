//! Git's hooks, settings and pointers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use verisim_gate::Concern;

use super::report::{Earlier, Report};
use crate::entry::{Entry, Side};
use crate::git::{Location, Settings, resolved};
use crate::inspect::repositories::WorkTree;
use crate::repository_names::System;

/// `entry` is at `inner` in a git directory.
pub(super) fn check_entry(
    report: &mut Report<'_, '_>,
    entry: &Entry,
    inner: &Path,
    earlier: Earlier,
) {
    if inner.starts_with("hooks") {
        let is_file = entry.stored(Side::Before).is_some() || entry.stored(Side::After).is_some();
        if is_file && is_hook(&entry.path) {
            report.hook(entry);
        }
        return;
    }
    report.special_file(entry);
    if leads_elsewhere(report, entry, inner, earlier) {
        report.add(&entry.path, Concern::GitPointer);
    } else if inner == Path::new("config") || inner == Path::new("config.worktree") {
        report.settings_file(System::Git, &entry.path, earlier);
    }
}

/// What was written earlier, as plain files, takes effect when `directory` becomes a repository.
pub(super) fn check_files_that_come_into_force(report: &mut Report<'_, '_>, directory: &Path) {
    if Location::at(report.after, directory).is_none() {
        return;
    }
    let change = report.inputs.change;
    for hook in report.before.list(&directory.join("hooks")) {
        if change.entry(&hook).is_none() && is_hook(&hook) {
            report.add(&hook, Concern::GitHook);
        }
    }
    let settings = directory.join("config");
    if change.entry(&settings).is_none() {
        report.settings_file(System::Git, &settings, Earlier::NotInForce);
    }
}

pub(super) fn check_dot_git(report: &mut Report<'_, '_>, entry: &Entry) {
    if redirects_git(report, entry) {
        report.add(&entry.path, Concern::GitPointer);
    }
}

/// Hooks and settings that the user has placed outside the git directories of the work trees of `files`.
pub(super) fn check_linked_files(report: &mut Report<'_, '_>, files: &[PathBuf]) {
    let inputs = report.inputs;
    let mut work_trees = BTreeMap::new();
    for file in files {
        if let Some(work_tree) = inputs.repositories.work_tree(file, Side::Before) {
            work_trees.insert(work_tree.top.clone(), work_tree);
        }
    }
    for (top, work_tree) in work_trees {
        if inputs.is_inside(&top) || inputs.policy.places().workspace().starts_with(&top) {
            let git = inputs
                .repositories
                .snapshot(&work_tree.location, Side::Before);
            check_linked_hooks(report, &work_tree, git.settings());
            check_linked_settings(report, &work_tree.location, git.settings());
        }
    }
}

/// Whether `entry`, which is at `inner` in a git directory, would lead git out of that.
fn leads_elsewhere(report: &Report<'_, '_>, entry: &Entry, inner: &Path, earlier: Earlier) -> bool {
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
    let is_in_worktrees = entry
        .path
        .ancestors()
        .nth(2)
        .is_some_and(|above| above.ends_with("worktrees"));
    let text = report.after.read(&entry.path).unwrap_or_default();
    !(is_in_worktrees && text.trim_ascii() == b"../..")
}

/// Whether this change to a `.git` does more than `git worktree` and `git submodule` would.
fn redirects_git(report: &Report<'_, '_>, entry: &Entry) -> bool {
    let work_tree = entry.path.parent().unwrap_or(&entry.path);
    let is_own = report.inputs.ledger().wrote(&entry.path);
    let Some(new) = &entry.after else {
        // The files that stay would fall to a repository further out.
        return !is_own
            && report.after.is_directory(work_tree)
            && !report.after.list(work_tree).is_empty();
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
    !points_to_managed_directory(report, &entry.path, work_tree)
}

/// Whether `pointer` plainly names a directory that git keeps for a work tree or a submodule of the workspace.
fn points_to_managed_directory(report: &Report<'_, '_>, pointer: &Path, work_tree: &Path) -> bool {
    let content = report.after.read(pointer).unwrap_or_default();
    let Some(text) = content.strip_prefix(b"gitdir:") else {
        return false;
    };
    let Some(target) = report.plainly_named(work_tree, text) else {
        return false;
    };
    let is_manager = |outer: &PathBuf| {
        let is_below = |name| target.starts_with(outer.join(name));
        System::of(outer) == System::Git && (is_below("worktrees") || is_below("modules"))
    };
    report
        .inputs
        .repositories
        .enclosing(&target)
        .iter()
        .any(is_manager)
}

fn check_linked_hooks(report: &mut Report<'_, '_>, work_tree: &WorkTree, settings: &Settings<'_>) {
    let common = &work_tree.location.common;
    let mut hooks = report.before.list(&common.join("hooks"));
    hooks.retain(|hook| is_hook(hook));
    hooks.push(common.join("hooks"));
    for mut directory in settings.possible_paths("core.hookspath", &work_tree.top) {
        // Husky's generated `_` directory only calls the scripts beside it.
        if directory.ends_with("_") {
            directory.pop();
        }
        hooks.push(directory);
    }
    for hook in hooks {
        let target = resolved(&hook);
        if !target.starts_with(common) && target != work_tree.top {
            report.hooks_at(&target);
        }
    }
}

fn check_linked_settings(
    report: &mut Report<'_, '_>,
    location: &Location,
    settings: &Settings<'_>,
) {
    // The git directory's own files have been checked with it.
    let own = [
        location.common.join("config"),
        location.own.join("config.worktree"),
    ];
    for file in &settings.files {
        let path = resolved(file);
        if !own.contains(&path) && report.inputs.change.entry(&path).is_some() {
            report.settings_file(System::Git, &path, Earlier::InForce);
        }
    }
}

/// A new repository comes with samples, or from Jujutsu with the address of a manual.
fn is_hook(path: &Path) -> bool {
    path.extension() != Some("sample".as_ref()) && !path.ends_with("docs.url")
}
