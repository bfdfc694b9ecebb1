//! Walks the rows of a table's B-tree.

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

/// Gives `visit` the rest of the page from each row's record on. `None` if the tree is damaged.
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

        for index in 0..number(header, CELL_COUNT_AT, 2)? as usize {
            let offset = number(header, kind.header_bytes() + 2 * index, 2)?;
            let cell = page.get(offset as usize..)?;
            if kind.is_interior() {
                pending.extend(number(cell, 0, 4));
            }
            if kind != PageKind::TableInterior {
                visit(kind.record_in(cell).unwrap_or_default());
            }
        }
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

    fn record_in(self, mut cell: &[u8]) -> Option<&[u8]> {
        if self.is_interior() {
            let _child_page = cell.split_off(..4)?;
        }
        let _record_length = take_varint(&mut cell)?;
        if self == Self::TableLeaf {
            let _row_id = take_varint(&mut cell)?;
        }
        Some(cell)
    }
}
