//! An SQLite database is judged by its tables, since an update moves nearly all its bytes, and a drop hardly any.
//!
//! It is read here page by page. SQLite itself would take locks, write beside the file, and interpret a schema that
//! the agent may have written.

mod btree;
mod comparison;
mod database;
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
use crate::assessment::Assessment;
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
