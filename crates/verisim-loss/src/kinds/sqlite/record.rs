//! How SQLite writes numbers and rows.

use std::borrow::Cow;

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

/// Takes a number of variable length off the start of `bytes`. Each byte gives seven bits, and a ninth gives eight.
pub(super) fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for _ in 0..8 {
        let byte = *bytes.split_off_first()?;
        number = (number << 7) | u64::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(number);
        }
    }
    Some((number << 8) | u64::from(*bytes.split_off_first()?))
}

/// The columns of a row, which is the length of its header, each column's type, and then the values.
pub(super) struct Columns<'a> {
    types: &'a [u8],
    values: &'a [u8],
}

/// One value of a row.
pub(super) struct Column<'a> {
    type_number: usize,
    pub(super) bytes: &'a [u8],
}

impl<'a> Columns<'a> {
    pub(super) fn of(record: &'a [u8]) -> Option<Self> {
        let mut rest = record;
        let header_bytes = usize::try_from(take_varint(&mut rest)?).ok()?;
        let (mut types, values) = record.split_at_checked(header_bytes)?;
        take_varint(&mut types)?;
        Some(Self { types, values })
    }
}

impl<'a> Iterator for Columns<'a> {
    type Item = Column<'a>;

    fn next(&mut self) -> Option<Column<'a>> {
        let type_number = usize::try_from(take_varint(&mut self.types)?).ok()?;
        let length = match type_number {
            null_or_short_integer @ 0..=4 => null_or_short_integer,
            5 => 6,
            6 | 7 => 8,
            other => other.saturating_sub(FIRST_VARIABLE_TYPE) / 2,
        };
        let bytes = self.values.split_off(..length)?;
        Some(Column { type_number, bytes })
    }
}

impl<'a> Column<'a> {
    /// A number in decimal, as it would be exported. Null is empty.
    pub(super) fn text(&self) -> Cow<'a, [u8]> {
        let sign = i64::from(
            self.bytes
                .first()
                .map_or(0, |first| first.cast_signed() >> 7),
        );
        let integer = || {
            self.bytes
                .iter()
                .fold(sign, |number, byte| (number << 8) | i64::from(*byte))
        };
        match self.type_number {
            1..=6 => integer().to_string().into_bytes().into(),
            7 => f64::from_bits(integer().cast_unsigned())
                .to_string()
                .into_bytes()
                .into(),
            8 => b"0".into(),
            9 => b"1".into(),
            _ => self.bytes.into(),
        }
    }
}
