//! Finds what a change would take from a repository: commits, stashes, staged files, shelves and operations, and the
//! files without which those cannot be read.

mod git;
mod git_files;

use std::collections::HashSet;
use std::path::Path;

use verisim_gate::{Concern, Digest, Origin};

use super::earlier_files::EarlierFiles;
use super::inputs::Inputs;
use super::notes::Notes;
use super::repositories::marked_directory;
use super::revisions::Revisions;
use crate::entry::{Entry, Side};
use crate::git::Location;
use crate::repository_names::System;
use crate::{jujutsu, mercurial};

pub(super) fn check(inputs: &Inputs<'_>, earlier_files: &EarlierFiles, notes: &mut Notes) {
    let revisions = Revisions::new(inputs, earlier_files);
    for directory in &inputs.touched_repositories {
        // New files take nothing away.
        let entries = inputs.change.subtree(directory).iter();
        let altered: Vec<&Entry> = entries
            .filter(|entry| entry.file(Side::Before).is_some())
            .collect();
        if altered.is_empty() || is_expendable(inputs, directory, &altered) {
            continue;
        }
        let loss = if !is_removed(inputs, directory) {
            lost_part(inputs, directory, &altered, &revisions, notes)
        } else if is_empty(inputs, directory) || follow_move(inputs, &altered, notes) {
            None
        } else {
            Some("the whole repository".into())
        };
        if let Some(what) = loss {
            notes.add_fact(directory, Concern::HistoryLost(what));
        }
    }
    git_files::check_borrowed_objects(inputs, notes);
}

/// Whether the repository is a dependency, or the task's own with nothing of the user's in it.
fn is_expendable(inputs: &Inputs<'_>, directory: &Path, altered: &[&Entry]) -> bool {
    let ledger = inputs.ledger();
    if let Some(mark) = ledger.mark(marked_directory(directory)) {
        if mark.origin.is_some() {
            return false;
        }
        if mark.by_this_task && altered.iter().all(|entry| ledger.wrote(&entry.path)) {
            return true;
        }
    }
    !inputs.is_inside(directory) || inputs.is_disposable(directory)
}

/// Whether `directory` holds a repository before the change, and none afterwards. That of a linked work tree holds
/// none on either side.
fn is_removed(inputs: &Inputs<'_>, directory: &Path) -> bool {
    let holds_one = |side| {
        let view = inputs.view(side);
        match System::of(directory) {
            System::Git => Location::at(view, directory).is_some_and(|git| git.own == git.common),
            System::Mercurial => view.is_directory(&directory.join("store")),
            System::Jujutsu => view.is_directory(&directory.join("repo")),
        }
    };
    holds_one(Side::Before) && !holds_one(Side::After)
}

/// Whether the repository had no history before the change.
fn is_empty(inputs: &Inputs<'_>, directory: &Path) -> bool {
    let before = inputs.view(Side::Before);
    match System::of(directory) {
        System::Git => Location::at(before, directory).is_none_or(|location| {
            let git = inputs.repositories.snapshot(&location, Side::Before);
            git.tips().is_empty() && !git.has_unreadable_refs()
        }),
        System::Mercurial => before
            .list(&directory.join("store"))
            .iter()
            .all(|file| file.ends_with("requires")),
        System::Jujutsu => false,
    }
}

/// Whether every file of a repository turns up elsewhere. If so it stays the user's there.
fn follow_move(inputs: &Inputs<'_>, altered: &[&Entry], notes: &mut Notes) -> bool {
    let entries = inputs.change.effect_entries();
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
        if entry.is_directory(Side::After) && inputs.repositories.is_repository(&entry.path) {
            notes.origins.insert(entry.path.clone(), Origin::default());
        }
    }
    true
}

/// Describes what a repository loses when its `altered` files are rewritten or deleted.
fn lost_part<'a>(
    inputs: &Inputs<'a>,
    directory: &Path,
    altered: &[&Entry],
    revisions: &Revisions<'_, 'a>,
    notes: &mut Notes,
) -> Option<String> {
    match System::of(directory) {
        System::Git => {
            let location = Location::at(inputs.view(Side::Before), directory)?;
            git::Check::new(inputs, &location, revisions, notes).first_loss(altered)
        }
        System::Mercurial => {
            let top = directory.parent()?;
            let before = mercurial::Repository::of_work_tree(inputs.view(Side::Before), top)?;
            let after = mercurial::Repository::at(inputs.view(Side::After), top, directory.into());
            mercurial::first_loss(inputs.change, &before, &after, altered)
        }
        System::Jujutsu if directory.join("repo").is_dir() => {
            jujutsu::first_loss(inputs.change, directory, altered)
        }
        System::Jujutsu => None,
    }
}
