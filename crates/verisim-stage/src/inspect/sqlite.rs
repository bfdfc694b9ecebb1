//! Reads what SQLite's bytes hide: an update moves nearly all of them, and a dropped table hardly any.

use std::io::Read;

const MAGIC: &[u8] = b"SQLite format 3\0";
const HEADER_BYTES: usize = 100;
const TABLE_LEAF: u8 = 0x0d;

struct Header {
    page_bytes: usize,
    transactions: u32,
    used_pages: u32,
    free_pages: u32,
    schema_version: u32,
}

/// Whether `new` is a later state of the database `old`, with the same tables and as many rows.
pub(super) fn is_update(mut old: impl Read, mut new: impl Read) -> bool {
    header(&mut old).zip(header(&mut new)).is_some_and(|(before, after)| {
        // Freed pages may still hold their rows, which would be counted.
        after.transactions > before.transactions
            && after.free_pages <= before.free_pages
            && after.schema_version == before.schema_version
            && rows(old, &before) == rows(new, &after)
    })
}

/// Whether most pages that were in use have been freed.
pub(super) fn is_emptied(mut old: impl Read, mut new: impl Read) -> bool {
    header(&mut old).zip(header(&mut new)).is_some_and(|(before, after)| {
        after.free_pages.saturating_sub(before.free_pages) > before.used_pages / 2
    })
}

fn header(file: &mut impl Read) -> Option<Header> {
    let mut bytes = [0; HEADER_BYTES];
    file.read_exact(&mut bytes).ok().filter(|()| bytes.starts_with(MAGIC))?;
    let number = |at: usize| u32::from_be_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
    let page_bytes = match u16::from_be_bytes([bytes[16], bytes[17]]) {
        1 => 1 << 16,
        size @ 512.. => usize::from(size),
        _ => return None,
    };
    let (transactions, free_pages, schema_version) = (number(24), number(36), number(40));
    let used_pages = number(28).saturating_sub(free_pages);
    Some(Header { page_bytes, transactions, used_pages, free_pages, schema_version })
}

/// `file` has been read up to the end of its header.
fn rows(mut file: impl Read, header: &Header) -> Option<u64> {
    let (mut page, mut rows) = (vec![0; header.page_bytes], 0);
    // The rest of the first page holds the schema.
    file.read_exact(&mut page[HEADER_BYTES..]).ok()?;
    while file.read_exact(&mut page).is_ok() {
        if page[0] == TABLE_LEAF {
            rows += u64::from(u16::from_be_bytes([page[3], page[4]]));
        }
    }
    Some(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Four pages of 512 bytes, of which the second holds the rows.
    fn database(transactions: u8, rows: u8, free_pages: u8) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        bytes.resize(2048, 0);
        for (at, byte) in
            [(16, 2), (27, transactions), (31, 4), (39, free_pages), (512, TABLE_LEAF), (516, rows)]
        {
            bytes[at] = byte;
        }
        bytes
    }

    #[test]
    fn an_update_keeps_the_rows_and_a_drop_frees_the_pages() {
        let old = database(1, 9, 0);
        assert!(is_update(&old[..], &database(2, 9, 0)[..]));
        assert!(!is_update(&old[..], &database(2, 3, 0)[..]) && !is_update(&old[..], &database(2, 9, 3)[..]));
        assert!(
            is_emptied(&old[..], &database(2, 9, 3)[..]) && !is_emptied(&old[..], &database(2, 9, 1)[..])
        );
    }
}
