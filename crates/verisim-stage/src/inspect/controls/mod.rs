//! Finds changes that would make version control run something later: hooks, settings and pointers.

mod git;
mod jujutsu;
mod lfs;
mod mercurial;
mod report;

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use verisim_gate::Digest;

use self::report::{Earlier, Report};
use super::inputs::Inputs;
use super::notes::Notes;
use super::repositories::any_file_in;
use crate::entry::{Entry, Side};
use crate::repository_names::System;

pub(super) fn check(inputs: &Inputs<'_>, notes: &mut Notes) {
    let mut report = Report::new(inputs, notes);
    check_repositories(inputs, &mut report);
    for entry in inputs.change.effect_entries() {
        let system = entry.path.file_name().and_then(System::by_name);
        if let Some(system) = system
            && inputs.is_inside(&entry.path)
        {
            match system {
                System::Git => git::check_dot_git(&mut report, entry),
                System::Mercurial | System::Jujutsu => report.special_file(entry),
            }
        }
    }
    lfs::check_users_settings(&mut report);
    let files = files_for_work_trees(inputs);
    git::check_linked_files(&mut report, &files);
    mercurial::check_linked_files(&mut report, &files);
}

/// By these a file is recognised in another directory.
#[derive(PartialEq, Eq, Hash)]
struct Identity<'a> {
    name: &'a OsStr,
    digest: Digest,
    mode: u32,
}

fn check_repositories(inputs: &Inputs<'_>, report: &mut Report<'_, '_>) {
    let mut staying = Vec::new();
    // A repository that is moved takes its hooks and settings along, and they are no news.
    let mut moved_files = HashSet::new();
    for directory in &inputs.touched_repositories {
        if !inputs.is_inside(directory) {
            continue;
        }
        if report.after.is_directory(directory) {
            staying.push(directory);
            continue;
        }
        for entry in inputs.change.subtree(directory) {
            moved_files.extend(Identity::of(entry, Side::Before));
        }
    }

    for directory in staying {
        let system = System::of(directory);
        let earlier = Earlier::of(report.before, directory);
        for entry in inputs.change.subtree(directory) {
            let identity = Identity::of(entry, Side::After);
            if entry.incidental || identity.is_some_and(|identity| moved_files.contains(&identity))
            {
                continue;
            }
            let inner = entry.path.strip_prefix(directory).unwrap_or(Path::new(""));
            match system {
                System::Git => git::check_entry(report, entry, inner, earlier),
                System::Mercurial => mercurial::check_entry(report, entry, inner, earlier),
                System::Jujutsu => jujutsu::check_entry(report, entry, inner, earlier),
            }
        }
        if system == System::Git && earlier == Earlier::NotInForce {
            git::check_files_that_come_into_force(report, directory);
        }
    }
}

/// One file of each work tree whose hooks or settings the change may touch. Those of the workspace's own may lie
/// anywhere.
fn files_for_work_trees(inputs: &Inputs<'_>) -> Vec<PathBuf> {
    let mut directories = HashSet::new();
    for entry in inputs.change.effect_entries() {
        if !inputs.disposables.is_certain(&entry.path) {
            directories.extend(entry.path.parent());
        }
    }
    if !directories.is_empty() {
        directories.insert(inputs.policy.places().workspace());
    }
    directories.into_iter().map(any_file_in).collect()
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
