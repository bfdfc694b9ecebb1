//! One module for each kind of content. To add one, implement [`Kind`] in a new module and list it in [`KINDS`].
//!
//! What no kind claims is judged as text. Every kind may build on the [`comparison`] of lines.

mod comparison;
mod gzip;
mod kind;
mod notebook;
mod program;
mod sqlite;
mod text;

use std::io;
use std::path::Path;

pub(crate) use comparison::sampling;
use kind::Kind;
pub use program::is_compiled;
pub(crate) use sqlite::tables_not_in_copies;
pub use sqlite::{Database, MainFile, assess_log, is_database, is_spent_journal};
pub use text::has_conflict_markers;

use crate::assessment::Assessment;
use crate::content::{self, Content, Stream};
use crate::versions::Versions;

/// The first that answers decides.
const KINDS: &[&dyn Kind] = &[&notebook::Notebook, &sqlite::Sqlite, &gzip::Gzip];

/// Judges what a change does to the user's unsaved work in one file.
pub fn assess(versions: &Versions<'_>) -> Assessment {
    assess_by_kind(versions).unwrap_or(Assessment::Unknown)
}

fn assess_by_kind(versions: &Versions<'_>) -> io::Result<Assessment> {
    for kind in KINDS {
        if let Some(assessment) = kind.assess(versions)? {
            return Ok(assessment);
        }
    }
    text::assess(versions, unpack)
}

/// The bytes of `content`, or what stands for them.
pub(crate) fn unpack(content: &dyn Content) -> Stream<'_> {
    match KINDS.iter().find_map(|kind| kind.unpack(content)) {
        Some(unpacked) => unpacked,
        None => content::stream(content),
    }
}

pub(crate) fn embedded_text(path: &Path, content: &dyn Content) -> Option<Vec<u8>> {
    KINDS
        .iter()
        .find_map(|kind| kind.embedded_text(path, content))
}
