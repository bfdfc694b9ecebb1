//! CSV and its relatives. The first row names the columns.

use std::io;
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

use super::table::{COLUMNS_MAX, Records, Table};
use crate::content::{self, Content};

const EXTENSIONS: [&str; 3] = ["csv", "tsv", "psv"];
/// Spreadsheets choose by their locale. Among equals the last is taken.
const DELIMITERS: [u8; 4] = *b"|\t;,";
const HEADER_BYTES_MAX: usize = 4096;

pub(super) struct Delimited<'a> {
    content: &'a dyn Content,
    delimiter: u8,
    table: [Table; 1],
}

pub(super) fn is_named_so(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

impl<'a> Delimited<'a> {
    pub(super) fn read(content: &'a dyn Content) -> io::Result<Self> {
        let head = content::head(content, HEADER_BYTES_MAX)?;
        let header = head.split(|byte| *byte == b'\n').next().unwrap_or_default();
        let count = |delimiter: &u8| header.iter().filter(|byte| *byte == delimiter).count();
        let delimiter = DELIMITERS.into_iter().max_by_key(count).unwrap_or(b',');

        let mut rows = 0;
        let header = for_each_row(content, delimiter, |_| rows += 1)?;
        let names = header.iter().take(COLUMNS_MAX);
        let columns = names
            .map(|name| String::from_utf8_lossy(name).trim().into())
            .collect();
        let table = [Table {
            name: String::new(),
            columns,
            rows,
            checksum: None,
        }];
        Ok(Self {
            content,
            delimiter,
            table,
        })
    }
}

impl Records for Delimited<'_> {
    fn tables(&self) -> &[Table] {
        &self.table
    }

    fn for_each_value(&self, _table: usize, visit: &mut dyn FnMut(usize, &[u8])) {
        let _was_read_before = for_each_row(self.content, self.delimiter, |row| {
            for (column, value) in row.iter().enumerate().take(self.table[0].columns.len()) {
                if !value.trim_ascii().is_empty() {
                    visit(column, value.trim_ascii());
                }
            }
        });
    }
}

/// Returns the header.
fn for_each_row(
    content: &dyn Content,
    delimiter: u8,
    mut visit: impl FnMut(&ByteRecord),
) -> io::Result<ByteRecord> {
    let mut reader = ReaderBuilder::new()
        .delimiter(delimiter)
        .flexible(true)
        .from_reader(content::stream(content));
    let header = reader.byte_headers()?.clone();
    let mut row = ByteRecord::new();
    while reader.read_byte_record(&mut row)? {
        visit(&row);
    }
    Ok(header)
}
