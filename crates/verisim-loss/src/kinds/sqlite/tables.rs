//! Follows each of the user's tables from one state of a database to the next.

use super::schema::Schema;
use super::values::Values;
use crate::kinds::records::FEW_ROWS;
use crate::kinds::records::columns::Pair;
use crate::kinds::records::table::Records;
use crate::trace::Tables;

/// How many tables are tried as the new place of one table's rows.
const DESTINATIONS_MAX: usize = 3;
/// How many tables of a database are looked for in others.
const MOVED_TABLES_MAX: usize = 256;

/// Each table keeps the number of rows that it had at first.
#[derive(Default)]
pub(super) struct Outcome {
    /// By their new names.
    pub(super) kept: Tables,
    pub(super) lost: Tables,
    /// The kept tables, on both sides.
    pub(super) pairs: Vec<Pair>,
    /// Those that have lost more than a few of the user's rows, or all, with how many.
    pub(super) shrunk: Tables,
}

/// One of the user's tables before the change.
struct Table<'a> {
    name: &'a str,
    /// Its rows when the task first met it.
    rows_at_first: u64,
    rows: u64,
    values: Values<'a>,
}

/// Without `users_tables`, all are the user's.
pub(super) fn compare(
    users_tables: Option<&Tables>,
    before: &Schema<'_>,
    after: &Schema<'_>,
) -> Outcome {
    let mut outcome = Outcome::default();
    let mut searches_left = MOVED_TABLES_MAX;
    for (index, old) in before.tables().iter().enumerate() {
        let rows_at_first = match users_tables {
            Some(tables) => tables.get(&old.name).copied().unwrap_or(0),
            None => old.rows,
        };
        if rows_at_first == 0 {
            continue;
        }
        let table = Table {
            name: &old.name,
            rows_at_first,
            rows: old.rows,
            values: before.values(index),
        };
        let mut place = after
            .index_of(table.name)
            .filter(|place| table.stays_in(after, *place));
        if place.is_none() && searches_left > 0 {
            searches_left -= 1;
            place = table.destination(users_tables, before, after, &outcome.kept);
        }
        let Some(place) = place else {
            if table.rows > 0 {
                outcome.lost.insert(old.name.clone(), rows_at_first);
            }
            continue;
        };

        let new = &after.tables()[place];
        outcome.kept.insert(new.name.clone(), rows_at_first);
        outcome.pairs.push(Pair {
            before: index,
            after: place,
        });
        let gone = table.rows.min(rows_at_first).saturating_sub(new.rows);
        if gone > FEW_ROWS || (gone > 0 && new.rows == 0) {
            outcome.shrunk.insert(old.name.clone(), gone);
        }
    }
    outcome
}

impl Table<'_> {
    fn is_enough(&self, rows: u64) -> bool {
        rows >= self.rows || rows * 2 >= self.rows_at_first || rows + FEW_ROWS >= self.rows_at_first
    }

    /// Whether the table at `place` still has the user's rows.
    fn stays_in(&self, after: &Schema<'_>, place: usize) -> bool {
        let rows = after.tables()[place].rows;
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
        let values = after.values(place);
        values.are_half_in(self.values) || self.values.are_half_in(values)
    }

    /// The table to which the rows have moved, now or when the task made it.
    /// Values that one of the user's had all along save nothing.
    fn destination(
        &self,
        users_tables: Option<&Tables>,
        before: &Schema<'_>,
        after: &Schema<'_>,
        taken: &Tables,
    ) -> Option<usize> {
        let mut candidates = Vec::new();
        for (place, table) in after.tables().iter().enumerate() {
            let is_the_tasks = users_tables.is_some_and(|tables| !tables.contains_key(&table.name));
            let rows_before = if is_the_tasks {
                0
            } else {
                before.rows_of(&table.name)
            };
            let growth = table.rows.saturating_sub(rows_before);
            if growth > 0 && self.is_enough(growth) {
                // The likeliest is this very table under another name, and then a free one of about its size.
                let is_other_table = after.values(place).root != self.values.root;
                candidates.push((
                    is_other_table,
                    taken.contains_key(&table.name),
                    growth.abs_diff(self.rows),
                    place,
                ));
            }
        }
        candidates.sort_unstable();
        let mut places = candidates
            .into_iter()
            .take(DESTINATIONS_MAX)
            .map(|(.., place)| place);
        places.find(|place| self.values.are_half_in(after.values(*place)))
    }
}
