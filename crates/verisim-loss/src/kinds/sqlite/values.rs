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
/// At least a fourteenth of a page of each row lies in the row's own page, and not in an overflow page.
const LOCAL_SHARE: usize = 14;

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
        let local_bytes = self.database.page_bytes() / LOCAL_SHARE;
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        for_each_row(self.database, self.root, &mut HashSet::new(), |record| {
            let local = &record[..record.len().min(local_bytes)];
            let Some(columns) = Columns::of(local) else {
                return;
            };
            for start in columns.map_while(|column| column.start(VALUE_BYTES_MAX)) {
                if !start.is_empty() {
                    visit(hasher.hash_one(start), start.len());
                }
            }
        });
    }
}
