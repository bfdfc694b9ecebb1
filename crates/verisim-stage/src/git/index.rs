//! Tells a git index that holds work from one that is only a cache.

use std::path::Path;

use super::location::Location;
use super::snapshot::Snapshot;
use crate::entry::Side;
use crate::staged::Staged;
use crate::view::Outlook;

/// Whether `path` is a git index, and lists the same files, modes and flags on both sides of `change`.
pub(crate) fn is_same_index(change: &Staged, path: &Path) -> bool {
    let open = |side| open_for_index(Outlook::new(change, side), path);
    let (Some(before), Some(after)) = (open(Side::Before), open(Side::After)) else {
        return false;
    };
    match (before.index_file(), after.index_file()) {
        (Some(before), Some(after)) => before.lists_the_same(after),
        _ => false,
    }
}

/// The repository of which `path` is the index.
fn open_for_index<'a>(view: Outlook<'a>, path: &Path) -> Option<Snapshot<'a>> {
    if !path.ends_with("index") {
        return None;
    }
    let location = Location::at(view, path.parent()?)?;
    Some(Snapshot::open(view, location))
}
