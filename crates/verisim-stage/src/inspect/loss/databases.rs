//! The files beside an SQLite database count as a part of it, whoever made them.

use std::path::Path;

use verisim_gate::Origin;
use verisim_loss::{Database, MainFile, Trace, assess_log, is_database, is_spent_journal};

use super::owner::{self, Owner};
use super::response::Response;
use super::restore;
use crate::content::OpenFile;
use crate::entry::{Entry, Side};
use crate::inspect::changed_file::ChangedFile;
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::inspect::origin::{trace_of, with_trace};
use crate::sqlite::names::{JOURNAL, LOG, SHARED_MEMORY, beside, database_of};
use crate::unlocked::Unlocked;

/// Judges a write-ahead log, a spent journal or shared memory as its database's.
/// Returns false if `entry` is none of those, or is a log whose database does not stay.
pub(super) fn check_side_file(inputs: &Inputs<'_>, entry: &Entry, notes: &mut Notes) -> bool {
    if let Some(main) = database_of(&entry.path, SHARED_MEMORY) {
        return was_database(inputs, &main);
    }
    if let Some(main) = database_of(&entry.path, JOURNAL) {
        let Some(journal) = inputs.files.open(entry, Side::Before) else {
            return false;
        };
        return is_spent_journal(&journal) && was_database(inputs, &main);
    }
    let Some(main) = database_of(&entry.path, LOG) else {
        return false;
    };
    let before = OpenFile::open(inputs.view(Side::Before), &main);
    let after = OpenFile::open(inputs.view(Side::After), &main);
    let (Some(before), Some(after)) = (before, after) else {
        return false;
    };
    let (Some(before), Some(after)) = (Database::open(&before), Database::open(&after)) else {
        return false;
    };
    check_log(
        inputs,
        &inputs.files.get(entry),
        &main,
        before,
        after,
        notes,
    );
    true
}

/// The trace of the user's content in `file`. For a database with a log, that of the main file lags behind.
pub(super) fn current_trace(inputs: &Inputs<'_>, file: &ChangedFile<'_>, origin: &Origin) -> Trace {
    let is_database_on = |side| file.content(side).is_some_and(|main| is_database(main));
    match trace_noted_for_log(inputs, file.path()) {
        Some(trace) if is_database_on(Side::Before) && is_database_on(Side::After) => trace,
        _ => trace_of(origin),
    }
}

fn was_database(inputs: &Inputs<'_>, path: &Path) -> bool {
    OpenFile::open(inputs.view(Side::Before), path).is_some_and(|file| is_database(&file))
}

fn check_log(
    inputs: &Inputs<'_>,
    log: &ChangedFile<'_>,
    main: &Path,
    before: Database<'_>,
    after: Database<'_>,
    notes: &mut Notes,
) {
    let origin = match owner::of_old_content(inputs, log) {
        Owner::User(origin) => {
            if is_restorable(inputs, log, &origin, notes) && !after.has_log() {
                return;
            }
            origin
        }
        _ => match unsaved_origin_of_main(inputs, main, notes) {
            Some(origin) => origin,
            None => return,
        },
    };

    let main_file = if inputs.change.entry(main).is_some() && !inputs.change.only_touches(main) {
        MainFile::Rewritten
    } else {
        MainFile::Unchanged
    };
    let noted = trace_noted_for_log(inputs, main).unwrap_or_else(|| trace_of(&origin));
    let assessment = assess_log(&before, &after, main_file, noted);
    if let Some(response) = Response::to(&assessment) {
        response.note(log.path(), notes);
    }
    let trace = assessment.trace();
    notes
        .origins
        .insert(log.path().into(), with_trace(Origin::default(), trace));
}

/// The user's tables, as this task's last change to the log of `main` left them.
fn trace_noted_for_log(inputs: &Inputs<'_>, main: &Path) -> Option<Trace> {
    let mark = inputs.ledger().mark(&beside(main, LOG))?;
    if !mark.by_this_task {
        return None;
    }
    let origin = mark
        .origin
        .as_ref()
        .filter(|origin| origin.tables.is_some())?;
    Some(trace_of(origin))
}

/// `None` if the database is not the user's, or git can restore it.
fn unsaved_origin_of_main(inputs: &Inputs<'_>, main: &Path, notes: &mut Notes) -> Option<Origin> {
    let entry = match inputs.change.entry(main) {
        Some(entry) => entry.clone(),
        // The change leaves it alone, so it has not been hashed yet.
        None => {
            let state = Unlocked::to_read(inputs.files.real()).read(main).ok()?;
            Entry::new(main.into(), state, None)
        }
    };
    let file = inputs.files.get(&entry);
    let own_mark = match entry.digest(Side::Before) {
        Some(digest) => inputs.provenance.mark_at(main, digest),
        None => None,
    };
    let origin = match own_mark {
        Some(mark) => mark.origin?,
        None => match owner::of_old_content(inputs, &file) {
            Owner::User(origin) => origin,
            _ => return None,
        },
    };
    if is_restorable(inputs, &file, &origin, notes) {
        return None;
    }
    Some(origin)
}

/// Whether git can restore `file`. If so, that repository is relied on from now on.
fn is_restorable(
    inputs: &Inputs<'_>,
    file: &ChangedFile<'_>,
    origin: &Origin,
    notes: &mut Notes,
) -> bool {
    let Some(saved) = restore::old_content(inputs, file, origin) else {
        return false;
    };
    restore::note_reliance_on(inputs, &saved, notes);
    true
}
