//! A log fits one version of its database only. Laid beside another, it would be applied to the wrong pages.

use std::io::Read;
use std::path::Path;

use super::names::{JOURNAL, LOG, PAGE_BYTES_MIN, beside, database_of};
use crate::entry::{self, Entry, Side};
use crate::state::{State, Time};
use crate::tree::Tree;

const LOGS: [&str; 2] = [LOG, JOURNAL];

/// Whether `entry` may be a changed part of a database, of which another part is newer than `time` and not among
/// `entries`.
pub(crate) fn is_outdated_since(time: Time, entry: &Entry, entries: &[Entry], real: &Tree) -> bool {
    let content = |side| entry.file(side).map(|file| file.node.digest);
    if content(Side::Before) == content(Side::After) {
        return false;
    }
    let is_newer = |part: &Path| {
        was_written_since(time, part, real) && entry::position(entries, part).is_none()
    };
    let sizes = [entry.size(Side::Before), entry.size(Side::After)];

    if let Some(main) = LOGS.iter().find_map(|log| database_of(&entry.path, log)) {
        return sizes != [0, 0] && is_newer(&main) && is_database(&main, real);
    }
    let has_pages = sizes
        .iter()
        .any(|size| *size > 0 && size % PAGE_BYTES_MIN == 0);
    has_pages && LOGS.iter().any(|log| is_newer(&beside(&entry.path, log)))
}

fn was_written_since(time: Time, path: &Path, real: &Tree) -> bool {
    let Ok(Some(info)) = real.stat(path) else {
        return false;
    };
    let state = State::glance(&info);
    state.node.size > 0 && state.modified >= time
}

pub(crate) fn is_database(path: &Path, real: &Tree) -> bool {
    let Ok(file) = real.place(path).and_then(|place| place.open()) else {
        return false;
    };
    let mut start = Vec::new();
    let was_read = file.take(PAGE_BYTES_MIN).read_to_end(&mut start).is_ok();
    was_read && verisim_loss::is_database(&start)
}
