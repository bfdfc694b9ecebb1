//! How SQLite writes numbers and rows.

/// The first type number of a text or a blob. Each further byte of it adds 2.
const FIRST_VARIABLE_TYPE: usize = 12;

/// A big-endian number of up to four bytes.
pub(super) fn number(bytes: &[u8], at: usize, length: usize) -> Option<u32> {
    let mut number = 0;
    for byte in bytes.get(at..)?.get(..length)? {
        number = (number << 8) | u32::from(*byte);
    }
    Some(number)
}

/// Takes a number of variable length off the start of `bytes`. No number that is needed here has the ninth byte.
pub(super) fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(8).position(|byte| *byte < 0x80)? + 1;
    let mut number = 0;
    for byte in bytes.split_off(..length)? {
        number = (number << 7) | usize::from(byte & 0x7f);
    }
    Some(number)
}

/// The columns of a row, which is the length of its header, each column's type, and then the values.
pub(super) struct Columns<'a> {
    types: &'a [u8],
    values: &'a [u8],
}

/// One value of a row.
pub(super) struct Column<'a> {
    /// Its length in the row.
    pub(super) length: usize,
    /// As much of it as was given. The rest of a long row lies in other pages.
    pub(super) bytes: &'a [u8],
}

impl<'a> Columns<'a> {
    pub(super) fn of(record: &'a [u8]) -> Option<Self> {
        let mut rest = record;
        let header_bytes = take_varint(&mut rest)?;
        let (mut types, values) = record.split_at_checked(header_bytes)?;
        take_varint(&mut types)?;
        Some(Self { types, values })
    }
}

impl<'a> Iterator for Columns<'a> {
    type Item = Column<'a>;

    fn next(&mut self) -> Option<Column<'a>> {
        let length = match take_varint(&mut self.types)? {
            null_or_short_integer @ 0..=4 => null_or_short_integer,
            5 => 6,
            6 | 7 => 8,
            other => other.saturating_sub(FIRST_VARIABLE_TYPE) / 2,
        };
        let (bytes, rest) = self.values.split_at(length.min(self.values.len()));
        self.values = rest;
        Some(Column { length, bytes })
    }
}

impl<'a> Column<'a> {
    /// Its first `bytes_max` bytes, if they were given.
    pub(super) fn start(&self, bytes_max: usize) -> Option<&'a [u8]> {
        self.bytes.get(..self.length.min(bytes_max))
    }

    /// All of it, if it was given.
    pub(super) fn whole(&self) -> Option<&'a [u8]> {
        self.start(self.length)
    }
}
