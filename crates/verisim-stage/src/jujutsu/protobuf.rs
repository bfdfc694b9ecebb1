//! Just enough of Protocol Buffers to take ids and names out of a message.

use crate::fields::Fields;

/// The fields of a message that are bytes, strings or messages, by their numbers.
pub(super) struct Message<'a>(Vec<(u64, &'a [u8])>);

impl<'a> Message<'a> {
    /// `None` if it is damaged.
    pub(super) fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut fields = Fields::new(bytes);
        let mut found = Vec::new();
        while !fields.is_empty() {
            let tag = varint(&mut fields)?;
            match tag & 7 {
                0 => _ = varint(&mut fields)?,
                1 => _ = fields.bytes(8)?,
                2 => {
                    let length = varint(&mut fields)?.try_into().ok()?;
                    found.push((tag >> 3, fields.bytes(length)?));
                }
                5 => _ = fields.bytes(4)?,
                _ => return None,
            }
        }
        Some(Self(found))
    }

    pub(super) fn all(&self, number: u64) -> impl Iterator<Item = &'a [u8]> {
        let fields = self.0.iter().filter(move |(found, _)| *found == number);
        fields.map(|(_, value)| *value)
    }

    pub(super) fn get(&self, number: u64) -> Option<&'a [u8]> {
        self.all(number).last()
    }
}

/// Seven bits to a byte, the least significant first.
fn varint(fields: &mut Fields<'_>) -> Option<u64> {
    let mut value = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = fields.byte()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(value);
        }
    }
    None
}
