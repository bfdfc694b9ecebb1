//! Tells by their values whether two tables hold the same data.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::Database;
use super::tables::varint;

/// So many distinct values stand for a table.
const SAMPLE_MAX: usize = 1024;
/// A value is known by its start.
const VALUE_BYTES_MAX: usize = 24;
/// At least a fourteenth of a page of each row lies in the row's own page, and not in an overflow page.
const LOCAL_SHARE: usize = 14;

impl Database {
    /// Whether half of what is in `table` is also in the table `theirs` of `other`.
    pub(crate) fn is_mostly_in(&self, table: &str, other: &Self, theirs: &str) -> bool {
        let mut sample = BTreeMap::new();
        self.for_each_value(table, |hash, bytes| {
            sample.insert(hash, bytes);
            if sample.len() > SAMPLE_MAX {
                sample.pop_last();
            }
        });
        let wanted: usize = sample.values().sum();
        other.for_each_value(theirs, |hash, _| _ = sample.remove(&hash));
        sample.values().sum::<usize>() * 2 <= wanted
    }

    fn for_each_value(&self, table: &str, mut visit: impl FnMut(u64, usize)) {
        self.for_each_record(table, |record| {
            let local = &record[..record.len().min(self.page_bytes / LOCAL_SHARE)];
            for value in values_of(local)
                .into_iter()
                .flatten()
                .filter(|value| !value.is_empty())
            {
                visit(
                    BuildHasherDefault::<DefaultHasher>::default().hash_one(value),
                    value.len(),
                );
            }
        });
    }
}

/// A record is the length of its header, each column's type, and then the values.
fn values_of(record: &[u8]) -> Option<impl Iterator<Item = &[u8]>> {
    let (mut types, mut values) = record.split_at_checked(varint(&mut { record })?)?;
    varint(&mut types)?;
    Some(std::iter::from_fn(move || {
        let bytes = match varint(&mut types)? {
            bytes @ 0..=4 => bytes,
            5 => 6,
            6 | 7 => 8,
            kind => kind.saturating_sub(12) / 2,
        };
        let start = values.get(..bytes.min(VALUE_BYTES_MAX))?;
        values = values.get(bytes..).unwrap_or_default();
        Some(start)
    }))
}
