//! An SQLite database is judged by its tables, since an update moves nearly all its bytes, and a drop hardly any.
//!
//! It is read here page by page. SQLite itself would take locks, write beside the file, and interpret a schema that
//! the agent may have written.

mod btree;
mod database;
mod log;
mod record;
mod schema;
mod tables;
mod values;

use std::io;

pub use database::{Database, is_database, is_spent_journal};
pub use log::{MainFile, assess_log};
pub(crate) use tables::tables_not_in_copies;

use super::comparison::{Comparison, sampling};
use super::kind::Kind;
use crate::assessment::{Assessment, Edit, Part, Reason};
use crate::content::{self, Content, Stream};
use crate::likeness::Fingerprint;
use crate::versions::Versions;

pub(super) struct Sqlite;

impl Kind for Sqlite {
    /// Answers only if both sides are databases.
    fn assess(&self, versions: &Versions<'_>) -> io::Result<Option<Assessment>> {
        let Some(before) = Database::open(versions.before) else {
            return Ok(None);
        };
        let Some(after) = versions.after.and_then(Database::open) else {
            return Ok(None);
        };

        let wanted = sampling(versions).selector();
        let comparison = Comparison::read(versions, |content| match self.unpack(content) {
            Some(with_log) => Fingerprint::read(with_log, wanted),
            None => Fingerprint::read(content::stream(content), wanted),
        })?;
        if comparison.is_saved() {
            return Ok(Some(Assessment::Kept(Reason::Saved)));
        }

        let mut trace = versions.trace.clone();
        let lost = tables::follow(&mut trace, &before, &after);
        if !lost.is_empty() {
            return Ok(Some(comparison.lose_whole(Part::Tables(lost), trace)));
        }

        // With its tables in place, it may still be another database of the same shape.
        let rewrite_test = |_: &Comparison| {
            let is_update = after.has_more_transactions_than(&before)
                && tables::have_as_many_rows(&before, &after);
            is_update.then_some(Edit::Updated)
        };
        Ok(Some(comparison.assess(
            trace,
            versions.arrival,
            &rewrite_test,
        )))
    }

    fn unpack<'a>(&self, content: &'a dyn Content) -> Option<Stream<'a>> {
        let database = Database::open(content)?;
        if !database.has_log() {
            return None;
        }
        Some(database.into_pages())
    }
}
