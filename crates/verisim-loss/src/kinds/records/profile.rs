//! What is in a column, in a constant amount of memory.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::FEW_ROWS;
use super::table::Records;
use crate::likeness::word_hash;

/// So many distinct values stand for a column.
const SAMPLE_MAX: usize = 128;
/// A column that loses fewer values was corrected.
pub(super) const LOST_VALUES_MIN: u64 = 5;

/// The values in one column.
#[derive(Default)]
pub(super) struct Profile {
    pub(super) filled: u64,
    /// How many of them have a letter.
    worded: u64,
    /// A hash of all values in their order, which tells a copy from a column that only has the same values.
    pub(super) sequence: u64,
    /// The lowest hashes of its values, and how often each occurs.
    pub(super) sample: BTreeMap<u64, u64>,
}

/// The profiles of each table's columns, made when they are first needed.
pub(super) struct Profiles<'a> {
    records: &'a dyn Records,
    tables: Vec<OnceCell<Vec<Profile>>>,
}

impl<'a> Profiles<'a> {
    pub(super) fn of(records: &'a dyn Records) -> Self {
        let tables = records.tables().iter().map(|_| OnceCell::new()).collect();
        Self { records, tables }
    }

    pub(super) fn get(&self, table: usize) -> &[Profile] {
        self.tables[table].get_or_init(|| {
            let columns = &self.records.tables()[table].columns;
            let mut profiles: Vec<Profile> = columns.iter().map(|_| Profile::default()).collect();
            self.records
                .for_each_value(table, &mut |column, value| profiles[column].add(value));
            profiles
        })
    }
}

impl Profile {
    fn add(&mut self, value: &[u8]) {
        self.filled += 1;
        self.worded += u64::from(
            value
                .iter()
                .any(|byte| byte.is_ascii_alphabetic() || !byte.is_ascii()),
        );
        let hash = word_hash(value);
        self.sequence = self.sequence.wrapping_mul(31).wrapping_add(hash);
        if hash <= self.highest_sampled() {
            *self.sample.entry(hash).or_default() += 1;
            if self.sample.len() > SAMPLE_MAX {
                self.sample.pop_last();
            }
        }
    }

    /// The sample has every value of the column up to this hash.
    fn highest_sampled(&self) -> u64 {
        match self.sample.last_key_value() {
            Some((hash, _)) if self.sample.len() >= SAMPLE_MAX => *hash,
            _ => u64::MAX,
        }
    }

    /// How many values the sample stands for.
    pub(super) fn sampled(&self) -> u64 {
        self.sample.values().sum()
    }

    /// Whether most values are text. Numbers are in any table by chance.
    pub(super) fn is_worded(&self) -> bool {
        self.worded * 2 > self.filled
    }

    /// Whether `new`, in a table of so many `rows`, has one value or none where this had several. A few rows may be
    /// spared, as by a careless `WHERE`, if this told the rows apart.
    pub(super) fn is_flattened_to(&self, new: &Self, rows: u64) -> bool {
        if new.sample.len() <= 1 {
            return new.sample.len() < self.sample.len();
        }
        let commonest = new.sample.values().copied().max().unwrap_or(0);
        let spared = rows.saturating_sub(commonest).min(new.filled);
        self.is_varied()
            && new.sample.len() * 5 <= self.sample.len()
            && spared <= FEW_ROWS.max(rows / 50)
    }

    /// Whether nearly all of its values are in `other`, about as often.
    pub(super) fn is_within(&self, other: &Self) -> bool {
        let comparable = self.sample.range(..=other.highest_sampled());
        let count: u64 = comparable.map(|(_, count)| count).sum();
        count > 0 && self.overlap_with(other) * 10 >= count * 9
    }

    /// Whether its values tell rows apart.
    pub(super) fn is_varied(&self) -> bool {
        self.sample.len() as u64 >= LOST_VALUES_MIN
            && self.sample.len() as u64 * 2 >= self.sampled()
    }

    pub(super) fn count_of_values_in(&self, other: &Self) -> u64 {
        other
            .sample
            .keys()
            .filter_map(|hash| self.sample.get(hash))
            .sum()
    }

    pub(super) fn overlap_with(&self, other: &Self) -> u64 {
        let shared =
            |(hash, count): (&u64, &u64)| other.sample.get(hash).map(|other| *count.min(other));
        self.sample.iter().filter_map(shared).sum()
    }

    /// Whether most of its distinct values are known not to be in `other`.
    pub(super) fn is_replaced_by(&self, other: &Self) -> bool {
        let comparable = self.sample.range(..=other.highest_sampled());
        let gone = comparable
            .clone()
            .filter(|(hash, _)| !other.sample.contains_key(hash))
            .count();
        gone as u64 >= LOST_VALUES_MIN && gone * 2 > comparable.count()
    }
}
