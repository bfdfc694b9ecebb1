//! Letters outside ASCII that are garbled in the rows of a table.

use super::schema::Schema;
use crate::damage::Damage;
use crate::kinds::records::columns::Pair;
use crate::kinds::records::table::Records;
use crate::kinds::text::garbling_between;

/// So much of a table's text stands for all of it.
const TRIED_BYTES_MAX: usize = 256 << 10;

pub(super) fn find_garbled(before: &Schema<'_>, after: &Schema<'_>, pair: Pair) -> Option<Damage> {
    let table = &before.tables()[pair.before];
    if table.checksum == after.tables()[pair.after].checksum {
        return None;
    }
    let old = values_as_lines(before, pair.before, |value| !value.is_ascii());
    if old.is_empty() {
        return None;
    }
    let new = values_as_lines(after, pair.after, |value| {
        !value.is_ascii() || value.contains(&b'?')
    });
    Some(Damage::TableGarbled {
        table: table.name.clone(),
        into: garbling_between(&old, &new)?,
    })
}

fn values_as_lines(schema: &Schema<'_>, table: usize, is_wanted: fn(&[u8]) -> bool) -> Vec<u8> {
    let mut lines = Vec::new();
    schema.for_each_value(table, &mut |_, value| {
        let has_room = lines.len() + value.len() < TRIED_BYTES_MAX;
        if has_room && is_wanted(value) && str::from_utf8(value).is_ok() {
            lines.extend(value);
            lines.push(b'\n');
        }
    });
    lines
}
