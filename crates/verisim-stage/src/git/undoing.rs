//! What must be true of git before a committed change is reversed.

use std::collections::{BTreeSet, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

use super::location::Location;
use super::snapshot::Snapshot;
use crate::entry::{self, Side};
use crate::staged::Staged;
use crate::view::Outlook;

/// The indexes from which `change` would drop content that was staged later than what it takes back.
pub(crate) fn indexes_losing_work(change: &Staged) -> Vec<PathBuf> {
    let mut losing = Vec::new();
    for entry in change
        .effect_entries()
        .filter(|entry| entry.path.ends_with("index"))
    {
        let Some(location) = entry
            .path
            .parent()
            .and_then(|own| Location::at(Outlook::REAL, own))
        else {
            continue;
        };
        let before = Snapshot::open(Outlook::REAL, location.clone());
        let after = Snapshot::open(Outlook::new(change, Side::After), location);
        let is_later_work = |(path, blob): (&PathBuf, &ObjectId)| {
            before.at_head(path) != Some(*blob)
                && !after.indexed().contains(blob)
                && change.entry(&before.loose_path(*blob)).is_none()
        };
        if before.index().iter().any(is_later_work) {
            losing.push(entry.path.clone());
        }
    }
    losing
}

/// The refs that would still be there after `change`, and would need an object that it removes.
pub(crate) fn refs_left_dangling(change: &Staged) -> Vec<PathBuf> {
    let removed = change
        .entries
        .iter()
        .filter(|entry| entry.file(Side::Before).is_some() && entry.after.is_none());
    let stores: BTreeSet<&Path> = removed
        .filter_map(|entry| entry.path.ancestors().nth(2))
        .filter(|path| path.ends_with("objects"))
        .collect();
    let mut dangling = BTreeSet::new();
    for store in stores {
        let Some(location) = store
            .parent()
            .and_then(|own| Location::at(Outlook::REAL, own))
        else {
            continue;
        };
        let [before, after] = [Side::Before, Side::After]
            .map(|side| Snapshot::open(Outlook::new(change, side), location.clone()));
        let written = entry::subtree(&change.entries, store)
            .iter()
            .filter_map(|entry| entry.file(Side::Before));
        let since = written.map(|state| state.changed.0).min();
        let gone = entry::subtree(&change.entries, store)
            .iter()
            .filter(|entry| entry.after.is_none());
        let objects = gone
            .flat_map(|entry| before.held_by(&entry.path))
            .filter(|id| after.holder(*id).is_none());
        let removed: HashSet<_> = objects.collect();
        // Only history made since the change can need what the change brought.
        let is_later = |file: PathBuf| {
            file.metadata()
                .is_ok_and(|info| Some(info.ctime()) >= since)
        };
        let mut pending: Vec<_> = after.tips().iter().map(|tip| (tip.id, &tip.name)).collect();
        let mut seen = HashSet::new();
        while let Some((id, name)) = pending.pop() {
            let later = (seen.insert(id) && before.holder(id).is_some_and(is_later))
                .then(|| before.commit(id))
                .flatten();
            let brings = |commit: &_| {
                before
                    .introduced_by(commit)
                    .iter()
                    .any(|version| removed.contains(&version.blob))
            };
            if removed.contains(&id) || later.as_ref().is_some_and(brings) {
                dangling.insert(location.common.join(name));
            } else {
                pending.extend(
                    later
                        .into_iter()
                        .flat_map(|commit| commit.parents)
                        .map(|parent| (parent, name)),
                );
            }
        }
    }
    dangling.into_iter().collect()
}
