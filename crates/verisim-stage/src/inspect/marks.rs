//! Chooses the written paths that the ledger is to remember.

use verisim_gate::Zone;

use super::inputs::Inputs;
use super::notes::Notes;
use super::provenance::NewMark;
use crate::entry::{Entry, Side};
use crate::state::State;

pub(super) fn add_for_written_paths(inputs: &Inputs<'_>, notes: &mut Notes) {
    for entry in inputs.change.effect_entries() {
        let Some(after) = &entry.after else {
            continue;
        };
        let origin = notes.origins.remove(&entry.path);
        let is_own = || {
            !is_only_handled(inputs, entry, notes)
                && is_worth_remembering_as_own(inputs, entry, after)
        };
        if origin.is_some() || is_own() {
            notes.marks.push(NewMark {
                path: entry.path.clone(),
                digest: after.node.digest,
                origin,
            });
        }
    }
}

/// Touching or moving a file does not make it the task's own, which could then go without being kept.
fn is_only_handled(inputs: &Inputs<'_>, entry: &Entry, notes: &Notes) -> bool {
    let keeps_content =
        entry.size(Side::Before) > 0 && entry.digest(Side::Before) == entry.digest(Side::After);
    (keeps_content && !inputs.ledger().wrote(&entry.path)) || notes.carried.contains(&entry.path)
}

/// Whether a later verdict could turn on the task's having written this.
fn is_worth_remembering_as_own(inputs: &Inputs<'_>, entry: &Entry, after: &State) -> bool {
    let path = &entry.path;
    let is_new = match &entry.before {
        Some(before) => before.node.kind != after.node.kind,
        None => true,
    };
    let (zone, _) = inputs.policy.zone(path);
    match zone {
        Zone::Temporary => !inputs.policy.is_cache(path) && (is_new || inputs.ledger().wrote(path)),
        Zone::Inside if after.is_directory() => is_new && inputs.repositories.is_repository(path),
        Zone::Inside => after.is_file() && !inputs.disposables.is_certain(path),
        _ => false,
    }
}
