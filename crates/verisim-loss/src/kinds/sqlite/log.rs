//! A change to a write-ahead log is a change to its database.

use std::io;

use super::database::Database;
use super::{schema, tables};
use crate::assessment::{Assessment, Edit, Loss, Part, Reason};
use crate::likeness::{Fingerprint, Lines, Sampling};
use crate::trace::{Tables, Trace};

/// What a change to a log does to the database's main file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MainFile {
    /// It changes too, and so has an assessment of its own that compares the contents.
    Rewritten,
    /// Its content stays as it is.
    Unchanged,
}

/// Judges a change to the write-ahead log of a database that stays.
/// The log has no content of its own, so its trace is the user's tables alone.
pub fn assess_log(
    before: Database<'_>,
    after: Database<'_>,
    main: MainFile,
    users_tables: Option<Tables>,
) -> Assessment {
    let mut trace = Trace {
        sample: Vec::new(),
        tables: users_tables,
    };
    let lost = tables::follow(&mut trace, &before, &after);
    if !lost.is_empty() {
        return Assessment::Lost(Loss::new(Part::Tables(lost), Lines::default(), trace));
    }
    if main == MainFile::Rewritten {
        return Assessment::Kept(Reason::Edited(Edit::Updated, trace));
    }

    let goes_before_it_is_folded_in = !after.has_log() && !before.has_same_pages(&after);
    if goes_before_it_is_folded_in {
        return Assessment::Lost(Loss::new(Part::Whole, Lines::default(), trace));
    }
    match replaces_most_rows(before, after, trace.tables.as_ref()) {
        Ok(true) => Assessment::Lost(Loss::new(Part::Whole, Lines::default(), trace)),
        Ok(false) => Assessment::Kept(Reason::Edited(Edit::Updated, trace)),
        Err(_) => Assessment::Unknown,
    }
}

/// Whether other rows have taken the place of most, in a database whose rows are mostly the user's.
fn replaces_most_rows(
    before: Database<'_>,
    after: Database<'_>,
    users_tables: Option<&Tables>,
) -> io::Result<bool> {
    // Reading it all is slow, and a small log cannot have replaced much.
    if after.logged_bytes() * 4 < before.bytes() {
        return Ok(false);
    }
    let all_tables = schema::count_rows(&before);
    if total_rows(users_tables) * 2 <= total_rows(all_tables.as_ref()) {
        return Ok(false);
    }
    if tables::have_as_many_rows(&before, &after) {
        return Ok(false);
    }
    let wanted = Sampling::for_size(before.bytes()).selector();
    let before = Fingerprint::read(before.into_pages(), wanted)?;
    let after = Fingerprint::read(after.into_pages(), wanted)?;
    Ok(!before.is_half_in(&after))
}

fn total_rows(tables: Option<&Tables>) -> u64 {
    tables.map_or(0, |tables| tables.values().sum())
}
