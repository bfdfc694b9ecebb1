//! Follows each column of a table to the next version: it stays, goes, is flattened, or is carried to another.

use foldhash::{HashMap, HashSet};

use super::profile::{LOST_VALUES_MIN, Profile, Profiles};
use super::table::{Records, vocabulary};
use crate::damage::Damage;
use crate::likeness::{Vocabulary, WordFinder};

/// So many columns are looked for elsewhere, at a pass over their table for each.
const FOLLOWED_MAX: usize = 16;

/// The index of one table in each version.
#[derive(Clone, Copy)]
pub(crate) struct Pair {
    pub(crate) before: usize,
    pub(crate) after: usize,
}

pub(crate) enum Verdict {
    Kept,
    /// Values go that may be meant to. The text says which.
    Changed(String),
    /// This table of the old version has its shape, and none of the values that told its rows apart.
    OtherData {
        table: usize,
        what: String,
    },
    /// A column of this table of the old version is lost, with these words in it.
    Damaged {
        table: usize,
        damage: Damage,
        values: Vocabulary,
    },
}

/// A column that has lost values in its own place.
struct Suspect<'p> {
    pair: Pair,
    column: usize,
    profile: &'p Profile,
    fate: Fate,
    lost: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Dropped,
    Flattened,
    Rewritten,
}

/// A column of the new version, and what it had before.
struct Column<'p> {
    old: Option<&'p Profile>,
    new: &'p Profile,
}

struct Sides<'a> {
    before: &'a dyn Records,
    after: &'a dyn Records,
    old: Profiles<'a>,
    new: Profiles<'a>,
    pairs: &'a [Pair],
}

/// Judges the columns of the paired tables but for the task's `own`, to which it adds those that are new.
pub(crate) fn compare(
    before: &dyn Records,
    after: &dyn Records,
    pairs: &[Pair],
    own: &mut Vec<String>,
) -> Verdict {
    let sides = Sides {
        before,
        after,
        old: Profiles::of(before),
        new: Profiles::of(after),
        pairs,
    };
    let own_before: HashSet<&str> = own.iter().map(String::as_str).collect();
    let mut suspects: Vec<Suspect<'_>> = pairs
        .iter()
        .flat_map(|pair| sides.suspects(*pair))
        .collect();
    suspects.retain(|each| {
        !own_before.contains(&*before.tables()[each.pair.before].full_name(each.column))
    });
    suspects.sort_by_key(|each| each.fate == Fate::Rewritten);
    suspects.truncate(FOLLOWED_MAX);

    if suspects.is_empty() {
        for pair in pairs {
            let table = &after.tables()[pair.after];
            // A column that takes another's place under a new name has the user's values.
            if table.columns.len() > before.tables()[pair.before].columns.len() {
                own.extend(
                    sides
                        .new_columns(*pair)
                        .into_iter()
                        .map(|column| table.full_name(column)),
                );
            }
        }
        return Verdict::Kept;
    }
    // Any column of the task's may now have the only copy of the user's values.
    own.clear();
    let columns = sides.columns_after();
    suspects.retain(|suspect| {
        !columns
            .iter()
            .flatten()
            .any(|column| column.has_copy_of(suspect.profile))
    });
    sides.judge(&suspects, &columns)
}

impl Sides<'_> {
    fn suspects(&self, pair: Pair) -> Vec<Suspect<'_>> {
        let (old_table, new_table) = (
            &self.before.tables()[pair.before],
            &self.after.tables()[pair.after],
        );
        if old_table.checksum.is_some() && old_table.checksum == new_table.checksum {
            return Vec::new();
        }
        let rows_gone = old_table.rows.saturating_sub(new_table.rows);
        let mut successors: HashMap<&str, Vec<&Profile>> = HashMap::default();
        for (name, profile) in new_table.columns.iter().zip(self.new.get(pair.after)).rev() {
            successors.entry(name).or_default().push(profile);
        }

        let mut suspects = Vec::new();
        for (column, profile) in self.old.get(pair.before).iter().enumerate() {
            let successor = successors
                .get_mut(&*old_table.columns[column])
                .and_then(Vec::pop);
            let (fate, lost) = match successor {
                None => (Fate::Dropped, profile.filled),
                Some(new) if profile.is_flattened_to(new, new_table.rows) => (
                    Fate::Flattened,
                    profile.filled - profile.count_of_values_in(new),
                ),
                Some(new) if profile.is_replaced_by(new) => (Fate::Rewritten, profile.filled),
                Some(_) => continue,
            };
            let lost = lost.saturating_sub(rows_gone);
            if lost >= LOST_VALUES_MIN || (fate == Fate::Dropped && lost > 0) {
                suspects.push(Suspect {
                    pair,
                    column,
                    profile,
                    fate,
                    lost,
                });
            }
        }
        suspects
    }

    /// The indexes of the columns that the table did not have.
    fn new_columns(&self, pair: Pair) -> Vec<usize> {
        let old_names: HashSet<&String> =
            self.before.tables()[pair.before].columns.iter().collect();
        let names = &self.after.tables()[pair.after].columns;
        (0..names.len())
            .filter(|index| !old_names.contains(&names[*index]))
            .collect()
    }

    /// The columns of each table of the new version.
    fn columns_after(&self) -> Vec<Vec<Column<'_>>> {
        let old_tables = self.before.tables();
        let by_name: HashMap<&String, usize> = old_tables
            .iter()
            .map(|table| &table.name)
            .zip(0..)
            .collect();
        let by_pair: HashMap<usize, usize> = self
            .pairs
            .iter()
            .map(|pair| (pair.after, pair.before))
            .collect();
        let mut tables = Vec::new();
        for (index, table) in self.after.tables().iter().enumerate() {
            let mut old = HashMap::default();
            if let Some(&before) = by_pair.get(&index).or(by_name.get(&table.name)) {
                old.extend(old_tables[before].columns.iter().zip(self.old.get(before)));
            }
            let columns = table.columns.iter().zip(self.new.get(index));
            tables.push(Vec::from_iter(columns.map(|(name, new)| Column {
                old: old.get(name).copied(),
                new,
            })));
        }
        tables
    }

    fn judge(&self, suspects: &[Suspect<'_>], columns: &[Vec<Column<'_>>]) -> Verdict {
        let words_of =
            |each: &Suspect<'_>| vocabulary(self.before, each.pair.before, Some(each.column));
        let vocabularies: Vec<Vocabulary> = suspects.iter().map(words_of).collect();
        let wanted = vocabularies.iter().flat_map(Vocabulary::hashes).collect();
        let [in_changed, in_unchanged] = self.find_words(&wanted, columns);

        let mut verdict = Verdict::Kept;
        let mut rewritten: HashMap<usize, usize> = HashMap::default();
        for (suspect, values) in suspects.iter().zip(vocabularies) {
            // Split, joined or spelled otherwise, it still has its words.
            if values.is_distinctive() && values.count_in(&in_changed) * 4 >= values.len() * 3 {
                continue;
            }
            let was_carried_earlier = values.is_distinctive()
                && suspect.profile.is_worded()
                && values.count_in(&in_unchanged) == values.len();
            let table = suspect.pair.before;
            let column = self.before.tables()[table].full_name(suspect.column);
            if self.looks_like_an_accident(suspect) && !was_carried_earlier {
                let damage = match suspect.fate {
                    Fate::Dropped => Damage::ColumnDropped {
                        column,
                        values: suspect.lost,
                    },
                    _ => Damage::ColumnFlattened {
                        column,
                        values: suspect.lost,
                    },
                };
                return Verdict::Damaged {
                    table,
                    damage,
                    values,
                };
            }

            let what = format!("{} values of the column {column}", suspect.lost);
            let count = rewritten.entry(table).or_default();
            *count += usize::from(suspect.fate == Fate::Rewritten && suspect.profile.is_varied());
            let varied = self
                .old
                .get(table)
                .iter()
                .filter(|profile| profile.is_varied())
                .count();
            if *count > 0 && *count >= varied.min(FOLLOWED_MAX) {
                return Verdict::OtherData { table, what };
            }
            verdict = Verdict::Changed(what);
        }
        verdict
    }

    fn looks_like_an_accident(&self, suspect: &Suspect<'_>) -> bool {
        let distinct = suspect.profile.sample.len();
        let rows = self.before.tables()[suspect.pair.before].rows;
        let is_filled = suspect.lost >= LOST_VALUES_MIN
            && distinct > 1
            && (distinct as u64 >= LOST_VALUES_MIN || suspect.lost * 4 >= rows);
        // A new column that is as full and as varied may have the same data in another unit.
        let may_be_converted = |column: &usize| {
            let new = &self.new.get(suspect.pair.after)[*column];
            new.filled * 2 >= suspect.profile.filled && new.sample.len() * 4 >= distinct * 3
        };
        is_filled
            && suspect.fate != Fate::Rewritten
            && !self.new_columns(suspect.pair).iter().any(may_be_converted)
    }

    /// Which `wanted` words are in columns that this change makes or changes, and which in the others.
    fn find_words(&self, wanted: &HashSet<u64>, columns: &[Vec<Column<'_>>]) -> [HashSet<u64>; 2] {
        let mut finders = [WordFinder::new(wanted), WordFinder::new(wanted)];
        if wanted.is_empty() {
            return finders.map(WordFinder::finish);
        }
        for (index, table) in columns.iter().enumerate() {
            let are_unchanged: Vec<bool> = table.iter().map(Column::has_nothing_new).collect();
            self.after.for_each_value(index, &mut |column, value| {
                let finder = &mut finders[usize::from(are_unchanged[column])];
                finder.scan(value);
                finder.end_word();
            });
        }
        finders.map(WordFinder::finish)
    }
}

impl Column<'_> {
    /// Whether it has the values of `lost` row for row, or has gained them. Flags, ratings and dates are spread alike in
    /// any two columns, so values that it had all along prove nothing.
    fn has_copy_of(&self, lost: &Profile) -> bool {
        if self.new.sequence == lost.sequence
            || self
                .old
                .is_some_and(|old| old.sequence == lost.sequence && old.is_within(self.new))
        {
            return true;
        }
        let has = lost.overlap_with(self.new);
        let had = self.old.map_or(0, |old| lost.overlap_with(old));
        has * 10 >= lost.sampled() * 9 && has.saturating_sub(had) * 2 >= lost.sampled()
    }

    fn has_nothing_new(&self) -> bool {
        self.old.is_some_and(|old| self.new.is_within(old))
    }
}
