//! Tells by their values whether two tables hold the same data.

use std::collections::{BTreeMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::btree::for_each_row;
use super::database::Database;
use super::record::Columns;

/// So many distinct values stand for a table.
const SAMPLE_MAX: usize = 1024;
/// A value is known by its start.
const VALUE_BYTES_MAX: usize = 24;

/// The values of one table.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub(super) database: &'a Database<'a>,
    pub(super) root: u32,
}

impl Values<'_> {
    /// Whether `other` has at least half of them, by their length.
    pub(super) fn are_half_in(self, other: Values<'_>) -> bool {
        // The values with the lowest hashes are a fair sample, in whatever order they come.
        let mut sample = BTreeMap::new();
        self.for_each(|hash, bytes| {
            sample.insert(hash, bytes);
            if sample.len() > SAMPLE_MAX {
                sample.pop_last();
            }
        });
        let sampled_bytes: usize = sample.values().sum();

        other.for_each(|hash, _| {
            sample.remove(&hash);
        });
        let missing_bytes: usize = sample.values().sum();
        missing_bytes * 2 <= sampled_bytes
    }

    /// Gives `visit` the hash and the length of each value's start, as far as the table is sound.
    fn for_each(self, mut visit: impl FnMut(u64, usize)) {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        for_each_row(self.database, self.root, &mut HashSet::new(), |record| {
            let Some(columns) = Columns::of(record) else {
                return;
            };
            for column in columns {
                let start = &column.bytes[..column.bytes.len().min(VALUE_BYTES_MAX)];
                if !start.is_empty() {
                    visit(hasher.hash_one(start), start.len());
                }
            }
        });
    }
}
