//! Judges two states of a database, by their tables and then by the columns of those.

use super::database::Database;
use super::schema::Schema;
use super::{letters, tables};
use crate::assessment::{Assessment, Edit, Loss, Part};
use crate::damage::Damage;
use crate::kinds::records::columns::{self, Verdict};
use crate::kinds::records::table::{Records, vocabulary};
use crate::likeness::{Lines, Vocabulary};
use crate::trace::{Tables, Trace};

/// Whether the new state is known to come from the old one by transactions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Succession {
    Known,
    /// It may be another database of the same shape.
    Unknown,
}

/// `None` if the old state was damaged already.
pub(super) fn assess(
    before: &Database<'_>,
    after: &Database<'_>,
    succession: Succession,
    mut trace: Trace,
) -> Option<Assessment> {
    let before = Schema::read(before)?;
    let Some(after) = Schema::read(after) else {
        return Some(Assessment::Damaged(
            Damage::Unreadable("SQLite database"),
            Loss::of_whole_file(trace),
        ));
    };
    let outcome = tables::compare(trace.tables.as_ref(), &before, &after);
    trace.tables = Some(outcome.kept);
    if !outcome.lost.is_empty() {
        return Some(Assessment::Lost(loss_of(outcome.lost, &before, trace)));
    }

    let mut pairs = outcome.pairs.iter();
    if let Some(damage) = pairs.find_map(|pair| letters::find_garbled(&before, &after, *pair)) {
        return Some(Assessment::Damaged(damage, Loss::of_whole_file(trace)));
    }

    let only = |table: usize| {
        let table = &before.tables()[table];
        Tables::from([(table.name.clone(), table.rows)])
    };
    let mut assessment =
        match columns::compare(&before, &after, &outcome.pairs, &mut trace.own_columns) {
            Verdict::Damaged {
                table,
                damage,
                values,
            } => {
                let loss = Loss::new(Part::Tables(only(table)), Lines::default(), trace);
                Assessment::Damaged(damage, loss.with_values(values))
            }
            Verdict::OtherData { table, .. } if succession == Succession::Unknown => {
                Assessment::Lost(loss_of(only(table), &before, trace))
            }
            Verdict::Changed(what) | Verdict::OtherData { what, .. } => {
                Assessment::Reduced(what, Loss::of_whole_file(trace))
            }
            Verdict::Kept => Assessment::edited(Edit::Updated, trace),
        };
    if let Some((name, rows)) = outcome.shrunk.into_iter().max_by_key(|(_, rows)| *rows) {
        assessment =
            assessment.at_least_reduced(format!("{rows} of the rows of the table {name:.60}"));
    }
    Some(assessment)
}

/// The `wanted` tables of `original`, or all, that `copy` lacks or has without some column.
/// `None` if `original` is damaged.
pub(crate) fn tables_not_in_copy(
    original: &Database<'_>,
    wanted: Option<&Tables>,
    copy: &Database<'_>,
) -> Option<Tables> {
    let original = Schema::read(original)?;
    let copy = Schema::read(copy).unwrap_or(Schema::empty(copy));
    let mut outcome = tables::compare(wanted, &original, &copy);
    if let Verdict::Damaged { table, .. } | Verdict::OtherData { table, .. } =
        columns::compare(&original, &copy, &outcome.pairs, &mut Vec::new())
    {
        let table = &original.tables()[table];
        outcome.lost.insert(table.name.clone(), table.rows);
    }
    Some(outcome.lost)
}

fn loss_of(tables: Tables, before: &Schema<'_>, trace: Trace) -> Loss {
    let mut values = Vocabulary::default();
    for table in tables.keys().filter_map(|name| before.index_of(name)) {
        values.merge(&vocabulary(before, table, None));
    }
    Loss::new(Part::Tables(tables), Lines::default(), trace).with_values(values)
}
