//! An SQLite database is judged by its tables, since an update moves nearly all its bytes, and a drop hardly any.
//!
//! It is read here page by page. SQLite itself would take locks, write beside the file, and interpret a schema that
//! the agent may have written.

mod btree;
mod comparison;
mod database;
mod letters;
mod log;
mod record;
mod schema;
mod statement;
mod tables;
mod values;

pub(crate) use comparison::tables_not_in_copy;
pub(super) use database::DATABASE_BYTES_MAX;
pub use database::{Database, is_database, is_spent_journal};
pub use log::{MainFile, assess_log};

use self::comparison::Succession;
use self::schema::Schema;
use super::records::table::{Records, whole_vocabulary};
use crate::assessment::Assessment;
use crate::content::Content;
use crate::versions::Versions;

/// `None` unless a sound database gives way to a database.
pub(super) fn assess(versions: &Versions<'_>) -> Option<Assessment> {
    let before = Database::open(versions.before)?;
    let after = Database::open(versions.after?)?;
    let succession = if after.has_more_transactions_than(&before) {
        Succession::Known
    } else {
        Succession::Unknown
    };
    comparison::assess(&before, &after, succession, versions.trace.clone())
}

/// A database that is lost as a file may yet live on in a dump, which has its values.
pub(super) fn with_values(assessment: Assessment, versions: &Versions<'_>) -> Assessment {
    let Assessment::Lost(loss) = assessment else {
        return assessment;
    };
    let database = Database::open(versions.before);
    match database.as_ref().and_then(Schema::read) {
        Some(schema) => Assessment::Lost(loss.with_values(whole_vocabulary(&schema))),
        None => Assessment::Lost(loss),
    }
}

/// Gives `visit` each value in the rows of `content`, if that is a sound database.
pub(crate) fn for_each_value(content: &dyn Content, mut visit: impl FnMut(&[u8])) {
    let database = Database::open(content);
    let Some(schema) = database.as_ref().and_then(Schema::read) else {
        return;
    };
    for table in 0..schema.tables().len() {
        schema.for_each_value(table, &mut |_, value| visit(value));
    }
}
