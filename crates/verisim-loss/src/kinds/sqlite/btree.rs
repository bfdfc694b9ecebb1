//! Walks the rows of a table's B-tree.

use std::borrow::Cow;
use std::collections::HashSet;

use super::database::{Database, HEADER_BYTES};
use super::record::{number, take_varint};

/// The first page has the file's header, and then the root of the schema.
pub(super) const FIRST_PAGE: u32 = 1;

const CELL_COUNT_AT: usize = 3;
const LAST_CHILD_AT: usize = 8;

/// A table without row ids is stored as an index, which has rows in its interior pages too.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PageKind {
    IndexInterior,
    TableInterior,
    IndexLeaf,
    TableLeaf,
}

/// Gives `visit` each row's record, in the order of their ids. `None` if the tree is damaged.
///
/// No page is in two places of a sound database, so one that was `visited` before is damage. That bounds the work.
pub(super) fn for_each_row(
    database: &Database<'_>,
    root: u32,
    visited: &mut HashSet<u32>,
    mut visit: impl FnMut(&[u8]),
) -> Option<()> {
    let mut pending = vec![root];
    while let Some(page_number) = pending.pop() {
        if !visited.insert(page_number) {
            return None;
        }
        let page = database.page(page_number)?;
        let header = match page_number {
            FIRST_PAGE => &page[HEADER_BYTES..],
            _ => &page[..],
        };
        let kind = PageKind::of(header[0])?;
        if kind.is_interior() {
            pending.extend(number(header, LAST_CHILD_AT, 4));
        }

        let first_child = pending.len();
        let mut bytes_left = page.len();
        for index in 0..number(header, CELL_COUNT_AT, 2)? as usize {
            let offset = number(header, kind.header_bytes() + 2 * index, 2)?;
            let cell = page.get(offset as usize..)?;
            if kind.is_interior() {
                pending.extend(number(cell, 0, 4));
            }
            if kind != PageKind::TableInterior {
                let record = record_in(cell, kind, database, visited)?;
                // Cells that overlap would make a page give many times its size.
                bytes_left = bytes_left.checked_sub(local_bytes(
                    record.len(),
                    kind,
                    database.usable_bytes(),
                ))?;
                visit(&record);
            }
        }
        pending[first_child..].reverse();
    }
    Some(())
}

impl PageKind {
    fn of(byte: u8) -> Option<Self> {
        match byte {
            2 => Some(Self::IndexInterior),
            5 => Some(Self::TableInterior),
            10 => Some(Self::IndexLeaf),
            13 => Some(Self::TableLeaf),
            _ => None,
        }
    }

    fn is_interior(self) -> bool {
        matches!(self, Self::IndexInterior | Self::TableInterior)
    }

    /// The offsets of the cells follow the header.
    fn header_bytes(self) -> usize {
        if self.is_interior() { 12 } else { 8 }
    }
}

/// A long record starts in its cell, and goes on in a chain of overflow pages.
fn record_in<'c>(
    mut cell: &'c [u8],
    kind: PageKind,
    database: &Database<'_>,
    visited: &mut HashSet<u32>,
) -> Option<Cow<'c, [u8]>> {
    if kind.is_interior() {
        let _child_page = cell.split_off(..4)?;
    }
    let length = usize::try_from(take_varint(&mut cell)?).ok()?;
    if kind == PageKind::TableLeaf {
        let _row_id = take_varint(&mut cell)?;
    }
    let local = cell.split_off(..local_bytes(length, kind, database.usable_bytes()))?;
    if local.len() == length {
        return Some(local.into());
    }

    let mut record = local.to_vec();
    let mut next = number(cell, 0, 4)?;
    while record.len() < length {
        if !visited.insert(next) {
            return None;
        }
        let page = database.page(next)?;
        next = number(&page, 0, 4)?;
        record.extend(page.get(4..database.usable_bytes())?);
    }
    record.truncate(length);
    Some(record.into())
}

/// How much of a record lies in its cell, by the formula in SQLite's description of its file format.
fn local_bytes(length: usize, kind: PageKind, usable: usize) -> usize {
    let most = match kind {
        PageKind::TableLeaf => usable - 35,
        _ => (usable - 12) * 64 / 255 - 23,
    };
    if length <= most {
        return length;
    }
    let least = (usable - 12) * 32 / 255 - 23;
    let to_fill_pages = least + (length - least) % (usable - 4);
    if to_fill_pages <= most {
        to_fill_pages
    } else {
        least
    }
}
