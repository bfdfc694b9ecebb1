//! Decides which displaced files are kept as the user's versions.
//!
//! This is the net under the loss rule, so it errs the other way: a file is kept unless it is known to survive,
//! is the task's own, or is plainly a tool's. No guess about accidents can let one go.

use std::collections::HashSet;
use std::path::Path;

use verisim_gate::{Concern, Zone};

use super::inputs::Inputs;
use super::notes::Notes;
use super::output::{self, Remade};
use crate::entry::{Entry, Keep, Side};
use crate::names::is_log;
use crate::repository_names::System;
use crate::sqlite::names::{SHARED_MEMORY, database_of};

/// What the old content of an entry needs, and why.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    /// There is none, or it is the task's own, or it is only moved. The log shows each of these by itself.
    Nothing,
    /// A repository has it, a tool makes it again, or its file has only grown. The log has to be told.
    Recoverable,
    Keep(Keep),
}

/// The loss rule does not look into build output. A model that is only moved from there is no loss.
pub(super) fn follow_moves_from_output(inputs: &Inputs<'_>, notes: &mut Notes) {
    let entries = &inputs.change.entries;
    for (target, source) in inputs.change.move_sources() {
        let (target, source) = (&entries[target].path, &entries[source]);
        if by_owner_and_place(inputs, source) == Need::Keep(Keep::AsLoss)
            && output::remaking(
                target,
                inputs.policy,
                &inputs.disposables,
                &inputs.repositories,
            ) != Remade::Plainly
            && source
                .digest(Side::Before)
                .is_some_and(|digest| inputs.provenance.mark_at(target, digest).is_none())
            && inputs.is_inside(target)
            && inputs.repositories.enclosing(target).is_empty()
        {
            notes.moved.insert(source.path.clone());
            notes.carried.insert(target.clone());
        }
    }
}

/// One answer for each of the change's entries.
pub(super) fn classify(inputs: &Inputs<'_>, notes: &Notes) -> Vec<Need> {
    let mut told = HashSet::new();
    let mut held = HashSet::new();
    for fact in &notes.facts {
        match fact.concern {
            Concern::MayBeLost(_) => told.insert(fact.path.as_path()),
            Concern::Deletion
            | Concern::KnownSetUp
            | Concern::RunByClient
            | Concern::GitHook
            | Concern::GitSetting(_)
            | Concern::GitPointer => {
                continue;
            }
            _ => held.insert(fact.path.as_path()),
        };
    }
    // Nothing leaves such a log, and a copy for each addition would cost the square of its size.
    let is_growing_log = |entry: &Entry| {
        entry.is_large_and_grows()
            && is_log(&entry.path)
            && inputs.change.only_appends_to(&entry.path)
    };
    let classify = |entry: &Entry| {
        if !entry.displaces_content() {
            Need::Nothing
        } else if is_growing_log(entry) {
            Need::Recoverable
        } else if is_within(&entry.path, &held) {
            // It commits only for a person who has been shown the loss.
            Need::Keep(Keep::Quietly)
        } else if is_within(&entry.path, &told) {
            Need::Keep(Keep::AsLoss)
        } else if notes.saved.contains(&entry.path) {
            Need::Recoverable
        } else if notes.moved.contains(&entry.path) {
            Need::Nothing
        } else {
            by_owner_and_place(inputs, entry)
        }
    };
    inputs.change.entries.iter().map(classify).collect()
}

fn is_within(path: &Path, places: &HashSet<&Path>) -> bool {
    !places.is_empty() && path.ancestors().any(|above| places.contains(above))
}

fn by_owner_and_place(inputs: &Inputs<'_>, entry: &Entry) -> Need {
    let path = &entry.path;
    match inputs.ledger().mark(path) {
        // The user's content stays the user's wherever a task has put it.
        Some(mark) if mark.origin.is_some() => return Need::Keep(Keep::Quietly),
        Some(_) if inputs.ledger().has_adopted(path) => return Need::Keep(Keep::Quietly),
        Some(mark) if mark.by_this_task => return Need::Nothing,
        _ => {}
    }
    if inputs.policy.is_cache(path) || database_of(path, SHARED_MEMORY).is_some() {
        return Need::Recoverable;
    }
    if inputs.policy.zone(path).0 != Zone::Inside {
        return Need::Keep(Keep::Quietly);
    }
    if let Some(directory) = inputs.repositories.enclosing(path).last()
        && !inputs.is_disposable(path)
    {
        // What a repository loses by its own bookkeeping has been looked for, and would be held.
        let inner = path.strip_prefix(directory).unwrap_or(path);
        let is_bookkeeping = System::of(directory).is_bookkeeping(inner);
        return if is_bookkeeping {
            Need::Recoverable
        } else {
            Need::Keep(Keep::Quietly)
        };
    }
    if !inputs.is_disposable(path) {
        return Need::Keep(Keep::Quietly);
    }
    match output::keep(inputs, entry) {
        Keep::No => Need::Recoverable,
        keep => Need::Keep(keep),
    }
}
