//! Drops the entries that stand for no change, or for none that is wanted.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::entry::{Entry, Side};

/// The overlay does not mark the copy of a hard link, so the scan has taken it for a new file.
pub(super) fn is_only_copied_up(entry: &Entry) -> bool {
    let (Some(old), Some(new)) = (entry.file(Side::Before), entry.file(Side::After)) else {
        return false;
    };
    let is_same = old.equals(new) && old.modified == new.modified && old.owner == new.owner;
    entry.is_in_place() && is_same && old.links > 1 && new.links == 1
}

/// Sorts the entries, and leaves each directory that is not wanted as it is, unless something has to be in it.
pub(super) fn without_unwanted_directories(
    mut entries: Vec<Entry>,
    is_wanted: &dyn Fn(&Path) -> bool,
) -> Vec<Entry> {
    entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    let mut kept: Vec<Entry> = Vec::with_capacity(entries.len());
    while let Some(mut entry) = entries.pop() {
        if entry.is_directory(Side::After) && !entry.incidental && !is_wanted(&entry.path) {
            if entry.is_directory(Side::Before) {
                entry.make_incidental();
            } else if !kept
                .last()
                .is_some_and(|below| below.path.starts_with(&entry.path))
            {
                continue;
            }
        }
        kept.push(entry);
    }
    kept.reverse();
    kept
}

/// Drops the directories that were only copied up.
pub(super) fn without_idle_directories(mut entries: Vec<Entry>) -> Vec<Entry> {
    let mut parents: HashSet<PathBuf> = HashSet::new();
    let mut kept: Vec<Entry> = Vec::with_capacity(entries.len());
    // Children come before their parents in this direction.
    while let Some(entry) = entries.pop() {
        let retimed = entry
            .before
            .iter()
            .zip(&entry.after)
            .any(|(old, new)| old.modified != new.modified);
        // Somebody removed a directory in which the command has changed nothing.
        let vanished = entry.conflict && entry.before.is_none() && entry.is_directory(Side::After);
        let bars_the_way = entry.is_locked()
            && kept
                .last()
                .is_some_and(|below| below.path.starts_with(&entry.path));
        if parents.remove(&entry.path)
            || bars_the_way
            || if entry.incidental { retimed } else { !vanished }
        {
            let parent = entry
                .path
                .parent()
                .filter(|parent| !entry.incidental && !parents.contains(*parent));
            parents.extend(parent.map(Into::into));
            kept.push(entry);
        }
    }
    kept.reverse();
    // A layer's root may be an incidental entry of the layer around it too.
    kept.dedup_by(|next, first| next.path == first.path && next.incidental);
    kept.iter_mut()
        .enumerate()
        .for_each(|(slot, entry)| entry.slot = slot);
    kept
}
