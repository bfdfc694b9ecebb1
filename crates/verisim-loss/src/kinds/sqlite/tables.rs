//! Follows each of the user's tables from one state of a database to the next.

use super::database::Database;
use super::schema::{self, Roots};
use super::values::Values;
use crate::content::Content;
use crate::trace::{Tables, Trace};

/// So many rows may come or go by hand, whatever the table's size.
const FEW_ROWS: u64 = 3;
/// How many tables are tried as the new place of one table's rows.
const DESTINATIONS_MAX: usize = 3;

/// Returns the user's tables that are lost, and leaves the others in `trace`, by their new names.
/// A database that was damaged already has no tables to lose.
pub(super) fn follow(trace: &mut Trace, before: &Database<'_>, after: &Database<'_>) -> Tables {
    let Some(before) = State::read(before) else {
        return Tables::new();
    };
    let outcome = compare(trace.tables.as_ref(), &before, &State::or_empty(after));
    trace.tables = Some(outcome.kept);
    outcome.lost
}

/// The `wanted` tables of `original`, or all, that none of the databases among `copies` has.
/// `None` if there is no database among them.
pub(crate) fn tables_not_in_copies(
    original: &Database<'_>,
    wanted: Option<&Tables>,
    copies: impl Iterator<Item = impl Content>,
) -> Option<Tables> {
    let mut missing: Option<Tables> = None;
    for copy in copies {
        let Some(copy) = Database::open(&copy) else {
            continue;
        };
        let Some(original) = State::read(original) else {
            return Some(Tables::new());
        };
        let still_wanted = missing.as_ref().or(wanted);
        missing = Some(compare(still_wanted, &original, &State::or_empty(&copy)).lost);
    }
    missing
}

/// Whether every table is still there, with as many rows or a few more.
pub(super) fn have_as_many_rows(before: &Database<'_>, after: &Database<'_>) -> bool {
    let (Some(before), Some(after)) = (schema::count_rows(before), schema::count_rows(after))
    else {
        return false;
    };
    before.iter().all(|(name, &rows)| match after.get(name) {
        Some(rows_after) => (rows..=rows + FEW_ROWS).contains(rows_after),
        None => false,
    })
}

/// The tables of a database on one side of a change.
struct State<'a> {
    database: &'a Database<'a>,
    rows: Tables,
    roots: Roots,
}

/// One of the user's tables before the change.
struct Table<'a> {
    name: &'a str,
    /// Its rows when the task first met it.
    rows_at_first: u64,
    rows: u64,
    values: Values<'a>,
}

/// Each table keeps the number of rows that it had at first.
#[derive(Default)]
struct Outcome {
    kept: Tables,
    lost: Tables,
}

fn compare(users_tables: Option<&Tables>, before: &State<'_>, after: &State<'_>) -> Outcome {
    let mut outcome = Outcome::default();
    for (name, &rows_at_first) in users_tables.unwrap_or(&before.rows) {
        if rows_at_first == 0 {
            continue;
        }
        let Some((rows, values)) = before.table(name) else {
            continue;
        };
        let table = Table {
            name,
            rows_at_first,
            rows,
            values,
        };
        if table.stays_in(after) {
            outcome.kept.insert(name.clone(), rows_at_first);
        } else if let Some(new_name) = table.destination(before, after, &outcome.kept) {
            outcome.kept.insert(new_name.into(), rows_at_first);
        } else if rows > 0 {
            outcome.lost.insert(name.clone(), rows_at_first);
        }
    }
    outcome
}

impl<'a> State<'a> {
    /// `None` if the database is damaged.
    fn read(database: &'a Database<'a>) -> Option<Self> {
        Some(Self {
            database,
            rows: schema::count_rows(database)?,
            roots: schema::roots(database)?,
        })
    }

    /// A damaged database keeps no table.
    fn or_empty(database: &'a Database<'a>) -> Self {
        Self::read(database).unwrap_or(Self {
            database,
            rows: Tables::new(),
            roots: Roots::new(),
        })
    }

    fn table(&self, name: &str) -> Option<(u64, Values<'a>)> {
        let values = Values {
            database: self.database,
            root: *self.roots.get(name)?,
        };
        Some((*self.rows.get(name)?, values))
    }
}

impl Table<'_> {
    fn is_enough(&self, rows: u64) -> bool {
        rows >= self.rows || rows * 2 >= self.rows_at_first || rows + FEW_ROWS >= self.rows_at_first
    }

    /// Whether the table of the same name still has the user's rows.
    fn stays_in(&self, after: &State<'_>) -> bool {
        let Some((rows, values)) = after.table(self.name) else {
            return false;
        };
        if !self.is_enough(rows) {
            return false;
        }
        if rows.abs_diff(self.rows) <= FEW_ROWS {
            return true;
        }
        // The task may replace rows of its own.
        if self.rows > self.rows_at_first + FEW_ROWS && rows > self.rows_at_first {
            return true;
        }
        // Only their values tell a cut or a growth from a fresh seed.
        values.are_half_in(self.values) || self.values.are_half_in(values)
    }

    /// The table to which the rows have moved. It must have grown: values that it had all along save nothing.
    fn destination<'s>(
        &self,
        before: &State<'_>,
        after: &'s State<'_>,
        taken: &Tables,
    ) -> Option<&'s str> {
        let mut candidates = Vec::new();
        for (name, rows) in &after.rows {
            let rows_before = before.rows.get(name).copied().unwrap_or(0);
            let growth = rows.saturating_sub(rows_before);
            if growth > 0 && self.is_enough(growth) {
                candidates.push((name, growth));
            }
        }
        // The likeliest is this very table under another name, and then a free one of about its size.
        candidates.sort_by_key(|&(name, growth)| {
            let is_other_table = after.roots.get(name) != Some(&self.values.root);
            (
                is_other_table,
                taken.contains_key(name),
                growth.abs_diff(self.rows),
            )
        });

        for (name, _) in candidates.into_iter().take(DESTINATIONS_MAX) {
            let (_, values) = after.table(name)?;
            if self.values.are_half_in(values) {
                return Some(name);
            }
        }
        None
    }
}
