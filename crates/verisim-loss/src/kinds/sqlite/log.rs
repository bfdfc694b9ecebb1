//! A change to a write-ahead log is a change to its database.

use super::comparison::{self, Succession};
use super::database::Database;
use crate::assessment::{Assessment, Edit, Loss};
use crate::trace::Trace;

/// What a change to a log does to the database's main file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MainFile {
    /// It changes too, and so has an assessment of its own that compares the contents.
    Rewritten,
    /// Its content stays as it is.
    Unchanged,
}

/// Judges a change to the write-ahead log of a database that stays.
/// The log has no content of its own, so `trace` is that of the database.
pub fn assess_log(
    before: &Database<'_>,
    after: &Database<'_>,
    main: MainFile,
    trace: Trace,
) -> Assessment {
    let assessment = if before.is_too_large() || after.is_too_large() {
        Assessment::Unknown
    } else {
        let compared = comparison::assess(before, after, Succession::Known, trace.clone());
        compared.unwrap_or(Assessment::edited(Edit::Updated, trace))
    };
    if main == MainFile::Rewritten {
        return Assessment::edited(Edit::Updated, assessment.trace());
    }
    let goes_before_it_is_folded_in = !after.has_log() && !before.has_same_pages(after);
    if goes_before_it_is_folded_in && !matches!(assessment, Assessment::Lost(_)) {
        return Assessment::Lost(Loss::of_whole_file(assessment.trace()));
    }
    assessment
}
